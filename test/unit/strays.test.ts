import { context, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { withGpuSpan } from '../../src/index.ts';
import { fetched, startFetch } from '../support/virtual/requests.ts';
import { expect, sleep, startApp, test, work } from '../support/virtual.ts';

const LOCAL = 'http://localhost:8000/v1/chat/completions';
const HOSTED = 'https://api.example.com/v1/chat/completions';

const own = (app, name) => app.span(name).gpu['gpu.energy.joules'];
const total = (app, name) => app.span(name).gpu['gpu.energy.subtree_joules'];
const under = (span) => trace.setSpan(context.active(), span);

/** A model span that is never active and gets its attributes after its start. */
async function call(
  tracer,
  name,
  send,
  { parent = context.active(), before = 20, after = 1, provider = 'ollama' } = {},
) {
  const span = tracer.startSpan(name, {}, parent);
  span.setAttributes({
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': provider,
    'gen_ai.request.model': 'm',
  });
  await sleep(before);
  await send();
  await sleep(after);
  span.setAttribute('gen_ai.usage.output_tokens', 10).end();
}

test.for([
  { before: 1, after: 0 },
  { before: 200, after: 100 },
  { before: 3000, after: 1000 },
])('a model span owns the request that it encloses and ends with: %j', async (times) => {
  const app = await startApp();
  const chain = app.tracer.startSpan('chain');
  await call(app.tracer, 'chat', () => fetched(LOCAL, () => work(1000, 400)), { ...times, parent: under(chain) });
  chain.end();
  await app.shutdown();
  expect(own(app, 'chat')).toBeWithin(0.02, 400);
  expect(app.span('chain').gpu).toEqual({ 'gpu.energy.subtree_joules': own(app, 'chat') });
  expect(app.metric('gpu.inference.energy', { 'gen_ai.request.model': 'm' }).count).toBe(1);
  expect(app.metric('gpu.inference.energy').count).toBe(1);
});

test('also one that ends a moment after it', async () => {
  const app = await startApp();
  const chain = app.tracer.startSpan('chain');
  const send = async () => {
    const stream = startFetch(LOCAL);
    await work(1000, 400);
    setTimeout(stream.cancel, 3);
  };
  await call(app.tracer, 'chat', send, { after: 0, parent: under(chain) });
  chain.end();
  await app.shutdown();
  expect(own(app, 'chat')).toBeWithin(0.02, 400);
  expect(app.span('chain').gpu).toEqual({ 'gpu.energy.subtree_joules': own(app, 'chat') });
});

test.for([HOSTED, 'https://api.example.com/models/m:generate'])(
  'a call to %s takes nothing from local work',
  async (url) => {
    const app = await startApp();
    await Promise.all([
      call(app.tracer, 'hosted', () => fetched(url, () => sleep(800)), { before: 200 }),
      withGpuSpan('beside', () => work(1000, 400)),
    ]);
    await app.shutdown();
    expect(app.span('hosted').gpu).toEqual({});
    expect(own(app, 'beside')).toBeWithin(0.02, 400);
  },
);

test('a retry belongs to the same call', async () => {
  const app = await startApp();
  await call(app.tracer, 'chat', async () => {
    await fetched(LOCAL, () => sleep(10), 503);
    await sleep(2000);
    await fetched(LOCAL, () => work(1000, 400));
  });
  await app.shutdown();
  expect(own(app, 'chat')).toBeWithin(0.02, 400);
  expect(app.metric('gpu.inference.energy').count).toBe(1);
});

test('calls that end apart each get their own figures', async () => {
  const app = await startApp();
  const lengths = Array.from({ length: 20 }, (_, index) => 500 + 100 * index);
  await Promise.all([
    ...lengths.map((millis, index) =>
      call(app.tracer, `chat ${index}`, () => fetched(index % 2 ? LOCAL : HOSTED, () => sleep(millis))),
    ),
    sleep(20).then(() => work(2400, 400)),
  ]);
  await app.shutdown();
  let expected = 0;
  for (const index of lengths.keys()) {
    if (index % 2) expected += ((index === 1 ? 600 : 200) * 0.4) / (10 - (index - 1) / 2);
    if (index % 2) expect(own(app, `chat ${index}`)).toBeWithin(0.03, expected);
    else expect(app.span(`chat ${index}`).gpu).toEqual({});
  }
  expect(app.metric('gpu.inference.energy').count).toBe(10);
});

test('calls that end together go to their common ancestor', async () => {
  const app = await startApp();
  const chain = app.tracer.startSpan('chain');
  const send = (url) => call(app.tracer, url, () => fetched(url, () => sleep(1000)), { parent: under(chain) });
  await Promise.all([send(LOCAL), send(HOSTED), sleep(20).then(() => work(1000, 400))]);
  chain.end();
  await app.shutdown();
  expect([app.span(LOCAL).gpu, app.span(HOSTED).gpu]).toEqual([{}, {}]);
  expect(total(app, 'chain')).toBeWithin(0.02, 400);
  expect(app.metric('gpu.inference.energy').count).toBe(1);
});

test.for([
  ['names its runtime', { 'gen_ai.provider.name': 'onnx' }],
  ['is called by gRPC', { 'server.address': 'localhost', 'server.port': 8001 }],
])('a model that %s shares equally with a request beside it', async ([, more]) => {
  const app = await startApp();
  const span = app.tracer.startSpan('chat', { attributes: { 'gen_ai.operation.name': 'chat', ...more } });
  await fetched(LOCAL, () => work(2000, 400));
  span.end();
  await app.shutdown();
  expect(own(app, 'chat')).toBeWithin(0.02, 400);
  expect(app.metric('gpu.inference.energy').count).toBe(2);
});

test('a model span that stood back for a request of another says so, and does not again', async () => {
  const app = await startApp();
  const shares = [];
  for (const round of [0, 1]) {
    const span = app.tracer.startSpan('chat', { attributes: { 'gen_ai.operation.name': 'chat', round } });
    await Promise.all([fetched(LOCAL, () => sleep(1000)), work(2000, 400)]);
    span.end();
    await sleep(1000);
    shares.push(span.attributes);
  }
  expect(shares[0]['gpu.measurement.quality']).toBe('partial');
  expect(shares[1]['gpu.energy.joules']).toBeWithin(0.02, 600);
});

test('a call that ends just after a tie is not drawn into it', async () => {
  const app = await startApp();
  const send = (name, millis) => call(app.tracer, name, () => fetched(LOCAL, () => sleep(millis)), { after: 10 });
  await Promise.all([send('a', 1000), send('b', 1000), send('c', 1040), sleep(20).then(() => work(1040, 400))]);
  await app.shutdown();
  expect([app.span('a').gpu, app.span('b').gpu]).toEqual([{}, {}]);
  expect(own(app, 'c')).toBeWithin(0.03, 400 / 3 + 16);
});

/** Calls at once, whose spans a queue of callbacks starts after their requests, all in the first caller's context. */
async function callThroughQueue(lengths: number[], describe: object) {
  const app = await startApp({ options: { metricAttributes: ['tenant'] } });
  const calls = [];
  app.gpu.onCall((each) => calls.push(each));
  const callers = lengths.map((_, tenant) => app.tracer.startSpan(`app ${tenant}`, { attributes: { tenant } }));
  await Promise.all([
    ...lengths.map(async (millis, tenant) => {
      const answer = context.with(under(callers[tenant]), () =>
        fetched(tenant === 1 ? HOSTED : LOCAL, () => sleep(millis)),
      );
      await sleep(150);
      const chain = app.tracer.startSpan(`chain ${tenant}`, {}, under(callers[0]));
      const span = app.tracer.startSpan(`chat ${tenant}`, {}, under(chain)).setAttributes({ ...describe });
      await answer;
      await sleep(2);
      span.setAttributes({
        'llm.provider': 'ollama',
        'llm.model_name': `m${tenant}`,
        'llm.token_count.completion': 10,
      });
      for (const each of [span, chain, callers[tenant]]) each.end();
    }),
    work(Math.max(...lengths), 400),
  ]);
  await app.shutdown();
  return { ...app, calls };
}

test.for([{ 'openinference.span.kind': 'LLM' }, { 'gen_ai.operation.name': 'chat', 'gen_ai.provider.name': 'ollama' }])(
  "a span that starts late and beneath another caller shows its own request, and bills that request's caller: %j",
  async (describe) => {
    const app = await callThroughQueue([1500, 600, 900, 2100], describe);
    for (const [tenant, joules] of [240, undefined, 120, 480].entries()) {
      const figures = [own(app, `chat ${tenant}`), total(app, `chain ${tenant}`), total(app, `app ${tenant}`)];
      if (!joules) {
        expect(figures).toEqual([undefined, undefined, undefined]);
        continue;
      }
      const labels = { tenant: String(tenant), 'gen_ai.request.model': `m${tenant}` };
      for (const figure of [...figures, app.metric('gpu.inference.energy', labels).value])
        expect(figure).toBeWithin(0.03, joules);
      expect(app.metric('gpu.inference.output_tokens', labels).value).toBe(10);
    }
    expect(app.calls).toHaveLength(3);
  },
);

test('where such spans end together, each caller still has its own total', async () => {
  const app = await callThroughQueue([1000, 1000, 1000], { 'openinference.span.kind': 'LLM' });
  expect([0, 1, 2].map((tenant) => app.span(`chat ${tenant}`).gpu)).toEqual([{}, {}, {}]);
  for (const tenant of [0, 2]) expect(total(app, `app ${tenant}`)).toBeWithin(0.03, 200);
  expect(total(app, 'app 1')).toBeUndefined();
  expect(app.calls.map(({ metricAttributes }) => metricAttributes.tenant).sort()).toEqual(['0', '2']);
});

test("a call with a request of its own is not tied with another caller's that ends with it", async () => {
  const app = await startApp();
  const within = (name, run) => app.tracer.startActiveSpan(name, (span) => run().finally(() => span.end()));
  const send = () => fetched(LOCAL, () => sleep(1000));
  await Promise.all([
    within('first', () => call(app.tracer, 'chat', send, { before: 0 })),
    within('second', send),
    work(1000, 400),
  ]);
  await app.shutdown();
  for (const joules of [own(app, 'chat'), total(app, 'first'), total(app, 'second')])
    expect(joules).toBeWithin(0.03, 200);
});

const CHAT = { 'gen_ai.operation.name': 'chat', 'gen_ai.provider.name': 'ollama', 'gen_ai.request.model': 'm' };

/** Each makes a span named `chat` for one call. */
const TRACERS = {
  async 'says what it is only as it ends'(tracer, send) {
    const span = tracer.startSpan('chat');
    await send();
    await sleep(5);
    span.setAttributes(CHAT).end();
  },
  async 'is made afterwards, and backdated'(tracer, send) {
    const startTime = new Date();
    await send();
    tracer.startSpan('chat', { startTime, attributes: CHAT }).end();
  },
  'is repeated by a second tracer': (tracer, send) => call(tracer, 'outer', () => call(tracer, 'chat', send)),
  "is the client's own, inside a framework's call": (tracer, send) =>
    call(tracer, 'outer', () =>
      tracer.startActiveSpan('chat', { attributes: CHAT }, (span) => send().finally(() => span.end())),
    ),
};

test.for(Object.keys(TRACERS).flatMap((what) => [LOCAL, HOSTED].map((url) => [what, url])))(
  'with a span that %s, a call to %s is measured once or not at all',
  async ([what, url]) => {
    const app = await startApp();
    const workBeside = () => context.with(ROOT_CONTEXT, () => withGpuSpan('beside', () => work(1000, 400)));
    await app.tracer.startActiveSpan('app', async (span) => {
      await TRACERS[what](app.tracer, () => Promise.all([fetched(url, () => sleep(1000)), workBeside()]));
      span.end();
    });
    await app.shutdown();
    const joules = url === LOCAL ? expect.closeTo(200, -1) : undefined;
    expect([own(app, 'chat'), total(app, 'app')]).toEqual([joules, joules]);
    expect(own(app, 'beside')).toBeWithin(0.02, joules ? 200 : 400);
    expect(app.spans.filter(({ gpu }) => 'gpu.energy.joules' in gpu)).toHaveLength(joules ? 2 : 1);
  },
);

test("a framework's span and its chain get the total of the client's own span", async () => {
  const app = await startApp();
  const chain = app.tracer.startSpan('chain');
  const send = () =>
    app.tracer.startActiveSpan('client', { attributes: CHAT }, (span) =>
      fetched(LOCAL, () => work(1000, 400)).finally(() => span.end()),
    );
  await call(app.tracer, 'chat', send, { parent: under(chain) });
  chain.end();
  await app.shutdown();
  for (const name of ['chat', 'chain'])
    expect([own(app, name), total(app, name)]).toEqual([undefined, own(app, 'client')]);
  expect(app.metric('gpu.inference.energy')).toMatchObject({ count: 1, value: expect.closeTo(400, -1) });
});

test('a span that starts beneath the caller before, which has ended, still shows its own request', async () => {
  const app = await startApp();
  const callers = ['first', 'second'].map((name) => app.tracer.startSpan(name));
  for (const [at, caller] of callers.entries()) {
    const send = () => context.with(under(caller), () => fetched(LOCAL, () => work(1000 + 1000 * at, 400)));
    await call(app.tracer, `chat ${at}`, send, { parent: under(callers[0]), before: 1 });
    caller.end();
  }
  await app.shutdown();
  expect([own(app, 'chat 0'), total(app, 'first')]).toEqual(Array(2).fill(expect.closeTo(400, -1)));
  expect([own(app, 'chat 1'), total(app, 'second')]).toEqual(Array(2).fill(expect.closeTo(800, -1)));
});
