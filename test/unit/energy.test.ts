import { withGpuSpan } from '../../src/index.ts';
import { expect, sleep, startApp, test, trueJoules, work, workBlocking } from '../support/virtual.ts';

const GIB = 2 ** 30;

test('a 2 s request at 400 W reads 800 J, with every other figure of its card', async () => {
  const app = await startApp();
  await withGpuSpan('generate', () => work(2000, 400));
  await app.shutdown();
  const span = app.span('generate');
  expect(trueJoules(span)).toBeWithin(0.001, 800);
  expect(span.gpu['gpu.energy.joules']).toBeWithin(0.02, 800);
  expect(span.gpu['gpu.energy.window_joules']).toBeWithin(0.02, 800);
  expect(span.gpu['gpu.power.mean_watts']).toBeWithin(0.02, 400);
  expect(span.gpu['gpu.power.peak_watts']).toBeWithin(0.05, 400);
  expect(span.gpu['gpu.utilization']).toBeWithin(0.08, 1);
  expect(span.gpu['gpu.sm.utilization']).toBeWithin(0.08, 1);
  expect(span.gpu['gpu.memory.bandwidth.utilization']).toBeWithin(0.08, 0.6);
  expect(span.gpu['gpu.concurrency']).toBeCloseTo(1);
  expect(span.gpu).toMatchObject({
    'gpu.activity.source': 'busy_time',
    'gpu.energy.source': 'counter',
    'gpu.ids': [app.cards[0].uuid],
    'gpu.measurement.quality': 'measured',
    'gpu.memory.min_free_bytes': 15.75 * GIB,
    'gpu.memory.peak_bytes': 8 * GIB,
    'gpu.temperature.peak_celsius': 55,
  });
  for (const absent of ['memory.bandwidth.bytes_per_second', 'throttle.reasons', 'simulated', 'cost.amount']) {
    expect(Object.keys(span.gpu)).not.toContain(`gpu.${absent}`);
  }
});

test('so does one that blocks the event loop throughout, and the idle span after it gets none', async () => {
  const app = await startApp();
  withGpuSpan('generate', () => workBlocking(2000, 400));
  await withGpuSpan('idle', () => sleep(1000));
  await app.shutdown();
  expect(app.span('generate').gpu['gpu.energy.joules']).toBeWithin(0.02, 800);
  // Averaging what was read during the second span would give it over 200 J.
  expect(app.span('idle').gpu['gpu.energy.joules']).toBeWithin(0.3, 60);
});

test('overlapping requests split the energy instead of each taking it all', async () => {
  const app = await startApp();
  await Promise.all(['a', 'b', 'c'].map((name) => withGpuSpan(name, () => work(2000, 400))));
  await app.shutdown();
  expect(app.spans).toHaveLength(3);
  for (const { gpu } of app.spans) {
    expect(gpu['gpu.energy.joules']).toBeWithin(0.02, 800 / 3);
    expect(gpu['gpu.energy.window_joules']).toBeWithin(0.02, 800);
    expect(gpu['gpu.concurrency']).toBeCloseTo(3);
    expect(gpu['gpu.measurement.quality']).toBe('shared');
  }
});

test('a span names why its card was throttled', async () => {
  const app = await startApp({ cards: [{ throttleReasons: ['power_cap', 'thermal'] }] });
  await withGpuSpan('generate', () => work(1200, 400));
  await app.shutdown();
  expect(app.span('generate').gpu['gpu.throttle.reasons'].toSorted()).toEqual(['power_cap', 'thermal']);
});
