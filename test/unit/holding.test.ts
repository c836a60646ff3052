import { context, trace } from '@opentelemetry/api';
import { SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { startGpuSpan, withGpuSpan } from '../../src/index.ts';
import { MAX_HELD_SPANS } from '../../src/otel/sdk/held-spans.ts';
import { expect, now, sleep, startApp, test, work } from '../support/virtual.ts';

test("a held span keeps its own trace in order, delays no other, and is flushed by the app's processor", async () => {
  let processor: SimpleSpanProcessor;
  const processors = (exporter) => {
    processor = new SimpleSpanProcessor(exporter);
    return [processor];
  };
  const app = await startApp({ sdk: { processors } });
  const names = () => app.spans.map(({ name }) => name);
  await app.tracer.startActiveSpan('request', async (root) => {
    await withGpuSpan('generate', () => work(400, 400));
    root.end();
  });
  app.tracer.startSpan('unrelated').end();
  expect(names()).toEqual(['unrelated']);
  await processor.forceFlush();
  expect(names()).toEqual(['unrelated', 'generate', 'request']);
  expect(app.span('generate').gpu['gpu.energy.joules']).toBeWithin(0.1, 160);
});

test('when readings stop and nothing says why, a span is held for under two seconds', async () => {
  const app = await startApp({ sdk: { processors: (exporter) => [new SimpleSpanProcessor(exporter)] } });
  await withGpuSpan('generate', async () => {
    await work(1000, 400);
    app.poller.fallSilent();
    await work(500, 400);
  });
  await sleep(3000);
  const { end, receivedAt, gpu } = app.span('generate');
  expect(receivedAt - end).toBeLessThan(2000);
  expect(gpu['gpu.measurement.quality']).toBe('partial');
});

test('one span past the limit sends the oldest on early, and each still arrives once', async () => {
  const seen = [];
  const nothing = async () => {};
  const spy = { onStart() {}, onEnd: (span) => seen.push(span.attributes.at), forceFlush: nothing, shutdown: nothing };
  const app = await startApp({ sdk: { processors: () => [spy] } });
  const first = startGpuSpan('generate', { attributes: { at: 0 } });
  first.end();
  const inTrace = trace.setSpan(context.active(), first);
  const next = (at: number) => app.tracer.startSpan('step', { attributes: { at } }, inTrace).end();
  for (let at = 1; at < MAX_HELD_SPANS; at++) next(at);
  expect(seen).toEqual([]);
  expect(app.gpu.status().warnings).toEqual([]);
  next(MAX_HELD_SPANS);
  expect(seen).toEqual([0]);
  expect(app.gpu.status().warnings).toMatchObject([{ code: 'limit_reached' }]);
  await app.shutdown();
  expect(seen.length).toBe(MAX_HELD_SPANS + 1);
  expect(seen.every((at, index) => at === index)).toBe(true);
});

test('a shutdown does not wait for readings that never come', async () => {
  const app = await startApp();
  app.poller.fallSilent();
  await withGpuSpan('generate', () => work(300, 400));
  await Promise.all([app.shutdown(), app.gpu.shutdown()]);
  expect(now() - app.span('generate').end).toBeLessThan(2000);
});
