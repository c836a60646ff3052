import { context } from '@opentelemetry/api';
import { startGpuSpan, withGpuSpan } from '../../src/index.ts';
import { fetched, request } from '../support/virtual/requests.ts';
import { expect, register, sleep, startApp, test, work } from '../support/virtual.ts';

const LOCAL = 'http://localhost:8000/v1/chat/completions';
const TOTAL = 'gpu.energy.subtree_joules';

const SENDERS = {
  'the process alone': (answer) => fetched(LOCAL, answer),
  'a POST span too': (answer) => request('POST', LOCAL, () => fetched(LOCAL, answer)),
};

test.for(Object.keys(SENDERS))('each startGpuSpan has the request that follows it, seen by %s', async (seenBy) => {
  const app = await startApp();
  const stream = async (name: string, millis: number) => {
    const span = startGpuSpan(name);
    await sleep(1);
    await SENDERS[seenBy](() => sleep(millis));
    span.end();
  };
  await Promise.all([stream('short', 1000), stream('long', 2000), work(2000, 400)]);
  await fetched(LOCAL, () => work(500, 400));
  await app.shutdown();
  expect(app.span('short').gpu['gpu.energy.joules']).toBeWithin(0.03, 200);
  expect(app.span('long').gpu['gpu.energy.joules']).toBeWithin(0.03, 600);
  expect(app.metric('gpu.inference.energy')).toMatchObject({ count: 3, value: expect.closeTo(1000, -1.5) });
});

test('with no context manager, withGpuSpan has its own request and not its neighbour', async () => {
  const app = await startApp();
  context.disable();
  await Promise.all([
    withGpuSpan('job', () => fetched(LOCAL, () => sleep(2000))),
    fetched(LOCAL, () => work(2000, 400)),
  ]);
  await app.shutdown();
  expect(app.span('job').gpu[TOTAL]).toBeWithin(0.03, 400);
});

test('with no SDK at all, measure() has the whole of a request inside it, as one call', async () => {
  const { gpu } = register();
  const calls = [];
  gpu.onCall((call) => calls.push(call));
  const { usage } = await gpu.measure(() => withGpuSpan('job', () => fetched(LOCAL, () => work(2000, 400))));
  expect(usage[TOTAL]).toBeWithin(0.03, 800);
  expect(usage['gpu.measurement.quality']).toBe('measured');
  await gpu.shutdown();
  expect(calls).toHaveLength(1);
});

/** A span that is GPU work by its name, and is never active. */
async function named(app, run) {
  const span = app.tracer.startSpan('inference');
  await run();
  span.end();
  return span;
}

test.for(Object.keys(SENDERS))(
  'a span named for inference has the request that it ends with, seen by %s',
  async (seenBy) => {
    const app = await startApp();
    const calls = [];
    app.gpu.onCall(({ usage }) => calls.push(usage['gpu.energy.joules']));
    const send = () => named(app, () => SENDERS[seenBy](() => work(2000, 400)));
    const alone = await send();
    await sleep(1000);
    const [shared] = await Promise.all([send(), withGpuSpan('beside', () => sleep(2000))]);
    await app.shutdown();
    expect(alone.attributes['gpu.energy.joules']).toBeWithin(0.03, 800);
    expect(shared.attributes['gpu.energy.joules']).toBeWithin(0.03, 400);
    expect(app.span('beside').gpu[TOTAL]).toBeWithin(0.03, 400);
    expect(calls).toEqual([800, 400, 400].map((joules) => expect.closeTo(joules, -1.5)));
  },
);

test.for([
  ['ends apart from it', 1000, (_app, send) => send(), 600],
  [
    'is made for another span',
    2000,
    (app, send) => app.tracer.startActiveSpan('other', (span) => send().finally(() => span.end())),
    400,
  ],
] as const)('a span named for inference shares equally with a request that %s', async ([, millis, around, joules]) => {
  const app = await startApp();
  const [span] = await Promise.all([
    named(app, () => work(2001, 400)),
    around(app, () => fetched(LOCAL, () => sleep(millis))),
  ]);
  await app.shutdown();
  expect(span.attributes['gpu.energy.joules']).toBeWithin(0.03, joules);
  expect(app.metric('gpu.inference.energy', { 'gen_ai.operation.name': 'chat' }).value).toBeWithin(0.03, 800 - joules);
});
