import { playing, rideOut, signalPoller } from '../support/faults.ts';
import { expect, test } from '../support/index.ts';

test.for([
  ['killed', 'SIGKILL', 'poller_exited'],
  ['stopped', 'SIGSTOP', 'poller_unresponsive'],
] as const)('a poller that is %s from outside', async ([, signal, code], { host }) => {
  const { looks } = await rideOut(host, { begin: () => signalPoller(host, signal), code });
  expect(looks.at(-1).restarts).toBe(1);
});

test("garbage on the poller's stream", async ({ host }) => {
  await rideOut(host, { ...playing(host, { garbage: true }), code: 'poller_garbage', lastsMillis: 1000 });
});
