import { withGpuSpan } from '../../src/index.ts';
import { startFetch } from '../support/virtual/requests.ts';
import { expect, sleep, startApp, test, work } from '../support/virtual.ts';

const [JOULES, PREFILL, DECODE] = ['joules', 'prefill_joules', 'decode_joules'].map((key) => `gpu.energy.${key}`);
const ALLOCATION = 'gpu.energy.allocation';
const CHAT = { 'gen_ai.operation.name': 'chat', 'gen_ai.provider.name': 'openai', 'gen_ai.request.model': 'tiny' };
const DOCUMENT = { bytes: 28_000, prefillMillis: 1000, decodeMillis: 1000 };
const SHORT = { bytes: 200, prefillMillis: 10, decodeMillis: 3000 };

/** A request whose headers come at once, and then a token every second at least. */
async function stream({ bytes, prefillMillis, decodeMillis, port = 8000, status = 200, headers = [] }) {
  const request = startFetch(`http://localhost:${port}/v1/chat/completions`, bytes);
  request.headers(status, headers);
  await sleep(prefillMillis);
  for (let left = decodeMillis; left > 0; left -= 1000) {
    request.chunk();
    await sleep(Math.min(left, 1000));
  }
  request.end();
}

function chat({ tracer }, name: string, body: (span) => Promise<unknown>, attributes = {}) {
  return tracer.startActiveSpan(name, { attributes: { ...CHAT, ...attributes } }, (span) =>
    body(span).finally(() => span.end()),
  );
}

/** A chat is answered for 3 s at 400 W. A document is read in its second second, and answered in its third. */
async function chatAndDocument(options = {}) {
  const app = await startApp({ options });
  await Promise.all([
    work(3010, 400),
    chat(app, 'chat', () => stream(SHORT)),
    sleep(1010).then(() => chat(app, 'document', () => stream(DOCUMENT))),
  ]);
  await app.shutdown();
  return [app.span('chat').gpu, app.span('document').gpu];
}

test('a document pays for the reading of its prompt, and the chat beside it does not', async () => {
  const [chat, document] = await chatAndDocument();
  expect(document[PREFILL]).toBeWithin(0.02, 400);
  expect(document[DECODE]).toBeWithin(0.02, 200);
  expect(chat[JOULES]).toBeWithin(0.02, 604);
  expect(document['gpu.time.seconds']).toBeWithin(0.02, 1.5);
  expect([chat[ALLOCATION], document[ALLOCATION]]).toEqual(['work', 'work']);
});

test("under allocation: 'time' they pay alike, and the phases are still given", async () => {
  const [chat, document] = await chatAndDocument({ allocation: 'time' });
  expect(document[PREFILL]).toBeWithin(0.02, 200);
  expect(document[DECODE]).toBeWithin(0.02, 200);
  expect(chat[JOULES]).toBeWithin(0.02, 804);
  expect([chat[ALLOCATION], document[ALLOCATION]]).toEqual(['time', 'time']);
});

test.for(['work', 'time'] as const)('a lone call has all that the card drew, by %s', async (allocation) => {
  const app = await startApp({ options: { allocation } });
  await Promise.all([work(1000, 450).then(() => work(1000, 300)), chat(app, 'lone', () => stream(DOCUMENT))]);
  await app.shutdown();
  const { gpu } = app.span('lone');
  expect(gpu[JOULES]).toBeWithin(0.01, 750);
  expect(gpu[PREFILL]).toBeWithin(0.03, 450);
  expect(gpu[PREFILL] + gpu[DECODE]).toBeCloseTo(gpu[JOULES], 4);
  expect(gpu).not.toHaveProperty([ALLOCATION]);
});

const NEIGHBOURS = {
  withGpuSpan: () => withGpuSpan('beside', () => sleep(2000)),
  'another server': (app) => chat(app, 'beside', () => stream({ ...SHORT, decodeMillis: 1990, port: 8001 })),
};

test.for(Object.keys(NEIGHBOURS))('%s beside a huge prefill gets half', async (neighbour) => {
  const app = await startApp();
  const huge = { bytes: 400_000, prefillMillis: 1900, decodeMillis: 100 };
  await Promise.all([work(2000, 400), chat(app, 'huge', () => stream(huge)), NEIGHBOURS[neighbour](app)]);
  await app.shutdown();
  for (const name of ['huge', 'beside']) {
    expect(app.span(name).gpu).toMatchObject({ [JOULES]: expect.toBeWithin(0.01, 400), [ALLOCATION]: 'time' });
  }
});

test.for([
  ['comes in one piece', { decodeMillis: 1 }],
  ['has a length, however slowly it comes', { headers: ['Content-Length', '900000'] }],
  ['is an error', { status: 500 }],
] as const)('an answer that %s shows no first token', async ([, answer]) => {
  const app = await startApp();
  await Promise.all([work(2000, 400), chat(app, 'call', () => stream({ ...DOCUMENT, ...answer }))]);
  await app.shutdown();
  const { gpu } = app.span('call');
  expect([gpu[JOULES] > 0, gpu[PREFILL], gpu[DECODE]]).toEqual([true, undefined, undefined]);
});

const CALLS = {
  'a request whose first byte came earlier': [() => stream({ ...DOCUMENT, prefillMillis: 0, decodeMillis: 2000 }), {}],
  'a model in this process': [() => sleep(2000), { 'gen_ai.provider.name': 'node-llama-cpp' }],
} as const;

test.for(Object.keys(CALLS))("a span's own time to the first token divides %s", async (name) => {
  const [body, attributes] = CALLS[name];
  const app = await startApp();
  const report = (span) => body().then(() => span.setAttribute('gen_ai.response.time_to_first_chunk', 0.5));
  await Promise.all([work(2000, 400), chat(app, 'call', report, attributes)]);
  await app.shutdown();
  expect(app.span('call').gpu[PREFILL]).toBeWithin(0.03, 200);
  expect(app.span('call').gpu[DECODE]).toBeWithin(0.03, 600);
});

test('of two requests in one span, only the one that streamed is in its phases', async () => {
  const app = await startApp();
  const both = () => stream({ ...DOCUMENT, decodeMillis: 1 }).then(() => stream(DOCUMENT));
  await Promise.all([work(3001, 400), withGpuSpan('both', both)]);
  await app.shutdown();
  expect(app.span('both').gpu).toMatchObject({
    [JOULES]: expect.toBeWithin(0.02, 1200),
    [PREFILL]: expect.toBeWithin(0.02, 400),
    [DECODE]: expect.toBeWithin(0.02, 400),
  });
});

test.for([
  ['work', expect.toBeWithin(0.02, 400)],
  ['time', undefined],
] as const)(
  "by %s, a stream that outlasts the ledger's history has a true prefill or none",
  async ([allocation, joules]) => {
    const app = await startApp({ options: { allocation } });
    await Promise.all([work(71_000, 400), chat(app, 'long', () => stream({ ...DOCUMENT, decodeMillis: 70_000 }))]);
    await app.shutdown();
    expect(app.span('long').gpu[JOULES]).toBeWithin(0.01, 28_400);
    expect(app.span('long').gpu[PREFILL]).toEqual(joules);
  },
);
