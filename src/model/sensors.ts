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
  gpm?: GpmValues;
}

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
}

export type SensorName = keyof Sensors;
/** The names under which readings date their values. */
export type TimedSensor = 'counter' | 'instant_power' | 'average_power' | 'utilization' | 'gpm';

export interface ValueSpec {
  /** For people. `doctor` has a row for each value with a name. */
  name?: string;
  /** What can be true, given the card's power limit. */
  range?(limitWatts: number): readonly [low: number, high: number];
}

export interface SensorSpec {
  values: { [Value in keyof SensorValues]?: ValueSpec };
  /** What one read takes of a core on the dearest card known. */
  costMillis: number;
  /** It is read no more often than this. */
  everyMillis: number;
  /** For a sensor that describes the past. What the card shows of itself replaces these figures. */
  timed?: {
    as: TimedSensor;
    /** Between two updates. */
    periodMillis: number;
    /** What one value averages, where that is not its period. */
    windowMillis?: number;
    /** From the end of that window until the value can be read. */
    lagMillis: number;
  };
}

/** Boards do overshoot their limit for an instant, but not twofold. */
const watts = (limitWatts: number) => [Number.MIN_VALUE, 2 * limitWatts] as const;

export const SENSORS: Record<SensorName, SensorSpec> = {
  energyJoules: {
    values: { energyJoules: { name: 'energy counter' } },
    costMillis: 3.6,
    everyMillis: 0,
    timed: { as: 'counter', periodMillis: 100, lagMillis: 0 },
  },
  instantWatts: {
    values: { instantWatts: { name: 'instant power', range: watts } },
    costMillis: 0,
    everyMillis: 0,
    timed: { as: 'instant_power', periodMillis: 100, lagMillis: 0 },
  },
  averageWatts: {
    values: { averageWatts: { name: 'average power', range: watts } },
    costMillis: 0,
    everyMillis: 0,
    timed: { as: 'average_power', periodMillis: 100, windowMillis: 1000, lagMillis: 0 },
  },
  utilization: {
    values: { utilization: { name: 'utilisation' }, memoryUtilization: { name: 'memory utilisation' } },
    costMillis: 0,
    everyMillis: 0,
    timed: { as: 'utilization', periodMillis: 200, lagMillis: 0 },
  },
  gpm: {
    values: { gpm: { name: 'SM and DRAM activity (GPM)' } },
    costMillis: 2.2,
    everyMillis: 105,
    timed: { as: 'gpm', periodMillis: 105, lagMillis: 0 },
  },
  memory: {
    values: { memoryUsedBytes: {}, memoryFreeBytes: {}, memoryTotalBytes: { name: 'memory' } },
    costMillis: 0,
    everyMillis: 0,
  },
  conditions: {
    values: {
      temperatureCelsius: { name: 'temperature' },
      smClockHertz: { name: 'clocks' },
      memoryClockHertz: {},
      throttleReasons: { name: 'throttle reasons' },
    },
    costMillis: 0,
    everyMillis: 150,
  },
  slow: {
    values: {
      powerLimitWatts: { name: 'power limit' },
      fanSpeedRatio: { name: 'fan' },
      correctedErrors: { name: 'ECC errors' },
      uncorrectedErrors: {},
      encoderUtilization: {},
      decoderUtilization: {},
    },
    costMillis: 8,
    everyMillis: 2000,
  },
};

export const SENSOR_NAMES = Object.keys(SENSORS) as SensorName[];

/** Every value of a reading, with the sensor that gives it. */
export const VALUES = SENSOR_NAMES.flatMap((sensor) =>
  Object.entries(SENSORS[sensor].values).map(([key, spec]) => ({ key: key as keyof SensorValues, sensor, ...spec })),
);

/** Recordings store timings in this order, so a new timed sensor goes after the others. */
export const TIMED_SENSORS = SENSOR_NAMES.flatMap((sensor) => SENSORS[sensor].timed?.as ?? []);
