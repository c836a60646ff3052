// Faults that outlast a poller and meet its successor too.
import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { playing, rideOut, signalPoller } from '../support/faults.ts';
import { test } from '../support/index.ts';

test.for([
  ['a lost GPU', 'gpu_lost', { status: 15 }],
  ['a driver that no longer matches its library', 'driver_mismatch', { status: 18, initStatus: 18 }],
] as const)('%s', async ([, code, settings], { host }) => {
  await rideOut(host, { ...playing(host, settings), code, lastsMillis: 3200 });
});

test('a poller that cannot be started again', async ({ host }) => {
  const execPath = join(host.dir, 'node');
  const install = () => symlinkSync(process.execPath, execPath);
  install();
  await rideOut(host, {
    begin: () => {
      rmSync(execPath);
      signalPoller(host, 'SIGKILL');
    },
    end: install,
    code: 'poller_spawn_failed',
    passing: ['poller_exited'],
    lastsMillis: 800,
    execPath,
  });
});
