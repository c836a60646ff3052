import { MAX_HELD_SPANS } from '../../src/otel/sdk/held-spans.ts';
import { expect, test } from '../support/index.ts';

test('one span past the limit sends the oldest on early, and each still arrives once', async ({ host }) => {
  const { reports } = await host.run(`
    const seen = [];
    const nothing = async () => {};
    const onEnd = (span) => seen.push(span.attributes.at);
    const sdk = startSdk({ spanProcessors: [{ onStart() {}, onEnd, forceFlush: nothing, shutdown: nothing }] });
    const gpu = registerGpuInstrumentation();
    await gpu.ready();
    const first = startGpuSpan('generate', { attributes: { at: 0 } });
    first.end();
    const inTrace = trace.setSpan(context.active(), first);
    const tracer = trace.getTracer('app');
    const next = (at) => tracer.startSpan('step', { attributes: { at } }, inTrace).end();
    for (let at = 1; at < ${MAX_HELD_SPANS}; at++) next(at);
    report('atLimit', { seen, warnings: gpu.status().warnings });
    next(${MAX_HELD_SPANS});
    report('past', { seen, warnings: gpu.status().warnings });
    await sdk.shutdown();
    report('all', { count: seen.length, inOrder: seen.every((at, index) => at === index) });`);
  expect(reports.atLimit).toEqual({ seen: [], warnings: [] });
  expect(reports.past).toMatchObject({ seen: [0], warnings: [{ code: 'limit_reached' }] });
  expect(reports.all).toEqual({ count: MAX_HELD_SPANS + 1, inOrder: true });
});
