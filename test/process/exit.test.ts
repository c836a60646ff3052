import { expect, test, until } from '../support/index.ts';

test('registering does not keep an app alive', async ({ host }) => {
  const app = await host.run('registerGpuInstrumentation();');
  expect(app.output).toBe('');
});

test('gpu.shutdown() stops the poller while the app goes on, and later spans pass untouched', async ({ host }) => {
  const app = host.start(`
    const sdk = startSdk();
    const gpu = registerGpuInstrumentation();
    await gpu.ready();
    await withGpuSpan('before', () => work(400, 400));
    await gpu.shutdown();
    report('status', gpu.status());
    await told('go on');
    await withGpuSpan('after', () => sleep(50));
    await sdk.shutdown();`);
  expect((await app.reported('status')).state).toBe('stopped');
  await until(() => host.pollerPids().length === 0);
  app.tell('go on');
  await app.finished();
  expect(host.receiver.span('before').gpu['gpu.energy.joules']).toBeGreaterThan(100);
  expect(host.receiver.span('after').gpu).toEqual({});
});
