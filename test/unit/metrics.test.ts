import { withGpuSpan } from '../../src/index.ts';
import { DEVICE_METRICS } from '../support/device-metrics.ts';
import { expect, now, sleep, startApp, startWork, test, trueJoules } from '../support/virtual.ts';

async function chat(setUp: Parameters<typeof startApp>[0]) {
  const app = await startApp(setUp);
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'tiny',
    'gen_ai.usage.output_tokens': 50,
  };
  startWork(400);
  await withGpuSpan('chat', { attributes }, () => sleep(2000));
  await app.shutdown();
  return app;
}

test("the card's and the calls' metrics arrive through the app's own meter provider", async () => {
  const start = now();
  const app = await chat({ cards: [{ correctedErrors: 7, throttleReasons: ['power_cap'] }] });
  const { metric } = app;
  const identity = { 'hw.id': app.cards[0].uuid, 'hw.name': 'gpu0' };
  const expectMetric = (name, attributes, instrument, unit) => {
    const point = metric(name, attributes);
    expect.soft(point, name).toMatchObject({ instrument, unit, scope: 'opentelemetry-instrumentation-gpu' });
    return point?.value;
  };

  for (const [name, attributes, instrument, unit, value] of DEVICE_METRICS) {
    expect.soft(expectMetric(name, { ...identity, ...attributes }, instrument, unit), name).toBeWithin(0.02, value);
  }
  const integers = DEVICE_METRICS.map(([name]) => name).filter((name) => metric(name).integer);
  expect(new Set(integers)).toEqual(new Set(['hw.gpu.memory.usage', 'hw.gpu.memory.limit', 'hw.errors', 'hw.status']));
  expect(metric('hw.gpu.utilization').attributes).toMatchObject({
    'hw.model': app.cards[0].settings.name,
    'hw.vendor': 'NVIDIA',
    'hw.driver_version': '595.45.04',
  });

  const spanJoules = app.span('chat').gpu['gpu.energy.joules'];
  const deviceJoules = expectMetric('hw.energy', identity, 'counter', 'J');
  expect(deviceJoules).toBeGreaterThan(spanJoules);
  expect(deviceJoules).toBeLessThan(trueJoules({ start, end: now() }));
  const unattributed = expectMetric('gpu.energy.unattributed', identity, 'counter', 'J');
  expect(unattributed).toBeGreaterThan(20);
  expect(unattributed + spanJoules).toBeLessThan(deviceJoules * 1.001);
  expect(expectMetric('gpu.busy.time', identity, 'counter', 's')).toBeGreaterThan(1.8);
  expect(expectMetric('gpu.throttle.time', { 'gpu.throttle.reason': 'power_cap' }, 'counter', 's')).toBeGreaterThan(1);

  const call = {
    'gen_ai.request.model': 'tiny',
    'gen_ai.operation.name': 'chat',
    'gpu.inference.tokens_reported': true,
  };
  expect(expectMetric('gpu.inference.energy', call, 'histogram', 'J')).toBeCloseTo(spanJoules, 1);
  expect(expectMetric('gpu.inference.output_tokens', call, 'counter', '{token}')).toBe(50);
  expect(expectMetric('gpu.inference.active', {}, 'up-down counter', '{request}')).toBe(0);
  expect(expectMetric('gpu.poller.up', {}, 'gauge', '')).toBe(1);
  expect(expectMetric('gpu.poller.restarts', {}, 'counter', '{restart}')).toBe(0);
  for (const name of ['gpu.sm.occupancy', 'hw.gpu.io', 'gpu.inference.cost']) expect(metric(name)).toBeUndefined();
});

test('deviceMetrics: false leaves out only the metrics of a card', async () => {
  const app = await chat({ options: { deviceMetrics: false } });
  expect(app.points.filter((point) => 'hw.id' in point.attributes)).toEqual([]);
  expect(app.metric('gpu.inference.energy').count).toBe(1);
});
