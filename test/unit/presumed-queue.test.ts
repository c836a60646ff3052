import { startFetch } from '../support/virtual/requests.ts';
import { expect, sleep, startApp, test, work } from '../support/virtual.ts';

const JOULES = 'gpu.energy.joules';
const PER_TOKEN = 'gpu.energy.joules_per_token';

async function startOllama(options = {}) {
  const app = await startApp({ options });
  const start = (name: string, model = 'tiny') =>
    app.tracer.startSpan(name, {
      attributes: { 'gen_ai.operation.name': 'chat', 'gen_ai.system': 'ollama', 'gen_ai.request.model': model },
    });
  const call = async (name: string, during: () => Promise<unknown>, model?: string) => {
    const span = start(name, model);
    await during();
    span.setAttribute('gen_ai.usage.output_tokens', 100).end();
  };
  return { app, start, call };
}

test("a call that answers while presumed to wait raises its model's limit, and gets no figure of 0", async () => {
  const { app, call } = await startOllama({ pricePerGpuHour: 2 });
  const first = call('first', () => work(3000));
  await sleep(200);
  await call('second', () => work(1000));
  await first;
  await sleep(1000);
  await Promise.all(['third', 'fourth'].map((name) => call(name, () => work(2000))));
  await Promise.all([call('ahead', () => work(1000), 'other'), call('behind', () => work(2000), 'other')]);
  await app.shutdown();
  const { gpu } = app.span('second');
  expect([gpu[JOULES], gpu[PER_TOKEN], gpu['gpu.cost.amount']]).toEqual([undefined, undefined, undefined]);
  expect([gpu, app.span('first').gpu].map((one) => one['gpu.measurement.quality'])).toEqual(['partial', 'shared']);
  for (const name of ['third', 'fourth', 'ahead', 'behind'])
    expect(app.span(name).gpu[JOULES], name).toBeWithin(0.03, 400);
  expect(app.metric('gpu.inference.output_tokens', { 'gen_ai.request.model': 'tiny' }).value).toBe(300);
});

test('the limit rises at once to as many as were seen running', async () => {
  const { app, call } = await startOllama();
  const three = [1, 2, 3].map((number) => call(`long ${number}`, () => work(2000)));
  await call('short', () => work(500));
  await Promise.all(three);
  await Promise.all([1, 2, 3, 4].map((number) => call(`later ${number}`, () => work(2000))));
  await app.shutdown();
  for (const number of [1, 2, 3, 4]) expect(app.span(`later ${number}`).gpu[JOULES]).toBeWithin(0.03, 200);
});

test('a call that ends too soon after the one before it to have written its tokens ran beside it', async () => {
  const { app, call } = await startOllama();
  await Promise.all([call('first', () => work(1500)), call('second', () => sleep(1505))]);
  await sleep(1000);
  await Promise.all(['third', 'fourth'].map((name) => call(name, () => work(2000))));
  await app.shutdown();
  expect(app.span('second').gpu[PER_TOKEN]).toBeUndefined();
  expect(app.span('fourth').gpu[JOULES]).toBeWithin(0.03, 400);
});

/** Its answer streams from one moment until another. */
async function stream(from: number, until: number) {
  const answer = startFetch('http://localhost:11434/api/chat');
  await sleep(from);
  answer.headers();
  answer.chunk();
  await sleep(until - from);
  answer.end();
}

test('answers that stream side by side raise the limit at once', async () => {
  const { app, call } = await startOllama();
  const names = ['a', 'b', 'c', 'd'];
  await Promise.all([work(2000), ...names.map((name, at) => call(name, () => stream(10 + at, 2000)))]);
  await app.shutdown();
  for (const name of names) expect(app.span(name).gpu[JOULES], name).toBeWithin(0.03, 200);
});

test('an answer that begins just before the last one is seen to end does not', async () => {
  const { app, call } = await startOllama();
  for (const round of [1, 2]) {
    const [ahead, behind] = [() => stream(10, 1020), () => stream(1000, 2000)];
    await Promise.all([work(2000), call(`ahead ${round}`, ahead), call(`behind ${round}`, behind)]);
  }
  await app.shutdown();
  for (const name of ['ahead 2', 'behind 2']) expect(app.span(name).gpu[JOULES], name).toBeWithin(0.04, 400);
});

test('a limit that the user gave is kept, and a call that gives up waiting disproves nothing', async () => {
  const { app, start, call } = await startOllama({ servers: [{ model: 'listed', maxConcurrent: 1 }] });
  for (const model of ['listed', 'tiny']) {
    const first = call('first', () => work(2000), model);
    if (model === 'listed') await call('overtaking', () => sleep(500), model);
    else await sleep(500, start('cancelled')).then((span) => span.end());
    await first;
    await Promise.all([call(`ahead ${model}`, () => work(1000), model), call('behind', () => work(2000), model)]);
  }
  await app.shutdown();
  expect(app.span('overtaking').gpu[PER_TOKEN]).toBeUndefined();
  for (const name of ['ahead listed', 'ahead tiny']) expect(app.span(name).gpu[JOULES], name).toBeWithin(0.03, 400);
});

test.for([
  ['that worked', 600, []],
  ['that never worked', 0, []],
  ['at a listed server', 600, [{ model: 'tiny', maxConcurrent: 1 }]],
])('a leaked span %s does not hold the queue up', async ([, millis, servers]) => {
  const { app, start, call } = await startOllama({ servers });
  start('leaked');
  await work(millis);
  await sleep(600);
  await call('next', () => work(2000));
  await Promise.all([call('ahead', () => work(1000)), call('behind', () => work(2000))]);
  await app.shutdown();
  expect(app.span('next').gpu[JOULES]).toBeWithin(0.03, 800);
  for (const name of ['ahead', 'behind']) expect(app.span(name).gpu[JOULES], name).toBeWithin(0.03, 400);
});

test('behind a leaked span on a GPU that never rests, only the first call goes without', async () => {
  const { app, start, call } = await startOllama();
  start('leaked');
  for (const name of ['next', 'after', 'last']) await call(name, () => work(2000));
  await app.shutdown();
  expect(app.span('next').gpu[JOULES]).toBeUndefined();
  expect(app.span('last').gpu).toMatchObject({
    [JOULES]: expect.toBeWithin(0.03, 400),
    'gpu.measurement.quality': 'shared',
  });
});

test('calls that wait together for a model to load keep their order', async () => {
  const { app, call } = await startOllama();
  await Promise.all([
    call('ahead', () => sleep(3000).then(() => work(1000))),
    call('behind', () => sleep(4000).then(() => work(2000))),
  ]);
  await app.shutdown();
  expect(app.span('ahead').gpu[JOULES]).toBeWithin(0.03, 3 * 60 + 400);
  expect(app.span('behind').gpu[JOULES]).toBeWithin(0.03, 800);
});
