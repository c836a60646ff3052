import { clamp } from '../model/numbers.ts';
import type { Range } from './cadence.ts';
import type { EnergyHistory } from './energy-history.ts';

/** A ring that needs more correction than this is not measuring the same thing. */
const SCALES: Range = { low: 0.75, high: 1.33 };
const PRECISE = 0.02;
/** After this long, the comparison is as precise as it is going to get. */
const PATIENCE_MILLIS = 4000;
/** How far the latest stretch alone may be from the scale in use. */
const DRIFT = 1.08;
const STRETCH_MILLIS = 1000;
const MEMORY_MILLIS = 60_000;
/** The counter and the ring may date the same edge this far apart. */
const SKEW_MILLIS = 15;

/** A value of the counter, and bounds on the ring's sum at the moment that it describes. */
interface Anchor extends Range {
  time: number;
  joules: number;
}

/** Compares the power ring with the energy counter, which sets its size. */
export class RingScale {
  /** What the ring must be multiplied by. Absent until the counter vouches for it. */
  scale: number | undefined;
  /** It has been compared closely, and is too far out to be scaled. */
  refused = false;
  #waiting: (Range & { joules: number })[] = [];
  #anchors: Anchor[] = [];
  #breaks = 0;

  /** The counter had this value at some moment within `when`. */
  observe(joules: number, when: Range): void {
    if (this.#waiting.push({ low: when.low, high: when.high, joules }) > 32) this.#waiting.shift();
  }

  forget(): void {
    this.scale = undefined;
    this.#anchors = [];
  }

  /** Call when the ring has grown. */
  compare(ring: EnergyHistory): void {
    if (ring.breaks !== this.#breaks) this.#anchors = [];
    this.#breaks = ring.breaks;
    for (let next = this.#waiting[0]; next && next.high + SKEW_MILLIS <= ring.until; next = this.#waiting[0]) {
      this.#waiting.shift();
      const [low, high] = [ring.joulesAt(next.low), ring.joulesAt(next.high)];
      // Skew matters only as far as power differs on the two sides.
      const slack = Math.abs(
        ring.joulesAt(next.high + SKEW_MILLIS) - high - (low - ring.joulesAt(next.low - SKEW_MILLIS)),
      );
      if (!Number.isNaN(slack))
        this.#add({ time: next.high, joules: next.joules, low: low - slack, high: high + slack });
    }
  }

  #add(anchor: Anchor): void {
    const recent = this.#anchors.findLast(({ time }) => time <= anchor.time - STRETCH_MILLIS);
    if (recent && this.scale !== undefined) {
      const { low, high } = scalesBetween(recent, anchor);
      if (this.scale < low / DRIFT || this.scale > high * DRIFT) this.forget();
    }
    const anchors = this.#anchors.filter(({ time }) => time > anchor.time - MEMORY_MILLIS);
    let best: Range = { low: 0, high: Infinity };
    for (const earlier of anchors) {
      const scales = scalesBetween(earlier, anchor);
      if (scales.high - scales.low < best.high - best.low) best = scales;
    }
    const age = anchor.time - (anchors[0]?.time ?? anchor.time);
    if (age < PATIENCE_MILLIS || anchor.time - (anchors.at(-1)?.time ?? 0) >= STRETCH_MILLIS) anchors.push(anchor);
    this.#anchors = anchors;

    const middle = (best.low + best.high) / 2;
    const precise = age >= STRETCH_MILLIS / 2 && middle < Infinity && best.high - best.low <= PRECISE * middle;
    // A rough comparison moves the scale only as far as it must.
    const known = this.scale ?? (age >= PATIENCE_MILLIS ? 1 : undefined);
    const scale = precise ? middle : known && clamp(known, best.low, best.high);
    if (scale === undefined) return;
    this.refused = !(scale >= SCALES.low && scale <= SCALES.high);
    this.scale = this.refused ? undefined : scale;
  }
}

function scalesBetween(from: Anchor, to: Anchor): Range {
  const joules = to.joules - from.joules;
  return { low: joules / (to.high - from.low), high: to.low > from.high ? joules / (to.low - from.high) : Infinity };
}
