import { roundTo } from '../model/numbers.ts';
import { type Problem, problem } from '../model/problems.ts';
import {
  type DeviceInfo,
  ENERGY_SOURCES,
  type EnergySource,
  type Pace,
  RESTING_MILLIS,
  type Reading,
} from '../model/reading.ts';
import { SENSOR_NAMES, SENSORS, type Sensors } from '../model/sensors.ts';
import { ActivityReader } from './activity-reader.ts';
import type { Range } from './cadence.ts';
import { EnergyReader } from './energy-reader.ts';
import { type Context, Sensor, type Spacing } from './sensor.ts';

const WARM_UP_MILLIS: Range = { low: 300, high: 1200 };
/** Stands in for the power limit on a card that reports none. */
const HIGHEST_LIMIT_WATTS = 1500;
const NO_ENERGY_MILLIS = 1500;
/** Polls come three times as fast at first, so that the first request already meets known phases. */
const BRISK_START_MILLIS = 600;
const BRISK_INTERVAL_MILLIS = 17;
/** Even polls come a little over the interval apart: GPM needs over 100 ms, and errs least near a multiple of it. */
const EVEN_STRETCH = 1.02;

/** Reads one GPU: chooses which sensors a poll asks, rejects what cannot be true, and dates the rest. */
export class SensorReader {
  /** What was wrong at the latest poll. */
  warnings: Problem[] = [];
  readonly #device: DeviceInfo;
  readonly #context: Context;
  readonly #energy: EnergyReader;
  readonly #activity: ActivityReader;
  /** The sensors that describe the present, and what each said last. */
  readonly #plain: { sensor: Sensor; values?: unknown }[];
  readonly #all: Sensor[];
  #startedAt: number | undefined;
  #polledAt = -Infinity;
  #energyAt = -Infinity;
  #overLimit = false;
  #announced = false;
  #pace: Pace = 'raw';

  /** @param cpuMillis the process's CPU time, by which calls are measured for `otel-gpu doctor`. */
  constructor(device: DeviceInfo, sensors: Sensors, now: () => number, cpuMillis?: () => number) {
    this.#device = device;
    const context = { index: device.index, sensors, now, cpuMillis, limitWatts: HIGHEST_LIMIT_WATTS };
    this.#context = context;
    this.#energy = new EnergyReader(context);
    this.#activity = new ActivityReader(context);
    this.#plain = SENSOR_NAMES.flatMap((name) => (SENSORS[name].timed ? [] : { sensor: new Sensor(name, context) }));
    this.#all = [...this.#energy.sensors, ...this.#activity.sensors, ...this.#plain.map(({ sensor }) => sensor)];
  }

  /** Takes effect on `intervalMillis` and `isDue` at once, and on reads from the next poll. */
  set pace(pace: Pace) {
    this.#pace = pace;
  }

  /** Whether polls must be dithered: at an even interval they would lock onto a sensor's period. */
  get needsPhase(): boolean {
    return this.#energy.needsPhase || this.#activity.needsPolls;
  }

  /** How long it may go between polls, given the interval that was asked for. */
  intervalMillis(asked: number): number {
    if (this.#startedAt === undefined) return asked;
    if (this.#polledAt - this.#startedAt < BRISK_START_MILLIS) return Math.min(asked, BRISK_INTERVAL_MILLIS);
    if (this.needsPhase) return asked;
    if (this.#rests && this.#announced)
      return Math.max(asked, Math.min(RESTING_MILLIS, this.#energy.ring.depthMillis / 2));
    return asked * EVEN_STRETCH * (this.#pace === 'resting' || this.#pace === 'claimed' ? 2 : 1);
  }

  /** Polls are shared among the cards, and one that needs fewer sits some out. */
  isDue(time: number, asked: number): boolean {
    // A rest must be announced by the reading before it.
    if (this.#rests && !this.#announced) return true;
    return this.needsPhase || time - this.#polledAt >= 0.75 * this.intervalMillis(asked);
  }

  /** A time within `allowed` at which a poll would teach most about the phase of the energy source. */
  bestPollWithin(allowed: Range): number | undefined {
    return this.#energy.needsPhase ? this.#energy.bestPollWithin(allowed) : undefined;
  }

  /** Energy sources other than `sources` are left unread. */
  sample(sources: readonly EnergySource[]): Reading {
    const context = this.#context;
    const start = context.now();
    this.#startedAt ??= start;
    this.#polledAt = start;
    const reading: Reading = { uuid: this.#device.uuid, time: start, timing: {} };
    const raw = this.#pace === 'raw';
    const spacing: Spacing = raw || this.#energy.ringSince === undefined ? 'none' : this.#rests ? 'resting' : 'claimed';

    this.#readPlain(reading, sources, spacing);
    this.#energy.read(reading, sources, spacing, raw, this.#activity.busy);
    this.#activity.read(reading, spacing, this.#energy);
    reading.time = roundTo(context.now(), 100);
    this.#overLimit = (this.#energy.watts ?? 0) > 1.1 * context.limitWatts;
    this.#announced = this.#rests;
    if (this.#announced) reading.resting = true;

    const age = reading.time - this.#startedAt;
    if (age < (reading.counterVerdict === 'untested' ? WARM_UP_MILLIS.high : WARM_UP_MILLIS.low)) this.#warmUp(reading);
    else context.cpuMillis = undefined;
    this.warnings = this.#warningsOf(reading);
    return reading;
  }

  get #rests(): boolean {
    return this.#pace === 'resting' && !this.needsPhase;
  }

  #readPlain(reading: Reading, sources: readonly EnergySource[], spacing: Spacing): void {
    // On some hosts a query for fields spoils the counter, and this source is chosen to spare its other readers.
    const sparing = sources.every((source) => source === 'average_power');
    for (const plain of this.#plain) {
      const { sensor } = plain;
      // Power over the limit may only mean that the limit has been raised.
      const due = sensor.isDue(reading.time, this.#overLimit ? 'none' : spacing);
      if (due && !(sparing && sensor.name === 'health')) plain.values = sensor.read();
      Object.assign(reading, plain.values);
    }
    this.#context.limitWatts = reading.powerLimitWatts ?? HIGHEST_LIMIT_WATTS;
  }

  #warmUp(reading: Reading): void {
    reading.warmingUp = true;
    const asked = this.#all.filter(({ askedAt }) => askedAt >= this.#polledAt);
    reading.callMillis = Object.fromEntries(asked.map(({ name, callMillis }) => [name, callMillis]));
    if (this.#context.cpuMillis)
      reading.cpuMillis = Object.fromEntries(asked.map(({ name, cpuMillis }) => [name, cpuMillis]));
  }

  #warningsOf(reading: Reading): Problem[] {
    const { index, mig } = this.#device;
    const { counterFinding, ringRefused, ring } = this.#energy;
    const found: Problem[] = [];
    const dropped = (name: string, why: string): void =>
      void found.push(problem('sensor_dropped', `The sensor for ${name} on GPU ${index} is not used, because ${why}`));
    for (const sensor of this.#all) {
      for (const name of sensor.wild) dropped(name, 'it reads what cannot be true');
      if (sensor.stillness.state !== 'stuck') continue;
      if (sensor.name !== 'gpm') dropped(sensor.title, "it stands still against the card's other sensors");
      else found.push(problem('gpm_dropped', `GPM stands still on GPU ${index} while its load changes`));
    }
    if (ringRefused) dropped(ring.sensor.title, 'it disagrees with the energy counter');
    if (counterFinding) {
      found.push(
        problem('counter_dropped', `The energy counter of GPU ${index} is not used, because ${counterFinding}`),
      );
    }
    const { time, timing, energyJoules, warmingUp, recoveryAdvice } = reading;
    if (recoveryAdvice) {
      found.push(
        problem(
          'reset_advised',
          `The driver advises ${recoveryAdvice > 1 ? 'a reboot for' : 'a reset of'} GPU ${index}`,
        ),
      );
    }
    const timed = ENERGY_SOURCES.some((source) => timing[source]);
    // A counter has no timing until it first steps.
    if (mig || timed || (warmingUp && energyJoules !== undefined)) this.#energyAt = time;
    else if (!warmingUp && time - this.#energyAt > NO_ENERGY_MILLIS) {
      found.push(problem('energy_unavailable', `GPU ${index} gives no reading of energy or power`));
    }
    return found;
  }
}

/** When to poll next. */
export function nextPollTime(
  readers: readonly SensorReader[],
  lastPoll: number,
  intervalMillis: number,
  random: () => number,
): number {
  const interval =
    readers.length > 0 ? Math.min(...readers.map((one) => one.intervalMillis(intervalMillis))) : intervalMillis;
  if (!readers.some(({ needsPhase }) => needsPhase)) return lastPoll + interval;
  const allowed = { low: lastPoll + 0.6 * interval, high: lastPoll + 1.4 * interval };
  const first = Math.floor(random() * readers.length);
  for (let offset = 0; offset < readers.length; offset++) {
    const aimed = readers[(first + offset) % readers.length]?.bestPollWithin(allowed);
    if (aimed !== undefined) return aimed;
  }
  return allowed.low + random() * (allowed.high - allowed.low);
}
