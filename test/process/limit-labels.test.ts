import { MAX_ATTRIBUTE_VALUES, MAX_MODELS } from '../../src/otel/metrics/inference-metrics.ts';
import { expect, test } from '../support/index.ts';

test('one model and one tenant past their limits are counted under _OTHER, and nothing is lost', async ({ host }) => {
  const calls = MAX_ATTRIBUTE_VALUES + 1 + MAX_MODELS + 1;
  const { reports } = await host.run(`
    const sdk = startSdk();
    const gpu = registerGpuInstrumentation({ metricAttributes: ['tenant.id'] });
    await gpu.ready();
    const many = (key, limit) =>
      Array.from({ length: limit + 1 }, (_, at) => startGpuSpan('generate', { attributes: { [key]: 'value-' + at } }));
    const spans = [...many('tenant.id', ${MAX_ATTRIBUTE_VALUES}), ...many('gen_ai.request.model', ${MAX_MODELS})];
    await work(200, 400);
    for (const span of spans) span.end();
    await sdk.shutdown();
    report('warnings', gpu.status().warnings);`);
  const series = host.receiver.series('gpu.inference.energy');
  for (const [key, limit] of Object.entries({
    'tenant.id': MAX_ATTRIBUTE_VALUES,
    'gen_ai.request.model': MAX_MODELS,
  })) {
    expect(series.filter(({ attributes }) => attributes[key]?.startsWith('value-'))).toHaveLength(limit);
    expect(host.receiver.metric('gpu.inference.energy', { [key]: '_OTHER' }).count).toBe(1);
    expect(reports.warnings).toContainEqual({ code: 'too_many_labels', message: expect.stringContaining(key) });
  }
  expect(series.reduce((sum, { count }) => sum + count, 0)).toBe(calls);
  expect(host.receiver.spans.filter(({ gpu }) => gpu['gpu.energy.joules'] > 0)).toHaveLength(calls);
});
