import { clamp, roundTo } from '../../model/numbers.ts';
import type { Sensors } from '../../model/sensors.ts';
import { INTEL } from '../backend.ts';
import { labelled, type Place, type SysfsDriver } from './driver.ts';
import type { Folder } from './files.ts';

/** Residency counts whole milliseconds, so over this long it is good to half a percent. */
const AWAKE_WINDOW_MILLIS = 200;
/** An older count of residency is from before a rest, and says nothing of the present. */
const STALE_MILLIS = 2000;
/** A later counter must move this many times while the first stands still before it takes over. */
const STEPS_TO_TAKE_OVER = 2;

/** The first of a card's counters that moves: some have one for the whole card that never does. */
function energyCounter(hwmon: Folder): () => number | undefined {
  let counters = hwmon.list(/^energy\d+_input$/).map((name) => ({ name, joules: 0, steps: 0 }));
  let offset = 0;
  return () => {
    const values = counters.map(({ name }) => hwmon.number(name, 1e6));
    const used = counters.find(({ joules }) => joules > 0);
    for (const [at, counter] of counters.entries()) {
      const joules = values[at] ?? counter.joules;
      if (counter.joules > 0 && joules !== counter.joules) counter.steps++;
      counter.joules = joules;
    }
    const moving = used?.steps ? used : counters.find(({ steps }) => steps >= STEPS_TO_TAKE_OVER);
    if (used && moving && counters.length > 1) {
      // The total goes on from where the still counter left it.
      offset = used.joules - moving.joules;
      counters = [moving];
      return used.joules;
    }
    const joules = values.find(Boolean);
    return joules === undefined ? undefined : joules + offset;
  };
}

/** The share of time out of the idle state, which is at least the share of time busy. */
function timeAwake(idleMillis: () => number | undefined, now: () => number): Sensors['utilization'] {
  let last: { time: number; idle: number } | undefined;
  let utilization: number | undefined;
  // Where the idle state is turned off, the count stands still just as under full load.
  let counts = false;
  return () => {
    const elapsed = now() - (last?.time ?? -Infinity);
    if (elapsed >= AWAKE_WINDOW_MILLIS) {
      const idle = idleMillis();
      const idled = idle !== undefined && last ? idle - last.idle : -1;
      counts ||= idled > 0;
      const known = counts && idled >= 0 && elapsed < STALE_MILLIS;
      utilization = known ? roundTo(clamp(1 - idled / elapsed, 0, 1), 100) : undefined;
      last = idle === undefined ? undefined : { time: now(), idle };
    }
    return utilization === undefined ? undefined : { utilization };
  };
}

function sensorsOf({ card, hwmon, driver }: Place, now: () => number): Sensors {
  const [idleFile, clockFile] =
    driver === 'xe'
      ? ['device/tile0/gt0/gtidle/idle_residency_ms', 'device/tile0/gt0/freq0/act_freq']
      : ['gt/gt0/rc6_residency_ms', 'gt/gt0/rps_act_freq_mhz'];
  const temperature = labelled(hwmon, 'temp', 'pkg', '');
  const limits = hwmon.list(/^power\d+_(max|cap)$/);
  return {
    energyJoules: energyCounter(hwmon),
    utilization: timeAwake(() => card.number(idleFile), now),
    conditions() {
      const megahertz = card.number(clockFile);
      return { temperatureCelsius: hwmon.number(temperature, 1000), smClockHertz: megahertz && megahertz * 1e6 };
    },
    slow: () => ({
      // `max` is the sustained limit, and `cap` the one for bursts.
      powerLimitWatts: [/max/, /cap/]
        .flatMap((kind) => limits.filter((name) => kind.test(name)))
        .map((name) => hwmon.number(name, 1e6))
        .find(Boolean),
    }),
  };
}

export const intel: SysfsDriver = {
  vendor: INTEL,
  isIntegrated: ({ hwmon, address }) => address === '0000:00:02.0' || hwmon.list(/./).length === 0,
  wakeMillis: 0,
  open: (place, _, now) => ({ sensors: sensorsOf(place, now) }),
};
