import type { GpmValues, RingSamples, SensorName } from '../../src/model/sensors.ts';
import type { Random } from './random.ts';

/** What a card's sensors say at any moment, and what was really so. Times are in milliseconds. */
export interface Card {
  counterJoules?(time: number): number;
  instantWatts?(time: number): number;
  averageWatts(time: number): number;
  utilization(time: number): number;
  powerSamples?(time: number): RingSamples | undefined;
  utilizationSamples?(time: number): RingSamples | undefined;
  /** Between two samples. */
  gpm?(from: number, to: number): GpmValues;
  celsius?(time: number): number;
  /** How long each call spins. Default: only the counter's takes any time. */
  costMillis?: Partial<Record<SensorName, number>>;
  limitWatts?: number;
  trueActivity?(from: number, to: number): GpmValues;
  trueJoules(from: number, to: number): number;
  trueBusy(from: number, to: number): number;
}

/** The card draws at least `watts` from `from` to `to`. Overlapping bursts run as one batch. */
export interface Burst {
  from: number;
  to: number;
  watts: number;
  /** SM and DRAM activity meanwhile. */
  sm?: number;
  dram?: number;
}

export interface CardOptions {
  /** Of the counter and of power. Utilisation updates every 200 ms, or at this period if that is longer. */
  periodMillis?: number;
  limitWatts?: number;
  idleWatts?: number;
  /** What utilisation describes. Default: its period. */
  utilizationWindowMillis?: number;
  /** The time constant with which power follows the load. */
  rampMillis?: number;
  /** How long after an update it can be read. */
  latencyMillis?: number;
  /** What instant power averages over. Default: its period. */
  instantWindowMillis?: number;
  /** The best source that it has. */
  has?: 'counter' | 'instant_power' | 'average_power';
}

export const IDLE_WATTS = 60;
export const LOAD_WATTS = 400;
/** Power wanders by up to this share of itself every 10 ms, and each power reading errs by as much again. */
const NOISE = 0.02;

/** A simulated card with lagging sensors, each at a random phase. */
export function simulatedCard(bursts: Burst[], until: number, random: Random, options: CardOptions = {}): Card {
  const { periodMillis = 100, limitWatts = 450, has = 'counter', rampMillis = 3, latencyMillis = 0 } = options;
  const { instantWindowMillis = periodMillis, idleWatts = IDLE_WATTS } = options;
  const { utilizationWindowMillis = Math.max(200, periodMillis) } = options;
  const demand = new Float64Array(Math.ceil(until) + 1);
  for (const { from, to, watts } of bursts) {
    for (let at = Math.round(from); at < Math.round(to); at++) demand[at] = Math.max(demand[at], watts);
  }
  const joules = new Float64Array(demand.length + 1);
  const busy = new Float64Array(demand.length + 1);
  for (let at = 0, watts = idleWatts, wander = 1; at < demand.length; at++) {
    if (at % 10 === 0) wander = random(1 - NOISE, 1 + NOISE);
    watts += ((demand[at] || idleWatts) - watts) * (1 - Math.exp(-1 / rampMillis));
    joules[at + 1] = joules[at] + (watts * wander) / 1000;
    busy[at + 1] = busy[at] + (demand[at] > 0 ? 1 : 0);
  }
  const sumAt = (sums: Float64Array, time: number): number => {
    const at = Math.min(sums.length - 2, Math.max(0, Math.floor(time)));
    return sums[at] + (sums[at + 1] - sums[at]) * (time - at);
  };
  const grid = (period: number): ((time: number) => number) => {
    // A sensor's clock is never quite the host's.
    const actual = period * random(0.998, 1.002);
    const phase = random(0, actual);
    return (time) => Math.floor((time - latencyMillis - phase) / actual) * actual + phase;
  };
  const [counterAt, powerAt, busyAt] = [grid(periodMillis), grid(periodMillis), grid(Math.max(200, periodMillis))];
  const trueJoules = (from: number, to: number): number => sumAt(joules, to) - sumAt(joules, from);
  const trueBusy = (from: number, to: number): number => (sumAt(busy, to) - sumAt(busy, from)) / (to - from);
  const meanWatts = (at: number, window: number, noise: number): number =>
    Math.round((trueJoules(at - window, at) / window) * 1e6 * (1 + noise * Math.sin(at * 12.9898))) / 1000;
  return {
    counterJoules:
      has === 'counter' ? (time) => Math.round(4e12 + trueJoules(0, counterAt(time)) * 1000) / 1000 : undefined,
    instantWatts: has === 'average_power' ? undefined : (time) => meanWatts(powerAt(time), instantWindowMillis, NOISE),
    averageWatts: (time) => meanWatts(powerAt(time), 1000, NOISE / 10),
    utilization: (time) => Math.round(100 * trueBusy(busyAt(time) - utilizationWindowMillis, busyAt(time))) / 100,
    limitWatts,
    trueJoules,
    trueBusy,
  };
}
