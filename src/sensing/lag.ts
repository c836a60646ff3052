import { clamp } from '../model/numbers.ts';
import type { SensorSpec } from '../model/sensors.ts';
import type { EnergyHistory } from './energy-history.ts';

const CANDIDATES = Array.from({ length: 16 }, (_, at) => 20 * at);
const STEPS_TO_BELIEVE = 10;
const FORGETTING = 0.99;
/** A new lag stretches or squeezes one interval by the difference, so it is approached in small moves. */
const GLIDE_MILLIS = 10;
const LONGEST_INTERVAL_MILLIS = 600;

interface Interval {
  from: number;
  to: number;
  value: number;
}

/** Learns how late an activity sensor is: the shift at which its steps best match those of power. */
export class Lag {
  millis: number;
  #learned: number | undefined;
  readonly #blur: { assumed: number; learned: number };
  /** They wait until power is known for them. */
  readonly #waiting: Interval[] = [];
  #previous: Interval | undefined;
  readonly #sums = CANDIDATES.map((lag) => ({ lag, product: 0, square: 0 }));
  #square = 0;
  #steps = 0;

  constructor({ timed }: SensorSpec) {
    this.millis = timed?.lagMillis ?? 0;
    this.#blur = timed?.blurMillis ?? { assumed: 0, learned: 0 };
  }

  get blurMillis(): number {
    if (this.#learned === undefined) return this.#blur.assumed;
    return this.#blur.learned + Math.abs(this.#learned - this.millis);
  }

  /** Takes a value and its interval, as the sensor dates it. */
  observe(interval: Interval, power: EnergyHistory): void {
    const waiting = this.#waiting;
    if (waiting.push(interval) > 8) waiting.shift();
    for (let next = waiting[0]; next && next.to <= power.until; next = waiting[0]) {
      waiting.shift();
      if (this.#previous && next.to - this.#previous.from < 2 * LONGEST_INTERVAL_MILLIS)
        this.#compare(this.#previous, next, power);
      this.#previous = next;
    }
    this.millis += clamp((this.#learned ?? this.millis) - this.millis, -GLIDE_MILLIS, GLIDE_MILLIS);
  }

  #compare(before: Interval, after: Interval, power: EnergyHistory): void {
    const step = after.value - before.value;
    if (Math.abs(step) < 0.05) return;
    const watts = ({ from, to }: Interval, lag: number): number => power.meanWatts(from - lag, to - lag);
    const rises = CANDIDATES.map((lag) => watts(after, lag) - watts(before, lag));
    if (rises.some(Number.isNaN)) return;
    this.#square = FORGETTING * this.#square + step * step;
    let best = { lag: 0, fit: 0.7 };
    for (const [at, sums] of this.#sums.entries()) {
      const rise = rises[at] ?? 0;
      sums.product = FORGETTING * sums.product + step * rise;
      sums.square = FORGETTING * sums.square + rise * rise;
      const fit = sums.product / Math.sqrt(sums.square * this.#square);
      if (fit > best.fit) best = { lag: sums.lag, fit };
    }
    if (++this.#steps >= STEPS_TO_BELIEVE && best.fit > 0.7) this.#learned = best.lag;
  }
}
