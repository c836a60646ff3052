import { BatchSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { withGpuSpan } from '../../src/index.ts';
import { expect, register, sleep, startSdk, test, work } from '../support/virtual.ts';

test.for([
  ['before the SDK', async () => ({ ...register(), ...startSdk() })],
  [
    'long before the SDK',
    async () => {
      const { gpu } = register();
      await sleep(3000);
      return { gpu, ...startSdk() };
    },
  ],
  ['after the SDK', async () => ({ ...startSdk(), ...register() })],
] as const)('registered %s, it exports spans and metrics', async ([, setUp]) => {
  const app = await setUp();
  await app.gpu.ready();
  await app.tracer.startActiveSpan('inference', async (span) => {
    await work(1000, 400);
    span.end();
  });
  await app.shutdown();
  expect(app.span('inference').gpu['gpu.energy.joules']).toBeWithin(0.05, 400);
  expect(app.metric('hw.energy')?.value).toBeGreaterThan(350);
  expect(app.gpu.status().warnings).toEqual([]);
});

test('wrapped by hand, a span that the sampler drops takes its share and is not passed on', async () => {
  const { gpu } = register();
  const sampler = { shouldSample: (_context, _id, name) => ({ decision: name === 'dropped' ? 0 : 2 }) };
  const ended = [];
  const processors = (exporter) => {
    const batch = new BatchSpanProcessor(exporter);
    const onEnd = batch.onEnd.bind(batch);
    batch.onEnd = (span) => {
      ended.push(span.name);
      onEnd(span);
    };
    return [gpu.wrapSpanProcessor(batch)];
  };
  const sdk = startSdk({ sampler: gpu.wrapSampler(sampler), processors });
  await gpu.ready();
  await Promise.all(['kept', 'dropped'].map((name) => withGpuSpan(name, () => work(1000, 400))));
  await sdk.shutdown();
  expect(sdk.span('kept').gpu['gpu.energy.joules']).toBeWithin(0.05, 200);
  expect(ended).toEqual(['kept']);
});
