import { roundTo } from '../model/numbers.ts';
import { type Problem, problem } from '../model/problems.ts';
import type { Device, EnergySource, Reading, Sensors, SensorValues, Timing } from '../model/reading.ts';
import { wattsOf } from '../model/sensor-choice.ts';
import { SENSOR_NAMES, SENSORS, type SensorName } from '../model/sensors.ts';
import { Cadence, type Range } from './cadence.ts';
import { CounterJudge } from './counter-judge.ts';
import { GpmJudge } from './gpm-judge.ts';

const periodOf = (sensor: SensorName): number => SENSORS[sensor].timed?.periodMillis ?? 0;
/** A sensor that fails or gives nonsense for less than this keeps its last value. */
const GLITCH_MILLIS = 600;
const WARM_UP_MILLIS: Range = { low: 300, high: 1200 };
/** Stands in for the power limit on a card that reports none. */
const HIGHEST_LIMIT_WATTS = 1500;

/** A lagging sensor: its latest good value and when it updates. */
class Watched {
  readonly cadence = new Cadence();
  #value: number | undefined;
  #seenAt = -Infinity;

  observe(value: number | undefined, before: number, after: number): boolean {
    if (value === undefined) {
      if (after - this.#seenAt > GLITCH_MILLIS) this.#value = undefined;
      return false;
    }
    this.#value = value;
    this.#seenAt = after;
    return this.cadence.observe(value, before, after);
  }

  get value(): number | undefined {
    return this.#value;
  }
}

/** Reads one GPU: chooses which sensors a poll asks, rejects what cannot be true, and dates the rest. */
export class SensorReader {
  readonly warnings: Problem[] = [];
  readonly #device: Device;
  readonly #untimed: Sensors;
  /** Times each call until the warm-up is over, for `otel-gpu doctor`. */
  #sensors: Sensors;
  #callMillis: Reading['callMillis'] = {};
  readonly #now: () => number;
  readonly #counter = new Watched();
  readonly #instant = new Watched();
  readonly #average = new Watched();
  readonly #busy = new Watched();
  readonly #gpmJudge = new GpmJudge();
  #counterJudge: CounterJudge | undefined;
  #startedAt: number | undefined;
  /** The sensors that describe the present, and what each said last. */
  readonly #plain = SENSOR_NAMES.filter((name) => !SENSORS[name].timed).map((name) => ({
    name,
    at: -Infinity,
    values: undefined as unknown,
  }));
  #utilization: SensorValues | undefined;
  #gpm: { at: number; values?: SensorValues['gpm']; timing?: Timing } = { at: -Infinity };

  constructor(device: Device, sensors: Sensors, now: () => number) {
    this.#device = device;
    this.#untimed = sensors;
    this.#sensors = new Proxy(sensors, {
      get: (_, name: SensorName) => () => {
        const before = now();
        const value = sensors[name]?.();
        this.#callMillis = { ...this.#callMillis, [name]: roundTo(now() - before, 1000) };
        return value;
      },
    });
    this.#now = now;
  }

  get startedAt(): number | undefined {
    return this.#startedAt;
  }

  /** A time within `allowed` at which a poll would teach most about the phase of the energy source. */
  bestPollWithin(allowed: Range): number | undefined {
    const counter = this.#counterJudge?.verdict === 'dropped' ? undefined : this.#counter;
    const source = [counter, this.#instant, this.#average].find((watched) => watched?.value !== undefined);
    return source?.cadence.bestReadWithin(allowed);
  }

  /** Energy sources other than `sources` are left unread. */
  sample(sources: readonly EnergySource[]): Reading {
    const start = this.#now();
    this.#startedAt ??= start;
    const reading: Reading = { uuid: this.#device.uuid, time: start, timing: {} };
    for (const sensor of this.#plain) {
      if (start - sensor.at >= SENSORS[sensor.name].everyMillis) {
        sensor.at = start;
        sensor.values = this.#sensors[sensor.name]?.();
      }
      Object.assign(reading, sensor.values);
    }
    const limit = reading.powerLimitWatts ?? HIGHEST_LIMIT_WATTS;

    // The counter goes early, because the poll may have been aimed at its update.
    const step = sources.includes('counter') && this.#readCounter();
    if (sources.includes('instant_power')) {
      reading.instantWatts = this.#readPower(this.#instant, 'instantWatts', limit);
    }
    if (sources.includes('average_power')) {
      reading.averageWatts = this.#readPower(this.#average, 'averageWatts', limit);
    }
    this.#readUtilization();
    Object.assign(reading, this.#utilization);
    this.#readGpm(reading);
    reading.time = roundTo(this.#now(), 100);

    if (sources.includes('counter')) this.#judgeCounter(reading, step, limit);
    this.#date(reading);
    const age = reading.time - this.#startedAt;
    if (age < (reading.counterVerdict === 'untested' ? WARM_UP_MILLIS.high : WARM_UP_MILLIS.low)) {
      reading.warmingUp = true;
      reading.callMillis = this.#callMillis;
    } else {
      this.#sensors = this.#untimed;
    }
    return reading;
  }

  #readCounter(): boolean {
    const before = this.#now();
    if (this.#counterJudge?.verdict === 'dropped' || !this.#counter.cadence.mayHaveUpdated(before)) return false;
    return this.#counter.observe(this.#sensors.energyJoules?.(), before, this.#now());
  }

  #readPower(watched: Watched, name: 'instantWatts' | 'averageWatts', limit: number): number | undefined {
    const before = this.#now();
    const watts = this.#sensors[name]?.();
    const [low, high] = SENSORS[name].values[name]?.range?.(limit) ?? [0, Infinity];
    watched.observe(watts !== undefined && watts >= low && watts <= high ? watts : undefined, before, this.#now());
    return watched.value;
  }

  #readUtilization(): void {
    const before = this.#now();
    const values = this.#sensors.utilization?.();
    const both = values && (values.utilization ?? 0) * 1000 + (values.memoryUtilization ?? 0);
    this.#busy.observe(both, before, this.#now());
    this.#utilization = this.#busy.value === undefined ? undefined : (values ?? this.#utilization);
  }

  #readGpm(reading: Reading): void {
    if (this.#gpmJudge.dropped) return;
    if (this.#now() - this.#gpm.at >= SENSORS.gpm.everyMillis) {
      const values = this.#sensors.gpm?.();
      const at = this.#now();
      const believed = values && this.#gpm.at > -Infinity && this.#gpmJudge.believes(at, values, reading.utilization);
      const timing = { asOf: roundTo(at, 100), period: roundTo(at - this.#gpm.at, 100) };
      this.#gpm = believed ? { at, values, timing } : { at };
      if (this.#gpmJudge.dropped) {
        this.warnings.push(problem('gpm_dropped', `GPM reads 0 on GPU ${this.#device.index} while it is busy`));
      }
    }
    reading.gpm = this.#gpm.values;
    reading.timing.gpm = this.#gpm.timing;
  }

  #judgeCounter(reading: Reading, stepped: boolean, limit: number): void {
    const { value, cadence } = this.#counter;
    if (value === undefined) return;
    this.#counterJudge ??= new CounterJudge(reading.time);
    const judge = this.#counterJudge;
    if (judge.verdict !== 'dropped') {
      judge.observePower(reading.time, wattsOf(reading), reading.utilization);
      const finding = stepped && cadence.change ? judge.observeStep(value, cadence.change, limit) : 'plausible';
      if (finding === 'reset') reading.reset = true;
      if (finding === 'plausible' && (judge.verdict === 'trusted' || judge.verdict === 'untested')) {
        reading.timing.counter = cadence.timingOfChange(periodOf('energyJoules'));
      }
      reading.energyJoules = value;
      if (judge.finding) {
        const what = `The energy counter of GPU ${this.#device.index} is not used, because ${judge.finding}`;
        this.warnings.push(problem('counter_dropped', what));
      }
    }
    reading.counterVerdict = judge.verdict;
  }

  /** A sensor that has not shown its period is taken to be no faster than those that have. */
  #date(reading: Reading): void {
    const known = this.#instant.cadence.period ?? this.#average.cadence.period ?? this.#counter.cadence.period;
    const period = known ?? periodOf('instantWatts');
    if (reading.instantWatts !== undefined) reading.timing.instant_power = this.#instant.cadence.timing(period);
    if (reading.averageWatts !== undefined) reading.timing.average_power = this.#average.cadence.timing(period);
    if (this.#utilization) {
      reading.timing.utilization = this.#busy.cadence.timing(Math.max(period, periodOf('utilization')));
    }
  }
}

/** Polls come three times as fast at first, so that the first request already meets known phases. */
const BRISK_START_MILLIS = 600;
const BRISK_INTERVAL_MILLIS = 17;

/** When to poll next. A fixed interval would lock onto a sensor's period and never learn its phase. */
export function nextPollTime(
  readers: readonly SensorReader[],
  lastPoll: number,
  intervalMillis: number,
  random: () => number,
): number {
  const starting = readers.some((reader) => lastPoll - (reader.startedAt ?? lastPoll) < BRISK_START_MILLIS);
  const interval = starting ? Math.min(intervalMillis, BRISK_INTERVAL_MILLIS) : intervalMillis;
  const allowed = { low: lastPoll + 0.6 * interval, high: lastPoll + 1.4 * interval };
  const first = Math.floor(random() * readers.length);
  for (let offset = 0; offset < readers.length; offset++) {
    const aimed = readers[(first + offset) % readers.length]?.bestPollWithin(allowed);
    if (aimed !== undefined) return aimed;
  }
  return allowed.low + random() * (allowed.high - allowed.low);
}
