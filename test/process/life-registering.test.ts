import { expect, test } from '../support/index.ts';

function expectMeasured(host, name: string) {
  const span = host.receiver.span(name);
  expect(span.gpu['gpu.energy.joules'], name).toBeWithin(0.1, host.trueJoules(span));
  expect(span.gpu['gpu.concurrency'], name).toBe(1);
}

test('registered twice and by both ESM and CommonJS, there is one poller, one claim and one series', async ({
  host,
}) => {
  const { reports } = await host.run(`
    const commonJs = (await import('node:module')).createRequire(import.meta.url)('opentelemetry-instrumentation-gpu');
    report('twoCopies', commonJs.withGpuSpan !== withGpuSpan);
    const first = registerGpuInstrumentation({ socketPath: false, pricePerKwh: 1 });
    const sdk = startSdk();
    registerGpuInstrumentation({ pricePerKwh: 1 });
    report('same', (await first.ready()).warnings);
    report('differing', (await commonJs.registerGpuInstrumentation({ pricePerKwh: 9 }).ready()).warnings);
    await commonJs.withGpuSpan('generate', () => work(700, 400));
    await sdk.shutdown();`);
  expect(reports).toMatchObject({ twoCopies: true, same: [] });
  expect(reports.differing).toEqual([{ code: 'options_differ', message: expect.stringContaining('pricePerKwh') }]);
  expectMeasured(host, 'generate');
  const { gpu } = host.receiver.span('generate');
  expect(gpu['gpu.cost.amount']).toBeWithin(0.001, gpu['gpu.energy.joules'] / 3.6e6);
  expect(host.receiver.metric('gpu.inference.energy').count).toBe(1);
  expect(host.loaderPids()).toHaveLength(1);
});

test('a span that the last registration still holds is not lost to a flush under the next', async ({ host }) => {
  await host.run(`
    const sdk = startSdk();
    const gpu = registerGpuInstrumentation();
    await gpu.ready();
    await withGpuSpan('generate', () => work(700, 400));
    gpu.disable();
    gpu.enable();
    await sdk.shutdown();
    process.exit();`);
  expectMeasured(host, 'generate');
  expect(host.receiver.metric('gpu.inference.energy')?.count).toBe(1);
});

test('another user of NVML in the process neither disturbs us nor is disturbed', async ({ host }) => {
  const app = await host.run(`
    const nvml = (await import('koffi')).default.load('libnvidia-ml.so.1');
    const [init, shutdown] = ['nvmlInit_v2', 'nvmlShutdown'].map((name) => nvml.func(name, 'int', []));
    const getCount = nvml.func('nvmlDeviceGetCount_v2', 'int', ['void *']);
    const query = () => getCount(Buffer.alloc(4));
    const sdk = startSdk();
    const gpu = registerGpuInstrumentation();
    await gpu.ready();
    await withGpuSpan('generate', async () => {
      const running = work(700, 400);
      await sleep(200);
      report('during', [query(), init(), query(), shutdown(), shutdown(), init()]);
      await running;
    });
    report('status', gpu.status());
    await gpu.shutdown();
    report('after', [query(), shutdown()]);
    await sdk.shutdown();`);
  // 1 is "not initialised": our reference is not theirs to use or to release.
  expect(app.reports.during).toEqual([1, 0, 0, 0, 1, 0]);
  expect(app.reports.after).toEqual([0, 0]);
  expect(app.reports.status).toMatchObject({ state: 'running', warnings: [] });
  expectMeasured(host, 'generate');
});
