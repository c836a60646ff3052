import { expect, test } from '../support/index.ts';

const APP = `
  const { InMemorySpanExporter, SimpleSpanProcessor, BatchSpanProcessor, OTLPTraceExporter } = sdkParts();
  const seen = new InMemorySpanExporter();
  const sdk = startSdk({ spanProcessors: [new SimpleSpanProcessor(seen), new BatchSpanProcessor(new OTLPTraceExporter())] });
  const gpu = registerGpuInstrumentation();
  report('status', await gpu.ready());
  await withGpuSpan('generate', () => sleep(50));
  report('passedOnAtOnce', seen.getFinishedSpans().length);
  report('measured', await gpu.measure(() => 42));
  await sdk.shutdown();`;

test.for([
  ['library_not_found', { driver: 'none' }],
  ['driver_not_loaded', { initStatus: 9 }],
  ['driver_mismatch', { initStatus: 18 }],
  ['no_devices', { cards: [] }],
])('with %s, the app runs in silence and its spans arrive undelayed, naming the cause', async (row, { hostWith }) => {
  const [code, scenario] = row;
  const host = await hostWith(scenario);
  // A path that leads nowhere keeps a real driver on the test machine from being found.
  const env = scenario.driver ? { OTEL_INSTRUMENTATION_GPU_LIBRARY_PATH: `${host.dir}/libnvidia-ml.so.1` } : {};
  const app = await host.run(APP, { env });
  expect(app.reports.status).toMatchObject({ state: 'unavailable', reason: { code }, devices: [] });
  expect(app.reports.passedOnAtOnce).toBe(1);
  expect(app.reports.measured).toEqual({ value: 42 });
  expect(host.receiver.span('generate').gpu).toEqual({ 'gpu.skipped': code });
  expect(app.output).toBe('');
});

test.for([
  ['bun', 'Bun'],
  ['deno', 'Deno'],
])('a runtime with versions.%s is told that it needs Node.js', async ([key, name], { host }) => {
  const app = await host.run(`process.versions.${key} = '2.0.0';${APP}`);
  expect(app.reports.status).toMatchObject({
    state: 'unavailable',
    reason: { code: 'runtime_unsupported', message: expect.stringMatching(`${name}.*Node.js 20`) },
  });
  expect(host.receiver.span('generate').gpu).toEqual({ 'gpu.skipped': 'runtime_unsupported' });
});
