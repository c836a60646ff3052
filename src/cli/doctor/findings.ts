import { quantile } from '../../model/numbers.ts';
import type { CounterVerdict, Device, DeviceInfo, EnergySource, Reading, TimedSensor } from '../../model/reading.ts';
import { SENSORS, VALUES } from '../../model/sensors.ts';

export interface SensorFinding {
  name: string;
  supported: boolean;
  /** How often it updates, if it changed often enough to tell. */
  periodMillis?: number;
  /** The median time of its call into the driver. */
  callMillis?: number;
}

export interface GpuFinding extends Device {
  driverVersion?: string;
  sensors: SensorFinding[];
  energySource?: EnergySource;
  /** `ratio` is the counter's energy over the power readings' while it was watched. */
  counter?: { verdict: CounterVerdict; ratio?: number };
  /** A shorter span is only `estimated`. */
  shortestSpanMillis?: number;
}

function counterRatio(readings: readonly Reading[]): number | undefined {
  const stepped = (reading: Reading, at: number): boolean => {
    const before = readings[at - 1]?.energyJoules;
    return before !== undefined && reading.energyJoules !== undefined && reading.energyJoules !== before;
  };
  const watched = readings.slice(Math.max(0, readings.findIndex(stepped)), readings.findLastIndex(stepped) + 1);
  let joules = 0;
  for (const [at, { time, instantWatts, averageWatts }] of watched.entries()) {
    joules += ((instantWatts ?? averageWatts ?? 0) * (time - (watched[at - 1]?.time ?? time))) / 1000;
  }
  return joules > 0 ? ((watched.at(-1)?.energyJoules ?? 0) - (watched[0]?.energyJoules ?? 0)) / joules : undefined;
}

/** What one GPU's readings show of its sensors. */
export function examine({ index, uuid, name, driverVersion }: DeviceInfo, readings: readonly Reading[]): GpuFinding {
  const periodOf = (sensor: TimedSensor | undefined): number | undefined =>
    sensor && readings.findLast(({ timing }) => timing[sensor] && !timing[sensor].assumed)?.timing[sensor]?.period;
  const sensors = VALUES.flatMap(({ name: sensor, key, sensor: call }): SensorFinding | [] => {
    if (!sensor) return [];
    const supported = readings.some((reading) => reading[key] !== undefined);
    const times = readings.flatMap(({ callMillis }) => callMillis?.[call] ?? []);
    if (!supported) return { name: sensor, supported };
    return {
      name: sensor,
      supported,
      periodMillis: periodOf(SENSORS[call].timed?.as),
      callMillis: times.length > 0 ? quantile(times, 0.5) : undefined,
    };
  });
  const last = readings.at(-1);
  const energySource = (['counter', 'instant_power', 'average_power'] as const).find((source) => last?.timing[source]);
  const period = energySource && last?.timing[energySource]?.period;
  return {
    index,
    uuid,
    name,
    driverVersion,
    sensors,
    energySource,
    counter: last?.counterVerdict && { verdict: last.counterVerdict, ratio: counterRatio(readings) },
    shortestSpanMillis: period && Math.round(2 * period),
  };
}
