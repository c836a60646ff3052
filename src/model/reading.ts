import type { RingName, SensorName, SensorValues, TimedSensor } from './sensors.ts';

export type { GpmValues, Sensors, SensorValues, ThrottleReason, TimedSensor } from './sensors.ts';
export { THROTTLE_REASONS } from './sensors.ts';

/** From the most exact to the least. */
export const ENERGY_SOURCES = ['counter', 'power_samples', 'instant_power', 'average_power'] as const;
export type EnergySource = (typeof ENERGY_SOURCES)[number];

export interface Device {
  /** Its place among the host's cards, as the vendor's tools show it. A MIG instance has its board's. */
  index: number;
  uuid: string;
  name: string;
}

export interface DeviceInfo extends Device {
  /** Absent from a 0.1.0 poller and its recordings: use `vendorOf`. */
  vendor?: string;
  driverVersion?: string;
  pciBusId?: string;
  peakBytesPerSecond?: number;
  /** How long `averageWatts` is expected to average over; 0 where it is instant. */
  averageWindowMillis: number;
  /** Where the sensors' windows are unknown: a shorter span is only `estimated`. */
  shortestSpanMillis?: number;
  /** It is part of a CPU. */
  integrated?: boolean;
  /** Its numbers in the vendor's compute runtime, where the driver tells them. */
  runtimeIndices?: number[];
  /** On a board that is split into MIG instances. */
  migEnabled?: boolean;
  /** On a MIG instance. */
  mig?: { boardUuid: string; slot: number; gpuInstanceId: number; computeInstanceId?: number };
}

/** A sensor's value describes the `period` milliseconds that end at `asOf`. */
export interface Timing {
  asOf: number;
  period: number;
  /** The period is a default, since the sensor has not yet shown its own. */
  assumed?: true;
  /** For a late sensor: how far `asOf` has been moved back, and by how much that may be wrong. */
  lag?: number;
  blur?: number;
}

/** What is new in one of the driver's rings: each value holds until its end, from the end before it. */
export interface Samples {
  from: number;
  ends: number[];
  /** `null` where the ring has a hole. */
  values: (number | null)[];
  /** What the energy counter says that they must be multiplied by. */
  scale?: number;
}

/**
 * How closely a process needs its GPUs watched, from least to most. Only a card with rings is read any differently.
 * - `resting`: it has no span open.
 * - `claimed`: it has.
 * - `full`: at every poll interval, since it may date a span back or is recording.
 * - `raw`: as `full`, with every step of the energy counter.
 */
export const PACES = ['resting', 'claimed', 'full', 'raw'] as const;
export type Pace = (typeof PACES)[number];

export function closest(paces: readonly (Pace | undefined)[]): Pace {
  return PACES.findLast((pace) => paces.includes(pace)) ?? 'resting';
}

/** Between two polls of a resting card. */
export const RESTING_MILLIS = 1000;

export type CounterVerdict = 'untested' | 'trusted' | 'doubted' | 'dropped';

/** One poll of one GPU. Times are milliseconds on the monotonic clock. */
export interface Reading extends SensorValues {
  uuid: string;
  time: number;
  /** A sensor with a value but no timing is not to be believed just now. */
  timing: Partial<Record<TimedSensor, Timing>>;
  samples?: Partial<Record<RingName, Samples>>;
  /** The next reading may come as much as RESTING_MILLIS later than usual. */
  resting?: true;
  /** The card is asleep, or is being let fall asleep, so no sensor was read. */
  dormant?: true;
  counterVerdict?: CounterVerdict;
  /** The power ring answers, and is not used until the counter has vouched for it. */
  ringUntested?: true;
  /** The sensors have not been watched for long enough to choose among them. */
  warmingUp?: true;
  /** While warming up: how long each call took. */
  callMillis?: Partial<Record<SensorName, number>>;
  /** And how much CPU time. */
  cpuMillis?: Partial<Record<SensorName, number>>;
  /** The energy counter started again, as after a driver reload. */
  reset?: true;
}

/** A reading as release 0.1.0 knows it. Its recorder would write any other field, and then refuse the file. */
export function asReleased({
  samples,
  resting,
  ringUntested,
  dormant,
  countedWatts,
  cpuMillis,
  recoveryAdvice,
  ...reading
}: Reading): Reading {
  return reading;
}
