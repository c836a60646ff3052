import { statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { playing, rideOut } from '../support/faults.ts';
import { expect, test, until } from '../support/index.ts';

test('a driver that appears late is tried less and less often, and then found', async ({ host }) => {
  const driver = playing(host, { initStatus: 9 });
  /** When each poller loaded the library. */
  const tries = () =>
    host
      .loaderPids()
      .map((pid) => statSync(join(host.dir, 'calls', String(pid))).birthtimeMs)
      .sort((a, b) => a - b);
  let times: number[];
  const end = async () => {
    await until(() => {
      times = tries();
      return times.at(-2) - times[0] > 4000;
    });
    driver.end();
  };
  await rideOut(host, { ...driver, end, code: 'driver_not_loaded', fromStart: true });
  // A crowded machine can only lengthen a wait, so each is held to a floor: a fifth of the fault's age.
  const waits = times.slice(1).map((time, at) => ({ millis: time - times[at], age: times[at] - times[0] }));
  expect(waits.filter(({ millis, age }) => millis < age / 5)).toEqual([]);
  expect(waits.at(-1).millis).toBeGreaterThan(1000);
});

test('a library that appears late', async ({ host }) => {
  const libraryPath = join(host.dir, 'libnvidia-ml.so.1');
  await rideOut(host, {
    begin: () => {},
    end: () => symlinkSync(host.libraryPath, libraryPath),
    code: 'library_not_found',
    fromStart: true,
    lastsMillis: 1000,
    options: { libraryPath },
  });
});

test('an initialisation that never returns', async ({ host }) => {
  const driver = playing(host, { initHang: true });
  await rideOut(host, { ...driver, code: 'driver_hung', passing: ['driver_slow'], fromStart: true });
});
