import { SpanKind } from '@opentelemetry/api';
import { request } from '../support/virtual/requests.ts';
import { expect, sleep, startApp, test, work } from '../support/virtual.ts';

const measuredIn = ({ spans }) => spans.filter(({ gpu }) => gpu['gpu.energy.joules'] > 0).map(({ name }) => name);

test('a bare POST to a local Ollama is measured; a query and a hosted call beside it get nothing', async () => {
  const app = await startApp();
  await request('GET', 'http://127.0.0.1:11434/api/tags', () => sleep(10));
  const client = (name, attributes) => app.tracer.startSpan(name, { kind: SpanKind.CLIENT, attributes });
  const others = [
    client('SELECT', { 'db.system.name': 'postgresql', 'server.address': 'localhost' }),
    client('chat', { 'gen_ai.operation.name': 'chat', 'server.address': 'api.openai.com' }),
  ];
  await request('POST', 'http://127.0.0.1:11434/api/generate', () => work(2000, 400));
  for (const span of others) span.end();
  await app.shutdown();
  expect(app.span('POST').gpu['gpu.energy.joules']).toBeWithin(0.02, 800);
  for (const name of ['GET', 'SELECT', 'chat']) expect(app.span(name).gpu, name).toEqual({});
});

test('inference spans are known by name or convention, and an unlisted private server says so', async () => {
  const { tracer, ...app } = await startApp({ options: { servers: [{ address: 'vllm:8000' }] } });
  const chat = (address: string, port: number) => ({
    kind: SpanKind.CLIENT,
    attributes: { 'gen_ai.operation.name': 'chat', 'server.address': address, 'server.port': port },
  });
  const spans = [
    tracer.startSpan('model.predict'),
    tracer.startSpan('unpredictable'),
    tracer.startSpan('loopback', chat('127.0.0.1', 8080)),
    tracer.startSpan('listed', chat('vllm', 8000)),
    tracer.startSpan('unlisted', chat('10.1.2.3', 8000)),
    tracer.startSpan('set late').setAttribute('openinference.span.kind', 'LLM'),
    tracer.startSpan('tool', { attributes: { 'gen_ai.operation.name': 'execute_tool' } }),
  ];
  await work(600, 400);
  for (const span of spans) span.end();
  await app.shutdown();
  expect(measuredIn(app).toSorted()).toEqual(['listed', 'loopback', 'model.predict', 'set late']);
  expect(app.span('unlisted').gpu).toEqual({ 'gpu.skipped': 'not_in_servers' });
  expect(app.span('unpredictable').gpu).toEqual({});
  expect(app.span('tool').gpu).toEqual({});
});

test.for([
  ["'all'", 'all', ['query', 'render']],
  ['a predicate', ({ name }) => name === 'render', ['render']],
] as const)('spans: %s chooses what is measured', async ([, spans, expected]) => {
  const app = await startApp({ options: { spans } });
  const open = ['query', 'render'].map((name) => app.tracer.startSpan(name));
  await work(400, 400);
  for (const span of open) span.end();
  await app.shutdown();
  expect(app.spans).toHaveLength(2);
  expect(measuredIn(app).toSorted()).toEqual(expected);
});
