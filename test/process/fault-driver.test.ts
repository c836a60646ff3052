import { playing, rideOut } from '../support/faults.ts';
import { now, test } from '../support/index.ts';

test.for([
  ['a segfault inside NVML', 'poller_exited', { segfault: true }, 1000],
  ['error 999', 'driver_error', { status: 999 }, 500],
] as const)('%s', async ([, code, settings, lastsMillis], { host }) => {
  await rideOut(host, { ...playing(host, settings), code, lastsMillis });
});

test('an energy counter that starts again from 0', async ({ host }) => {
  await rideOut(host, { begin: () => host.set({ counterResetAt: now() }), lastsMillis: 500 });
});
