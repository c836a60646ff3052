import { withGpuSpan } from '../../src/index.ts';
import { expect, register, sleep, startApp, startSdk, test, work } from '../support/virtual.ts';

test('each span says how far its figures can be trusted', async () => {
  const sdk = startSdk();
  const { gpu } = register();
  await withGpuSpan('before ready', () => gpu.ready().then(() => work(500, 400)));
  await sleep(1000);
  await withGpuSpan('alone', () => work(600, 400));
  await withGpuSpan('brief', () => work(20, 400));
  await Promise.all(['one of two', 'two of two'].map((name) => withGpuSpan(name, () => work(600, 400))));
  await sdk.shutdown();
  expect(Object.fromEntries(sdk.spans.map((span) => [span.name, span.gpu['gpu.measurement.quality']]))).toEqual({
    'before ready': 'partial',
    alone: 'measured',
    brief: 'estimated',
    'one of two': 'shared',
    'two of two': 'shared',
  });
});

test('a figure from average power is an estimate, however long the span', async () => {
  const app = await startApp({ options: { energySource: 'average_power' } });
  await withGpuSpan('generate', () => work(10_000, 400));
  await app.shutdown();
  expect(app.span('generate').gpu).toMatchObject({
    'gpu.energy.source': 'average_power',
    'gpu.measurement.quality': 'estimated',
  });
});
