// Every sensor is described here and nowhere else. A new one needs its values, its getter's type and its row below,
// and that getter in each backend that has it. The reader, `doctor` and recordings then follow.

export const THROTTLE_REASONS = [
  'power_cap',
  'thermal',
  'power_brake',
  'hardware',
  'sync_boost',
  'clock_setting',
] as const;
export type ThrottleReason = (typeof THROTTLE_REASONS)[number];

/** What GPU performance monitoring (Hopper and later) saw between two samples. Ratios run from 0 to 1. */
export interface GpmValues {
  smUtilization: number;
  dramUtilization?: number;
  smOccupancy?: number;
  tensorUtilization?: number;
  transmitBytesPerSecond?: number;
  receiveBytesPerSecond?: number;
}

/** What a GPU's sensors said. One that it lacks is absent. Ratios run from 0 to 1. */
export interface SensorValues {
  /** Since the driver loaded. */
  energyJoules?: number;
  instantWatts?: number;
  /** A one-second mean on most recent cards. */
  averageWatts?: number;
  /** On a card with no power sensor: what its energy counter has lately come to. */
  countedWatts?: number;
  powerLimitWatts?: number;
  /** Share of time that any kernel ran. */
  utilization?: number;
  /** Share of time that memory was being read or written. */
  memoryUtilization?: number;
  encoderUtilization?: number;
  decoderUtilization?: number;
  memoryUsedBytes?: number;
  memoryFreeBytes?: number;
  memoryTotalBytes?: number;
  temperatureCelsius?: number;
  smClockHertz?: number;
  memoryClockHertz?: number;
  throttleReasons?: ThrottleReason[];
  fanSpeedRatio?: number;
  correctedErrors?: number;
  uncorrectedErrors?: number;
  /** 1 while the driver advises resetting the GPU, 2 while it advises a reboot, else 0. */
  recoveryAdvice?: number;
  gpm?: GpmValues;
}

/** All that a driver's ring holds, in any order. Times are milliseconds on the monotonic clock. */
export type RingSamples = { time: number; value: number }[];

/** One GPU's getters. Each gives `undefined` when it has nothing to say, and a backend leaves out those it lacks. */
export interface Sensors {
  energyJoules?(): number | undefined;
  instantWatts?(): number | undefined;
  averageWatts?(): number | undefined;
  utilization?(): Pick<SensorValues, 'utilization' | 'memoryUtilization'> | undefined;
  /** Since the previous call, which must be over 100 ms ago. */
  gpm?(): GpmValues | undefined;
  memory?(): Pick<SensorValues, 'memoryUsedBytes' | 'memoryFreeBytes' | 'memoryTotalBytes'> | undefined;
  conditions?(): Pick<SensorValues, 'temperatureCelsius' | 'smClockHertz' | 'memoryClockHertz' | 'throttleReasons'>;
  /** The calls that are slow, or whose answers seldom change. */
  slow?(): SensorValues;
  health?(): Pick<SensorValues, 'recoveryAdvice'>;
  powerSamples?(): RingSamples | undefined;
  utilizationSamples?(): RingSamples | undefined;
  memorySamples?(): RingSamples | undefined;
}

export type SensorName = keyof Sensors;
export const RINGS = ['power_samples', 'utilization_samples', 'memory_samples'] as const;
export type RingName = (typeof RINGS)[number];
/** The names under which readings date their values. */
export type TimedSensor = 'counter' | 'instant_power' | 'average_power' | 'utilization' | 'gpm' | RingName;

export interface ValueSpec {
  /** For people. `doctor` has a row for each value with a name. */
  name?: string;
  /** What can be true, given the card's power limit. */
  range?(limitWatts: number): readonly [low: number, high: number];
}

export interface SensorSpec {
  values: { [Value in keyof SensorValues]?: ValueSpec };
  /** For a ring, whose samples travel apart from a reading's values. */
  samples?: ValueSpec;
  /** It must move when the card's other sensors do. */
  follows?: 'power' | 'activity';
  /** What one read takes of a core on an H200. */
  costMillis: number;
  /**
   * Between two reads: never under `least`. Where the rings allow it, a read at the cost above is made every `claimed`
   * while spans are open and every `resting` while none is, and a cheaper one more often in proportion.
   */
  everyMillis: { least: number; claimed?: number; resting?: number };
  /** For a sensor that describes the past. What the card shows of itself replaces these figures. */
  timed?: {
    as: TimedSensor;
    /** Between two updates. */
    periodMillis: number;
    /** What one value averages, where that is not its period; 0 for a value of one moment. */
    windowMillis?: number;
    /** From the end of that window to the value's own time. */
    lagMillis: number;
    /** How far the lag may be out: on a card that has not shown its own, and on one that has. */
    blurMillis?: { assumed: number; learned: number };
  };
}

/** Boards do overshoot their limit for an instant, but not twofold. */
const watts = (limitWatts: number) => [Number.MIN_VALUE, 2 * limitWatts] as const;
const between = (low: number, high: number) => () => [low, high] as const;
const ratio = between(0, 1);
const bytes = between(0, 2 ** 44);
const hertz = between(0, 5e10);
/** All bits set is a driver's way of not knowing. */
const count = between(0, 2 ** 32 - 2);
const EVERY_POLL = { least: 0 };

const activityRing = (name: string, as: RingName): SensorSpec => ({
  values: {},
  samples: { name, range: ratio },
  costMillis: 2.7,
  everyMillis: { least: 190, claimed: 400, resting: 3000 },
  timed: { as, periodMillis: 200, lagMillis: 0, blurMillis: { assumed: 40, learned: 25 } },
});

export const SENSORS: Record<SensorName, SensorSpec> = {
  energyJoules: {
    values: { energyJoules: { name: 'energy counter', range: between(0, 1e15) } },
    costMillis: 3.6,
    everyMillis: { least: 0, claimed: 3000, resting: 10_000 },
    timed: { as: 'counter', periodMillis: 100, lagMillis: 0 },
  },
  instantWatts: {
    values: { instantWatts: { name: 'instant power', range: watts } },
    follows: 'power',
    costMillis: 0,
    everyMillis: EVERY_POLL,
    timed: { as: 'instant_power', periodMillis: 100, lagMillis: 0 },
  },
  averageWatts: {
    values: { averageWatts: { name: 'average power', range: watts } },
    follows: 'power',
    costMillis: 0,
    everyMillis: EVERY_POLL,
    timed: { as: 'average_power', periodMillis: 100, windowMillis: 1000, lagMillis: 0 },
  },
  utilization: {
    values: {
      utilization: { name: 'utilisation', range: ratio },
      memoryUtilization: { name: 'memory utilisation', range: ratio },
    },
    follows: 'activity',
    costMillis: 0,
    everyMillis: EVERY_POLL,
    timed: { as: 'utilization', periodMillis: 200, lagMillis: 0 },
  },
  gpm: {
    values: { gpm: { name: 'SM and DRAM activity (GPM)' } },
    follows: 'activity',
    costMillis: 2.2,
    // The driver refuses samples that are 100 ms apart or less.
    everyMillis: { least: 101, claimed: 200, resting: 3000 },
    timed: { as: 'gpm', periodMillis: 101, lagMillis: 100, blurMillis: { assumed: 120, learned: 60 } },
  },
  powerSamples: {
    values: {},
    samples: { name: 'power samples', range: watts },
    follows: 'power',
    costMillis: 0.65,
    everyMillis: { least: 90, claimed: 200, resting: 900 },
    timed: { as: 'power_samples', periodMillis: 20, windowMillis: 0, lagMillis: 15 },
  },
  utilizationSamples: { ...activityRing('utilisation samples', 'utilization_samples'), follows: 'activity' },
  memorySamples: activityRing('memory utilisation samples', 'memory_samples'),
  memory: {
    values: {
      memoryUsedBytes: { range: bytes },
      memoryFreeBytes: { range: bytes },
      memoryTotalBytes: { name: 'memory', range: bytes },
    },
    costMillis: 0,
    everyMillis: EVERY_POLL,
  },
  conditions: {
    values: {
      temperatureCelsius: { name: 'temperature', range: between(-60, 150) },
      smClockHertz: { name: 'clocks', range: hertz },
      memoryClockHertz: { range: hertz },
      throttleReasons: { name: 'throttle reasons' },
    },
    costMillis: 0,
    everyMillis: { least: 150 },
  },
  slow: {
    values: {
      powerLimitWatts: { name: 'power limit', range: between(1, 10_000) },
      fanSpeedRatio: { name: 'fan', range: between(0, 2) },
      correctedErrors: { name: 'ECC errors', range: count },
      uncorrectedErrors: { range: count },
      encoderUtilization: { range: ratio },
      decoderUtilization: { range: ratio },
    },
    costMillis: 8,
    everyMillis: { least: 2000, claimed: 20_000, resting: 30_000 },
  },
  health: {
    values: { recoveryAdvice: { name: 'recovery advice', range: between(0, 2) } },
    // Not measured: taken to be as dear as the counter.
    costMillis: 3.6,
    everyMillis: { least: 2000, claimed: 20_000, resting: 30_000 },
  },
};

/** How long a sensor waits between reads that take `costMillis`, on a card whose rings allow it to. */
export function spacedMillis(
  { everyMillis, costMillis: known }: SensorSpec,
  costMillis: number,
  resting: boolean,
): number {
  const { least, claimed = least, resting: atRest = claimed } = everyMillis;
  return Math.max(least, (resting ? atRest : claimed) * (costMillis < known ? costMillis / known : 1));
}

export const SENSOR_NAMES = Object.keys(SENSORS) as SensorName[];

/** Every value of a reading, with the sensor that gives it. */
export const VALUES = SENSOR_NAMES.flatMap((sensor) =>
  Object.entries(SENSORS[sensor].values).map(([key, spec]) => ({ key: key as keyof SensorValues, sensor, ...spec })),
);

/** Recordings store timings in this order, so a new timed sensor goes after the others. */
export const TIMED_SENSORS = SENSOR_NAMES.flatMap((sensor) => SENSORS[sensor].timed?.as ?? []);
