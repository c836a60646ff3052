import { SamplingDecision } from '@opentelemetry/api';
import { BatchSpanProcessor, ParentBasedSampler } from '@opentelemetry/sdk-trace-node';
import { startGpuSpan } from '../../src/index.ts';
import { expect, startApp, test, work } from '../support/virtual.ts';

test('with one trace in five sampled, spans read as at 100 % and metrics count every call', async () => {
  let traces = 0;
  const { NOT_RECORD, RECORD_AND_SAMPLED } = SamplingDecision;
  const root = { shouldSample: () => ({ decision: traces++ % 5 === 0 ? RECORD_AND_SAMPLED : NOT_RECORD }) };
  const seen = { started: [], ended: [] };
  const spy = {
    onStart: (span) => seen.started.push(span.name),
    onEnd: (span) => seen.ended.push(span.name),
    forceFlush: async () => {},
    shutdown: async () => {},
  };
  const processors = (exporter) => [spy, new BatchSpanProcessor(exporter)];
  const { tracer, ...app } = await startApp({ sdk: { sampler: new ParentBasedSampler({ root }), processors } });
  const attributes = { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': 'tiny' };
  const serve = (id: number) =>
    tracer.startActiveSpan(`request ${id}`, async (outer) => {
      const span = id % 2 ? startGpuSpan(`chat ${id}`, { attributes }) : tracer.startSpan(`chat ${id}`, { attributes });
      await work(1500, 400);
      span.setAttribute('gen_ai.usage.output_tokens', 30).end();
      outer.end();
    });
  await Promise.all(Array.from({ length: 10 }, (_, id) => serve(id)));
  await app.shutdown();
  const sampled = ['chat 0', 'chat 5', 'request 0', 'request 5'];
  expect(seen.started.toSorted()).toEqual(sampled);
  expect(seen.ended.toSorted()).toEqual(sampled);
  for (const { gpu } of ['chat 0', 'chat 5'].map(app.span)) {
    expect(gpu['gpu.energy.joules']).toBeWithin(0.03, 60);
    expect(gpu['gpu.concurrency']).toBeCloseTo(10);
  }
  const energy = app.metric('gpu.inference.energy', { 'gen_ai.request.model': 'tiny' });
  expect(energy.count).toBe(10);
  expect(energy.value).toBeWithin(0.03, 600);
  expect(app.metric('gpu.inference.output_tokens').value).toBe(300);
});
