import { expect, test, until } from '../support/index.ts';

const REQUEST = `
  await trace.getTracer('app').startActiveSpan('inference', async (span) => {
    await work(1000, 400);
    span.end();
  });
  await sdk.shutdown();`;

function expectMeasuredOnce(host) {
  const span = host.receiver.span('inference');
  expect(span.gpu['gpu.energy.joules']).toBeWithin(0.05, host.trueJoules(span));
  expect(host.loaderPids()).toHaveLength(1);
}

test.for([
  ['before the SDK', 'const gpu = registerGpuInstrumentation(); const sdk = startSdk(); await gpu.ready();'],
  [
    'as an instrumentation',
    'const sdk = startSdk({ instrumentations: [new GpuInstrumentation()] }); await registerGpuInstrumentation().ready();',
  ],
  [
    'by require',
    `const require = (await import('node:module')).createRequire(import.meta.url);
    const sdk = startSdk();
    await require('opentelemetry-instrumentation-gpu').registerGpuInstrumentation().ready();`,
  ],
])('registered %s, it exports spans and metrics', async ([, setUp], { host }) => {
  const app = await host.run(setUp + REQUEST);
  expectMeasuredOnce(host);
  expect(host.receiver.metric('hw.energy')?.value).toBeGreaterThan(350);
  expect(app.output).toBe('');
});

test.for(['--import', '--require'])('%s of the preload entry needs no code change', async (flag, { host }) => {
  const app = host.start(`const sdk = startSdk(); await told('running'); ${REQUEST}`, {
    bare: true,
    nodeArgs: [flag, 'opentelemetry-instrumentation-gpu/register'],
  });
  await until(() => host.calls().nvmlDeviceGetUtilizationRates > 10);
  app.tell('running');
  await app.finished();
  expectMeasuredOnce(host);
});
