import { startGpuSpan } from '../../src/index.ts';
import { MAX_ATTRIBUTE_VALUES, MAX_MODELS } from '../../src/otel/metrics/inference-metrics.ts';
import { expect, startApp, test, work } from '../support/virtual.ts';

const LIMITS = Object.entries({ 'tenant.id': MAX_ATTRIBUTE_VALUES, 'gen_ai.request.model': MAX_MODELS });

test('one model and one tenant past their limits are counted under _OTHER, and nothing is lost', async () => {
  const app = await startApp({ options: { metricAttributes: ['tenant.id'] } });
  const spans = LIMITS.flatMap(([key, limit]) =>
    Array.from({ length: limit + 1 }, (_, at) => startGpuSpan('generate', { attributes: { [key]: `value-${at}` } })),
  );
  await work(200, 400);
  for (const span of spans) span.end();
  await app.shutdown();
  const series = app.series('gpu.inference.energy');
  for (const [key, limit] of LIMITS) {
    expect(series.filter(({ attributes }) => attributes[key]?.startsWith('value-'))).toHaveLength(limit);
    expect(app.metric('gpu.inference.energy', { [key]: '_OTHER' }).count).toBe(1);
    expect(app.gpu.status().warnings).toContainEqual({
      code: 'too_many_labels',
      message: expect.stringContaining(key),
    });
  }
  expect(series.reduce((sum, { count }) => sum + count, 0)).toBe(spans.length);
  expect(app.spans.filter(({ gpu }) => gpu['gpu.energy.joules'] > 0)).toHaveLength(spans.length);
});
