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
