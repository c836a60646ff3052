import { AlwaysOffSampler } from '@opentelemetry/sdk-trace-node';
import { type GpuCall, withGpuSpan } from '../../src/index.ts';
import { expect, sleep, startApp, test, trueJoules, work } from '../support/virtual.ts';

/** A joule costs 1, and so does a millisecond. */
const PRICES = { pricePerKwh: 3.6e6, pricePerGpuHour: 3.6e6 };
const CHAT = {
  'gen_ai.operation.name': 'chat',
  'gen_ai.request.model': 'tiny',
  'gen_ai.usage.input_tokens': 700,
  'gen_ai.usage.output_tokens': 50,
};

async function startListening(sdk = {}) {
  const app = await startApp({ options: { metricAttributes: ['tenant.id'], ...PRICES }, sdk });
  const calls: GpuCall[] = [];
  const stop = app.gpu.onCall((call) => calls.push(call));
  const inSpan = <T>(name: string, attributes: object, body: () => Promise<T>) =>
    app.tracer.startActiveSpan(name, { attributes }, (span) => body().finally(() => span.end()));
  const billed = (key: string) => calls.reduce((sum, { usage }) => sum + usage[key], 0);
  const counted = (name: string) =>
    app.points.reduce((sum, point) => sum + (point.name === `gpu.inference.${name}` ? point.value : 0), 0);
  return { ...app, calls, stop, inSpan, billed, counted };
}

test('a call that is not sampled has one record, which agrees with the metrics', async () => {
  const { inSpan, calls, ...app } = await startListening({ sampler: new AlwaysOffSampler() });
  const times = await inSpan('request', { 'tenant.id': 7 }, () => inSpan('chat', CHAT, () => work(2000, 400)));
  const endedAt = Date.now();
  await app.shutdown();
  expect(calls).toEqual([
    {
      timestamp: expect.closeTo(endedAt, -1),
      traceId: expect.stringMatching(/^[\da-f]{32}$/),
      spanId: expect.stringMatching(/^[\da-f]{16}$/),
      model: 'tiny',
      operation: 'chat',
      inputTokens: 700,
      outputTokens: 50,
      metricAttributes: { 'tenant.id': '7' },
      usage: expect.any(Object),
    },
  ]);
  expect(app.billed('gpu.time.seconds')).toBeWithin(0.001, 2);
  expect(app.billed('gpu.cost.amount')).toBeWithin(0.01, trueJoules(times) + 2000);
  expect(app.metric('gpu.inference.time', { 'tenant.id': '7' })).toMatchObject({ value: expect.closeTo(2), unit: 's' });
  expect(app.counted('input_tokens')).toBe(700);
  expect(app.counted('cost')).toBeCloseTo(app.billed('gpu.cost.amount'));
});

test("calls side by side split the GPU's time, and each record has its span's ids and figures", async () => {
  const { inSpan, calls, ...app } = await startListening();
  await Promise.all([1000, 3000].map((millis) => inSpan(`${millis}`, CHAT, () => work(millis, 400))));
  await app.shutdown();
  expect(app.spans.map(({ gpu }) => gpu['gpu.time.seconds'])).toEqual([expect.closeTo(0.5), expect.closeTo(2.5)]);
  expect(calls).toMatchObject(app.spans.map(({ traceId, spanId, gpu }) => ({ traceId, spanId, usage: gpu })));
});

test('measure() around a model call has the totals under the subtree keys, and makes no second record', async () => {
  const { inSpan, calls, gpu } = await startListening();
  const { value, usage } = await gpu.measure(() => inSpan('chat', CHAT, () => work(2000, 400)));
  expect(usage['gpu.energy.subtree_joules']).toBeWithin(0.02, trueJoules(value));
  expect(usage['gpu.cost.subtree_amount']).toBeWithin(0.02, trueJoules(value) + 2000);
  expect(usage['gpu.energy.joules'] + usage['gpu.cost.amount']).toBeLessThan(1);
  expect(calls.map(({ model }) => model)).toEqual(['tiny']);
});

test('records add up to the metrics when a call has steps, and when a wrapper holds the GPU idle', async () => {
  const { inSpan, calls, ...app } = await startListening();
  await app.gpu.measure(async () => {
    await inSpan('chat', CHAT, async () => {
      await withGpuSpan('prefill', () => work(1000, 400));
      await withGpuSpan('decode', () => work(2000, 300));
    });
    await sleep(1000);
  });
  await app.shutdown();
  expect(calls.map(({ outputTokens, usage }) => [outputTokens, usage['gpu.time.seconds']])).toEqual([
    [50, expect.closeTo(3)],
    [undefined, expect.closeTo(1)],
  ]);
  expect(calls[0].usage['gpu.energy.joules']).toBeWithin(0.03, 1000);
  expect(calls[1]).not.toHaveProperty('spanId');
  expect(app.billed('gpu.cost.amount')).toBeCloseTo(app.counted('cost'));
  expect(app.billed('gpu.time.seconds')).toBeCloseTo(app.counted('time'));
});

test('a listener that throws, rejects or changes its record harms nothing else, and one can be stopped', async () => {
  const { inSpan, calls, gpu, stop, ...app } = await startListening();
  expect(() => gpu.onCall(undefined)).toThrow('onCall takes a function');
  gpu.onCall(({ usage }) => {
    usage['gpu.ids'].length = 0;
    throw new Error('no table');
  });
  gpu.onCall(() => Promise.reject(new Error('no connection')));
  const later: GpuCall[] = [];
  gpu.onCall((call) => later.push(call));
  stop();
  await inSpan('chat', CHAT, () => work(1000, 400));
  await app.shutdown();
  expect(calls).toEqual([]);
  expect(later.map(({ usage }) => usage['gpu.ids'])).toEqual([[app.cards[0].uuid]]);
  expect(app.span('chat').gpu['gpu.ids']).toHaveLength(1);
  expect(gpu.status().warnings.map(({ code, message }) => `${code} ${message}`)).toEqual([
    expect.stringMatching(/^callback_failed .*no table/),
    expect.stringMatching(/^callback_failed .*no connection/),
  ]);
});
