import { context, SpanKind, trace } from '@opentelemetry/api';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { withGpuSpan } from '../../src/index.ts';
import { fetched, request, startFetch } from '../support/virtual/requests.ts';
import { block, expect, sleep, startApp, startWork, test, work } from '../support/virtual.ts';

const LOCAL = 'http://localhost:8000/v1/chat/completions';
const HOSTED = 'https://api.example.com/v1/chat/completions';
const CHAT = { 'gen_ai.operation.name': 'chat', 'gen_ai.provider.name': 'openai', 'gen_ai.request.model': 'tiny' };

const within = (tracer, name, body, options = {}) =>
  tracer.startActiveSpan(name, options, (span) => Promise.resolve(body(span)).finally(() => span.end()));
const chat = (tracer, name, body, attributes = {}) =>
  within(tracer, name, body, { attributes: { ...CHAT, ...attributes } });
const own = (app, name) => app.span(name).gpu['gpu.energy.joules'];
const total = (app, name) => app.span(name).gpu['gpu.energy.subtree_joules'];
const codes = (app) => app.gpu.status().warnings.map(({ code }) => code);

const WITNESSES = {
  'the process alone': (url, answer) => fetched(url, answer),
  'a span alone': (url, answer) => request('POST', url, answer),
  'a span and then the process': (url, answer) => request('POST', url, () => fetched(url, answer)),
  'the process, and a span after a stall': async (url, answer) => {
    const call = startFetch(url);
    const answered = answer();
    block(200);
    await request('POST', url, () => answered.then(call.end));
  },
  'the process and then a span': async (url, answer) => {
    const call = startFetch(url);
    await request('POST', url, () => answer().then(call.end));
  },
};

test.for(Object.keys(WITNESSES))('a call seen by %s counts once, on its model span', async (seenBy) => {
  const app = await startApp();
  await within(app.tracer, 'app', () =>
    chat(app.tracer, 'chat', () => WITNESSES[seenBy](LOCAL, () => work(1000, 400))),
  );
  await app.shutdown();
  expect(own(app, 'chat')).toBeWithin(0.02, 400);
  expect(app.span('chat').gpu['gpu.measurement.quality']).toBe('measured');
  expect(app.span('app').gpu).toEqual({ 'gpu.energy.subtree_joules': own(app, 'chat') });
  expect(app.metric('gpu.inference.energy', { 'gen_ai.request.model': 'tiny' })).toMatchObject({ count: 1 });
  if (seenBy !== 'the process alone') expect(app.span('POST').gpu).toEqual({});
});

test.for(Object.keys(WITNESSES))('with no model span, the nearest span shows a call seen by %s', async (seenBy) => {
  const app = await startApp();
  await within(app.tracer, 'app', () => WITNESSES[seenBy](LOCAL, () => work(1000, 400)));
  await app.shutdown();
  expect(own(app, seenBy === 'the process alone' ? 'app' : 'POST')).toBeWithin(0.02, 400);
  expect(total(app, 'app')).toBeWithin(0.02, 400);
  expect(app.metric('gpu.inference.energy').count).toBe(1);
});

test('a request that no span covers takes its share, and a hosted one takes none', async () => {
  const app = await startApp();
  await Promise.all([
    fetched(LOCAL, () => work(2000, 400)),
    withGpuSpan('beside', () => sleep(2000)),
    chat(app.tracer, 'hosted', () => fetched(HOSTED, () => sleep(2000)), { 'gen_ai.provider.name': 'ollama' }),
  ]);
  await app.shutdown();
  expect(own(app, 'beside')).toBeWithin(0.02, 400);
  expect(app.span('hosted').gpu).toEqual({});
  expect(app.metric('gpu.inference.energy', { 'gen_ai.operation.name': 'chat' }).value).toBeWithin(0.02, 400);
  expect(codes(app)).toEqual([]);
});

test('a redirect and a retry under one owner are one call', async () => {
  const app = await startApp();
  await chat(app.tracer, 'chat', async () => {
    await fetched(LOCAL, () => sleep(5), 307);
    await fetched(LOCAL, () => work(500, 400), 500);
    await sleep(700);
    await fetched(LOCAL, () => work(1000, 400));
  });
  await app.shutdown();
  expect(own(app, 'chat')).toBeWithin(0.03, 600);
  expect(app.metric('gpu.inference.energy').count).toBe(1);
});

test('marked work has its own share and those of its requests', async () => {
  const app = await startApp();
  const { usage } = await app.gpu.measure(async () => {
    await work(1000, 200);
    await fetched(LOCAL, () => work(1000, 400));
  });
  await app.shutdown();
  expect(usage['gpu.energy.joules']).toBeWithin(0.02, 600);
  expect(usage['gpu.power.mean_watts']).toBeWithin(0.02, 300);
  expect(app.metric('gpu.inference.energy')).toMatchObject({ count: 1, value: expect.closeTo(600, -1.5) });
});

test('a span named for inference that only waits for a hosted call gets nothing', async () => {
  const app = await startApp();
  await Promise.all([
    within(app.tracer, 'inference', () => fetched(HOSTED, () => sleep(1000))),
    withGpuSpan('beside', () => work(1000, 400)),
  ]);
  await app.shutdown();
  expect(app.span('inference').gpu).toEqual({});
  expect(own(app, 'beside')).toBeWithin(0.02, 400);
});

test('a reply that nobody reads gives up its rank and its place in a queue, and is still counted', async () => {
  const app = await startApp();
  const url = 'http://localhost:11434/api/embed';
  const unread = startFetch(url);
  await work(500, 400);
  unread.headers();
  unread.chunk(false);
  await sleep(3000);
  await within(app.tracer, 'next', () => fetched(url, () => work(1000, 400)));
  await sleep(20_000);
  await app.shutdown();
  expect(own(app, 'next')).toBeWithin(0.02, 400);
  expect(app.metric('gpu.inference.energy')).toMatchObject({ count: 2, value: expect.closeTo(630, -2) });
});

test.for([
  [0, 'partial'],
  [5000, undefined],
])(
  'with awaitStreamsMillis %i, a span that ends before its stream has a total that is %s',
  async ([millis, quality]) => {
    const app = await startApp({ options: { awaitStreamsMillis: millis } });
    let streamed: Promise<unknown>;
    const respond = () => {
      streamed = chat(app.tracer, 'chat', () => sleep(2).then(() => fetched(LOCAL, () => work(1000, 400))));
      return sleep(5);
    };
    await within(app.tracer, 'GET /', respond, { kind: SpanKind.SERVER });
    await streamed;
    await app.shutdown();
    expect(own(app, 'chat')).toBeWithin(0.02, 400);
    expect(app.span('GET /').gpu['gpu.measurement.quality']).toBe(quality);
    if (millis > 0) expect(total(app, 'GET /')).toBe(own(app, 'chat'));
  },
);

test('neither a flush nor a stream that never ends holds a span for good', async () => {
  const app = await startApp({ options: { awaitStreamsMillis: 3000 } });
  const stop = startWork(400);
  await within(app.tracer, 'waits', () => void startFetch(LOCAL));
  await sleep(4000);
  await within(app.tracer, 'flushed', () => void startFetch(LOCAL));
  await app.flush();
  stop();
  expect(total(app, 'waits')).toBeWithin(0.03, 1200);
  for (const name of ['waits', 'flushed']) expect(app.span(name).gpu['gpu.measurement.quality']).toBe('partial');
  expect(app.span('flushed').receivedAt - app.span('flushed').end).toBeLessThan(1000);
});

test.for([
  ['its context', (span) => span.spanContext()],
  ['a copy of its context', (span) => ({ ...span.spanContext() })],
])('a parent named by %s gets the total', async ([, name]) => {
  const app = await startApp();
  const parent = app.tracer.startSpan('parent');
  const named = trace.setSpanContext(context.active(), name(parent));
  await context.with(named, () => withGpuSpan('child', () => work(1000, 400)));
  parent.end();
  await app.shutdown();
  expect(total(app, 'parent')).toBeWithin(0.02, 400);
});

test.for([
  [[], 400, ['maybe_gateway']],
  [[{ address: 'localhost:9123', local: false }], 800, []],
  [[{ model: 'gpt-4o', local: false }], 800, []],
  [[{ address: 'localhost:9123' }], 400, []],
])('with servers %j, a local call beside one through a gateway gets %i J', async ([servers, joules, hints]) => {
  const app = await startApp({ options: { servers } });
  const forwarded = () => fetched('http://localhost:9123/v1/chat/completions', () => sleep(2000));
  await Promise.all([
    chat(app.tracer, 'local', () => fetched(LOCAL, () => work(2000, 400))),
    chat(app.tracer, 'forwarded', forwarded, { 'gen_ai.request.model': 'gpt-4o' }),
  ]);
  await app.shutdown();
  expect(own(app, 'local')).toBeWithin(0.02, joules);
  expect(own(app, 'forwarded') === undefined).toBe(joules === 800);
  expect(codes(app)).toEqual(hints);
});

test.for([
  ['/v1/messages', 'anywhere', true],
  ['/v2/models/m/versions/2/infer', 'anywhere', true],
  ['/v1/audio/transcriptions', 'anywhere', true],
  ['/completion', 'listed', true],
  ['/embed', 'under a model span', true],
  ['/generate', 'anywhere', false, 'unlisted_route'],
  ['/', 'anywhere', false],
  ['/reports/generate', 'listed', false],
  ['/api/v1/messages', 'anywhere', false],
  ['/v1/messages/count_tokens', 'under a model span', false],
])('a POST to %s, %s, is measured: %s', async ([path, where, measured, hint]) => {
  const app = await startApp({ options: { servers: where === 'listed' ? [{ address: 'localhost:8080' }] : [] } });
  const post = () => fetched(`http://127.0.0.1:8080${path}`, () => work(500, 400));
  await (where === 'under a model span' ? chat : within)(app.tracer, 'span', () => post().then(post));
  await app.shutdown();
  expect(own(app, 'span')).toEqual(measured ? expect.closeTo(400, -1.5) : undefined);
  expect(codes(app)).toEqual(hint ? [hint] : []);
});

test.for([
  ['word-cloud', true],
  ['word-cloud:7b', true],
  ['gpt-oss:120b-cloud', false],
  ['big:cloud', false],
])("Ollama's model %s is local: %s", async ([model, local]) => {
  const app = await startApp();
  const call = () => fetched('http://localhost:11434/api/chat', () => work(500, 400));
  await chat(app.tracer, 'chat', call, { 'gen_ai.request.model': model });
  await app.shutdown();
  expect(own(app, 'chat') !== undefined).toBe(local);
});

test('a predicate can refuse a request', async () => {
  const app = await startApp({
    options: { spans: ({ attributes }) => !String(attributes['url.full']).includes('8000') },
  });
  await Promise.all([fetched(LOCAL, () => work(1000, 400)), withGpuSpan('beside', () => sleep(1000))]);
  await app.shutdown();
  expect(own(app, 'beside')).toBeWithin(0.02, 400);
});

test.for([true, false])('model spans on a second provider get figures if it is given: %s', async (given) => {
  const exporter = new InMemorySpanExporter();
  const second = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const app = await startApp({ options: given ? { tracerProvider: [trace.getTracerProvider(), second] } : {} });
  await within(app.tracer, 'app', () =>
    chat(second.getTracer('ai'), 'chat', () => fetched(LOCAL, () => work(1000, 400))),
  );
  await Promise.all([second.forceFlush(), app.shutdown()]);
  const joules = exporter.getFinishedSpans()[0].attributes['gpu.energy.joules'];
  expect(joules).toEqual(given ? total(app, 'app') : undefined);
  expect(codes(app)).toEqual(given ? [] : ['calls_without_spans']);
  expect(app.metric('gpu.inference.energy').value).toBeWithin(0.02, 400);
});
