import type { SensorName, SensorValues, TimedSensor } from './sensors.ts';

export type { GpmValues, Sensors, SensorValues, ThrottleReason, TimedSensor } from './sensors.ts';
export { THROTTLE_REASONS } from './sensors.ts';

/** In order of preference. */
export const ENERGY_SOURCES = ['counter', 'instant_power', 'average_power'] as const;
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
}

export type CounterVerdict = 'untested' | 'trusted' | 'doubted' | 'dropped';

/** One poll of one GPU. Times are milliseconds on the monotonic clock. */
export interface Reading extends SensorValues {
  uuid: string;
  time: number;
  /** A sensor with a value but no timing is not to be believed just now. */
  timing: Partial<Record<TimedSensor, Timing>>;
  counterVerdict?: CounterVerdict;
  /** The sensors have not been watched for long enough to choose among them. */
  warmingUp?: true;
  /** While warming up: how long each call took. */
  callMillis?: Partial<Record<SensorName, number>>;
  /** The energy counter started again, as after a driver reload. */
  reset?: true;
}
