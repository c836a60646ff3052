import { SpanKind } from '@opentelemetry/api';
import { withGpuSpan } from '../../src/index.ts';
import { expect, sleep, startApp, test, trueJoules, work } from '../support/virtual.ts';

const CHAT = { 'gen_ai.operation.name': 'chat' };
const POST = { 'http.request.method': 'POST', 'url.full': 'http://localhost:11434/api/chat' };

async function expectUndiluted(app) {
  await app.shutdown();
  const span = app.span('running');
  expect(span.gpu['gpu.energy.joules']).toBeWithin(0.05, trueJoules(span));
}

test("the local POST of a call to one of Ollama's cloud models takes nothing", async () => {
  const app = await startApp();
  const attributes = { ...CHAT, 'gen_ai.request.model': 'big:120b-cloud' };
  await app.tracer.startActiveSpan('cloud', { attributes }, async (cloud) => {
    const post = app.tracer.startSpan('POST', { kind: SpanKind.CLIENT, attributes: POST });
    await withGpuSpan('running', { root: true }, () => work(1000, 400));
    post.end();
    cloud.end();
  });
  await expectUndiluted(app);
  expect(app.span('POST').gpu).toEqual({});
  expect(app.span('cloud').gpu).toEqual({});
});

test('a span that leaks in a dropped trace dilutes nobody', async () => {
  const sampler = { shouldSample: (_context, _id, name) => ({ decision: name === 'running' ? 2 : 0 }) };
  const app = await startApp({ sdk: { sampler } });
  app.tracer.startActiveSpan('request', { kind: SpanKind.SERVER }, (root) => {
    app.tracer.startSpan('leaked', { attributes: CHAT });
    root.end();
  });
  await withGpuSpan('running', () => work(1000, 400));
  await expectUndiluted(app);
});

test('a parent whose attributes are set just after its start gives way to its child', async () => {
  const app = await startApp();
  await app.tracer.startActiveSpan('parent', async (parent) => {
    parent.setAttributes(CHAT);
    await withGpuSpan('running', () => work(1000, 400));
    parent.end();
  });
  await expectUndiluted(app);
});

test('a call gives up its claim when its address shows it to be remote, however late', async () => {
  const app = await startApp();
  const hosted = app.tracer.startSpan('hosted', { attributes: CHAT });
  await sleep(500);
  hosted.setAttribute('server.address', 'api.example.com');
  await sleep(300);
  await withGpuSpan('running', () => work(1000, 400));
  hosted.end();
  await expectUndiluted(app);
});

test('a wrapper that ends before the call inside it is not counted as a second call', async () => {
  const app = await startApp();
  const stream = withGpuSpan('wrapper', () => app.tracer.startSpan('stream', { attributes: CHAT }));
  await work(600, 400);
  stream.end();
  await app.shutdown();
  expect(app.series('gpu.inference.energy').reduce((calls, { count }) => calls + count, 0)).toBe(1);
});

test("an abandoned stream's energy is in the last collection of metrics", async () => {
  const app = await startApp();
  await app.tracer.startActiveSpan('abandoned', { attributes: CHAT }, async () => {
    const post = app.tracer.startSpan('POST', { kind: SpanKind.CLIENT, attributes: POST });
    await work(600, 400);
    post.end();
  });
  await app.shutdown();
  expect(app.metric('gpu.inference.energy')?.value).toBeWithin(0.1, trueJoules(app.span('POST')));
});

test("Next.js's fetch span and the request beneath it are one call", async () => {
  const app = await startApp();
  const attributes = { ...POST, 'next.span_type': 'AppRender.fetch' };
  await app.tracer.startActiveSpan('fetch', { kind: SpanKind.CLIENT, attributes }, async (headers) => {
    const post = app.tracer.startSpan('running', { kind: SpanKind.CLIENT, attributes: POST });
    setTimeout(() => headers.end(), 150);
    await work(1000, 400);
    post.end();
  });
  await expectUndiluted(app);
  expect(app.metric('gpu.inference.energy').count).toBe(1);
});

test('a card that others load only after a span has ended is not kept by it', async () => {
  const app = await startApp({ cards: [{}, {}] });
  for (let count = 0; count < 4; count++) {
    await withGpuSpan('running', () => work(450, 400));
    await work(300, 400, { card: 1 });
    await sleep(700);
  }
  await app.shutdown();
  expect(app.spans.map(({ gpu }) => gpu['gpu.ids'])).toEqual(Array(4).fill([app.cards[0].uuid]));
});
