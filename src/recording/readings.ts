// How a reading is written in recording.jsonl.
import type { GpmValues, Reading, Samples, Timing } from '../model/reading.ts';
import { RINGS, TIMED_SENSORS } from '../model/sensors.ts';

/** [age of the time it describes, period, 1 if that is assumed], in microseconds: whole numbers parse far faster. */
type PackedTiming = [age: number, period: number, assumed?: 0 | 1, lagMillis?: number, blurMillis?: number] | null;
/** [age of the first sample's start, scale, then each sample's length and value], with times in tenths of a millisecond. */
type PackedSamples = (number | null)[] | null;
type Others = Record<string, unknown>;

/** A reading is an array, and repeats no slow value: ten hours of eight GPUs are three million of them. */
export type PackedReading = [
  gpu: number,
  time: number,
  energyJoules: number | null,
  instantWatts: number | null,
  averageWatts: number | null,
  timing: PackedTiming[],
  changes?: Others,
  /** Since version 2, in the order of RINGS. */
  samples?: PackedSamples[],
];

/** These change at nearly every reading, so their names would be much of the file. */
type PackedGpm = [number, ...(number | null)[]];

function packGpm(gpm: GpmValues | undefined): PackedGpm | undefined {
  if (!gpm) return undefined;
  const { dramUtilization, smOccupancy, tensorUtilization, transmitBytesPerSecond, receiveBytesPerSecond } = gpm;
  const rest = [dramUtilization, smOccupancy, tensorUtilization, transmitBytesPerSecond, receiveBytesPerSecond];
  return [gpm.smUtilization, ...rest.map((value) => value ?? null)];
}

function unpackGpm(packed: PackedGpm): GpmValues {
  return {
    smUtilization: packed[0],
    dramUtilization: packed[1] ?? undefined,
    smOccupancy: packed[2] ?? undefined,
    tensorUtilization: packed[3] ?? undefined,
    transmitBytesPerSecond: packed[4] ?? undefined,
    receiveBytesPerSecond: packed[5] ?? undefined,
  };
}

/** Packs one GPU's readings, in order. */
export class ReadingPacker {
  readonly #gpu: number;
  readonly #written = new Map<string, unknown>();

  constructor(gpu: number) {
    this.#gpu = gpu;
  }

  line({
    uuid: _,
    callMillis,
    cpuMillis,
    ringUntested,
    samples,
    time,
    timing,
    energyJoules,
    instantWatts,
    averageWatts,
    ...others
  }: Reading): string {
    const changes: Others = {};
    for (const key in others) if (!this.#written.has(key)) this.#written.set(key, null);
    for (const [key, before] of this.#written) {
      const value = (key === 'gpm' ? packGpm(others.gpm) : (others as Others)[key]) ?? null;
      const compared = value && typeof value === 'object' ? JSON.stringify(value) : value;
      if (compared === before) continue;
      changes[key] = value;
      this.#written.set(key, compared);
    }
    const timings = TIMED_SENSORS.map((sensor): PackedTiming => {
      const one = timing[sensor];
      if (!one) return null;
      const [age, period] = [Math.round((time - one.asOf) * 1000), Math.round(one.period * 1000)];
      if (one.lag !== undefined) return [age, period, 0, one.lag, one.blur ?? 0];
      return one.assumed ? [age, period, 1] : [age, period];
    });
    while (timings.at(-1) === null) timings.pop();
    const packed: PackedReading = [
      this.#gpu,
      time,
      energyJoules ?? null,
      instantWatts ?? null,
      averageWatts ?? null,
      timings,
    ];
    if (samples || Object.keys(changes).length > 0) packed.push(changes);
    if (samples) packed.push(RINGS.map((ring) => packSamples(time, samples[ring])));
    return `${JSON.stringify(packed)}\n`;
  }
}

function unpackTiming(time: number, packed: PackedTiming | undefined): Timing | undefined {
  if (!packed) return undefined;
  const asOf = Math.round(time * 1000 - packed[0]) / 1000;
  return { asOf, period: packed[1] / 1000, assumed: packed[2] ? true : undefined, lag: packed[3], blur: packed[4] };
}

function packSamples(time: number, samples: Samples | undefined): PackedSamples {
  if (!samples) return null;
  const { from, ends, values, scale = null } = samples;
  const tenths = (millis: number): number => Math.round(millis * 10);
  const each = ends.flatMap((end, at) => [tenths(end) - tenths(ends[at - 1] ?? from), values[at] ?? null]);
  return [tenths(time) - tenths(from), scale, ...each];
}

function unpackSamples(time: number, packed: PackedSamples | undefined): Samples | undefined {
  if (!packed) return undefined;
  let tenths = Math.round(time * 10) - (packed[0] ?? 0);
  const samples: Samples = { from: tenths / 10, ends: [], values: [], scale: packed[1] ?? undefined };
  for (let at = 2; at < packed.length; at += 2) {
    tenths += packed[at] ?? 0;
    samples.ends.push(tenths / 10);
    samples.values.push(packed[at + 1] ?? null);
  }
  return samples;
}

/** Unpacks one GPU's readings, in order. */
export class ReadingUnpacker {
  readonly #uuid: string;
  readonly #slow: Partial<Reading> = {};
  /** The values that the literal below does not name, so that a new sensor needs no line here. */
  readonly #unnamed = new Set<string>();

  constructor(uuid: string) {
    this.#uuid = uuid;
  }

  next(packed: PackedReading): Reading {
    const slow = this.#slow;
    const time = packed[1];
    const timings = packed[5];
    const changes = packed[6];
    const samples = packed[7];
    for (const key in changes) (slow as Others)[key] = changes[key] ?? undefined;
    if (changes?.gpm) slow.gpm = unpackGpm(changes.gpm as PackedGpm);
    // One literal gives every reading the same shape, and is many times faster than a spread.
    const reading: Reading = {
      uuid: this.#uuid,
      time,
      energyJoules: packed[2] ?? undefined,
      instantWatts: packed[3] ?? undefined,
      averageWatts: packed[4] ?? undefined,
      timing: {
        counter: unpackTiming(time, timings[0]),
        instant_power: unpackTiming(time, timings[1]),
        average_power: unpackTiming(time, timings[2]),
        utilization: unpackTiming(time, timings[3]),
        gpm: unpackTiming(time, timings[4]),
      },
      samples: samples && Object.fromEntries(RINGS.map((ring, at) => [ring, unpackSamples(time, samples[at])])),
      powerLimitWatts: slow.powerLimitWatts,
      utilization: slow.utilization,
      memoryUtilization: slow.memoryUtilization,
      encoderUtilization: slow.encoderUtilization,
      decoderUtilization: slow.decoderUtilization,
      memoryUsedBytes: slow.memoryUsedBytes,
      memoryFreeBytes: slow.memoryFreeBytes,
      memoryTotalBytes: slow.memoryTotalBytes,
      temperatureCelsius: slow.temperatureCelsius,
      smClockHertz: slow.smClockHertz,
      memoryClockHertz: slow.memoryClockHertz,
      throttleReasons: slow.throttleReasons,
      fanSpeedRatio: slow.fanSpeedRatio,
      correctedErrors: slow.correctedErrors,
      uncorrectedErrors: slow.uncorrectedErrors,
      gpm: slow.gpm,
      counterVerdict: slow.counterVerdict,
      warmingUp: slow.warmingUp,
      reset: slow.reset,
    };
    for (let at = 5, sensor = TIMED_SENSORS[at]; sensor && at < timings.length; sensor = TIMED_SENSORS[++at]) {
      reading.timing[sensor] = unpackTiming(time, timings[at]);
    }
    for (const key in changes) if (!(key in reading)) this.#unnamed.add(key);
    for (const key of this.#unnamed) Reflect.set(reading, key, (slow as Others)[key]);
    return reading;
  }
}

const isValue = (value: unknown): boolean => value === null || typeof value === 'number';
const isTiming = (value: unknown): boolean =>
  value === null || (Array.isArray(value) && typeof value[0] === 'number' && typeof value[1] === 'number');

const isSamples = (value: unknown): boolean => value === null || (Array.isArray(value) && value.every(isValue));

const NOT_NUMBERS = new Map([
  ['gpm', 'object'],
  ['throttleReasons', 'object'],
  ['counterVerdict', 'string'],
  ['warmingUp', 'boolean'],
  ['reset', 'boolean'],
  ['resting', 'boolean'],
  ['dormant', 'boolean'],
]);

/** Written out, since it runs millions of times. */
export function isPackedReading(value: unknown): value is PackedReading {
  if (!Array.isArray(value) || typeof value[0] !== 'number' || typeof value[1] !== 'number') return false;
  const changes = value[6];
  if (changes?.gpm && !(Array.isArray(changes.gpm) && typeof changes.gpm[0] === 'number' && changes.gpm.every(isValue)))
    return false;
  if (value[7] !== undefined && !(Array.isArray(value[7]) && value[7].every(isSamples))) return false;
  for (const key in changes) {
    if (changes[key] !== null && typeof changes[key] !== (NOT_NUMBERS.get(key) ?? 'number')) return false;
  }
  return (
    isValue(value[2]) && isValue(value[3]) && isValue(value[4]) && Array.isArray(value[5]) && value[5].every(isTiming)
  );
}
