/** In order of preference. */
export const ENERGY_SOURCES = ['counter', 'instant_power', 'average_power'] as const;
export type EnergySource = (typeof ENERGY_SOURCES)[number];

export const THROTTLE_REASONS = [
  'power_cap',
  'thermal',
  'power_brake',
  'hardware',
  'sync_boost',
  'clock_setting',
] as const;
export type ThrottleReason = (typeof THROTTLE_REASONS)[number];

export interface Device {
  /** NVML's index, as nvidia-smi shows it. A MIG instance has its board's. */
  index: number;
  uuid: string;
  name: string;
}

export interface DeviceInfo extends Device {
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
  /** `nvmlDeviceGetPowerUsage`: a one-second mean on most cards since Ampere. */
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

/** A sensor's value describes the `period` milliseconds that end at `asOf`. */
export interface Timing {
  asOf: number;
  period: number;
  /** The period is a default, since the sensor has not yet shown its own. */
  assumed?: true;
}

export type TimedSensor = EnergySource | 'utilization' | 'gpm';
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
  callMillis?: Partial<Record<keyof Sensors, number>>;
  /** The energy counter started again, as after a driver reload. */
  reset?: true;
}

/** One GPU's sensors. Each gives `undefined` when it has nothing to say. */
export interface Sensors {
  energyJoules(): number | undefined;
  instantWatts(): number | undefined;
  averageWatts(): number | undefined;
  utilization(): Pick<SensorValues, 'utilization' | 'memoryUtilization'> | undefined;
  memory(): Pick<SensorValues, 'memoryUsedBytes' | 'memoryFreeBytes' | 'memoryTotalBytes'> | undefined;
  /** Since the previous call, which must be over 100 ms ago. */
  gpm(): GpmValues | undefined;
  conditions(): Pick<SensorValues, 'temperatureCelsius' | 'smClockHertz' | 'memoryClockHertz' | 'throttleReasons'>;
  /** The calls that are slow, or whose answers seldom change. */
  slow(): SensorValues;
}
