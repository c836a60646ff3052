import { vendorOf } from '../../backends/backend.ts';
import type { ProcessView } from '../../engine/processes.ts';
import { quantile } from '../../model/numbers.ts';
import type { CounterVerdict, Device, DeviceInfo, EnergySource, Reading, Timing } from '../../model/reading.ts';
import { ENERGY_SOURCES, RESTING_MILLIS } from '../../model/reading.ts';
import { SENSOR_NAMES, SENSORS, type SensorName, spacedMillis, VALUES } from '../../model/sensors.ts';

export interface SensorFinding {
  name: string;
  supported: boolean;
  /** How often it updates, if it changed often enough to tell. */
  periodMillis?: number;
  /** The median time of its call into the driver. */
  callMillis?: number;
  /** How much of that is CPU time. */
  cpuMillis?: number;
  /** How far its values trail the work, on average. Assumed until a varying load has shown it. */
  lagMillis?: number;
  lagAssumed?: boolean;
}

export interface GpuFinding extends Device {
  vendor: string;
  driverVersion?: string;
  /** It was asleep, and was not woken. */
  dormant?: boolean;
  /** How many are on it, if the driver says, and why they would have no names. */
  processes?: { count?: number; untrusted?: string };
  sensors: SensorFinding[];
  energySource?: EnergySource;
  /** `ratio` is the counter's energy over the power readings' while it was watched. */
  counter?: { verdict: CounterVerdict; ratio?: number };
  /** A shorter span is only `estimated`. */
  shortestSpanMillis?: number;
  /** The share of a core that an application's poller spends in this card's driver calls. */
  driverCpu?: { claimed: number; resting: number };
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

/** The rings have no value in a reading, and come after the sensors that do. */
const ROWS = [
  ...VALUES.flatMap(({ name, key, sensor }) => (name ? { name, key, sensor } : [])),
  ...SENSOR_NAMES.flatMap((sensor) => {
    const name = SENSORS[sensor].samples?.name;
    return name ? { name, key: undefined, sensor } : [];
  }),
];

function median(
  readings: readonly Reading[],
  field: 'callMillis' | 'cpuMillis',
  sensor: SensorName,
): number | undefined {
  const times = readings.flatMap((reading) => reading[field]?.[sensor] ?? []);
  return times.length > 0 ? quantile(times, 0.5) : undefined;
}

function timingOf(readings: readonly Reading[], sensor: SensorName): Timing | undefined {
  const name = SENSORS[sensor].timed?.as;
  return name && readings.findLast(({ timing }) => timing[name] && !timing[name].assumed)?.timing[name];
}

function lagOf(device: DeviceInfo, sensor: SensorName, timing: Timing | undefined): Partial<SensorFinding> {
  const { timed } = SENSORS[sensor];
  if (!timed) return {};
  // A mean stands for the middle of its window. A late sensor's own figure is for both ends of its interval.
  const window = sensor === 'averageWatts' ? device.averageWindowMillis : 0;
  const learned = timed.blurMillis && timing?.blur !== undefined && timing.blur < timed.blurMillis.assumed;
  return { lagMillis: (timing?.lag ?? timed.lagMillis) + window / 2, lagAssumed: !learned };
}

/** From what each call was seen to cost, and how often it is made at the default interval. */
function driverCpuOf(readings: readonly Reading[], used: readonly SensorName[]): GpuFinding['driverCpu'] {
  if (!readings.some(({ cpuMillis }) => cpuMillis)) return undefined;
  const last = readings.at(-1)?.timing;
  const share = (resting: boolean): number => {
    const unhurried = last?.power_samples && (last.utilization_samples || !last.utilization);
    const pollMillis = !unhurried ? 50 : resting ? RESTING_MILLIS : 100;
    return used.reduce((sum, sensor) => {
      const spec = SENSORS[sensor];
      const cost = median(readings, 'cpuMillis', sensor) ?? 0;
      // With no ring, the counter is read once an update.
      const plain = sensor === 'energyJoules' ? (timingOf(readings, sensor)?.period ?? 0) : spec.everyMillis.least;
      const spaced =
        last?.power_samples || spec.samples ? spacedMillis(spec, cost, resting && pollMillis > 100) : plain;
      return sum + cost / (Math.max(1, Math.ceil((0.95 * spaced) / pollMillis)) * pollMillis);
    }, 0);
  };
  return { claimed: share(false), resting: share(true) };
}

/** What one GPU's readings show of its sensors. */
export function examine(device: DeviceInfo, readings: readonly Reading[], view?: ProcessView): GpuFinding {
  const { index, uuid, name, driverVersion } = device;
  const used = new Set<SensorName>();
  const sensors = ROWS.flatMap(({ name: title, key, sensor }): SensorFinding | [] => {
    const timing = timingOf(readings, sensor);
    const untested = sensor === 'powerSamples' && readings.some(({ ringUntested }) => ringUntested);
    const supported = key ? readings.some((reading) => reading[key] !== undefined) : timing !== undefined || untested;
    // GPM makes this ring needless, so it has not been tried.
    if (sensor === 'memorySamples' && readings.at(-1)?.gpm) return [];
    if (!supported) return { name: title, supported };
    used.add(sensor);
    return {
      name: title,
      supported,
      periodMillis: timing?.period,
      callMillis: median(readings, 'callMillis', sensor),
      cpuMillis: median(readings, 'cpuMillis', sensor),
      ...lagOf(device, sensor, timing),
    };
  });
  const last = readings.at(-1);
  const energySource = ENERGY_SOURCES.find((source) => last?.timing[source]);
  const period = energySource && (last?.timing.power_samples ?? last?.timing[energySource])?.period;
  return {
    index,
    uuid,
    name,
    vendor: vendorOf(device),
    driverVersion,
    dormant: last?.dormant,
    processes: view && {
      count: view.processes && view.processes.length + (view.omitted ?? 0),
      untrusted: view.untrusted,
    },
    sensors,
    energySource,
    counter: last?.counterVerdict && { verdict: last.counterVerdict, ratio: counterRatio(readings) },
    shortestSpanMillis: period && Math.max(Math.round(2 * period), device.shortestSpanMillis ?? 0),
    driverCpu: driverCpuOf(readings, [...used]),
  };
}
