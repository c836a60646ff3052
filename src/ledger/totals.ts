import { Fifo } from '../model/fifo.ts';
import { firstIndex } from '../model/numbers.ts';

/**
 * One GPU's running integrals. Any span's figures are differences between two moments, so a span costs the same
 * however long it is. A ratio's integral is in milliseconds, beside the time for which it was known.
 */
export const Column = {
  seenMillis: 0,
  joules: 1,
  /** Drawn while nobody claimed. */
  freeJoules: 2,
  freeMillis: 3,
  /** Three, in the order of ENERGY_SOURCES. */
  sourceMillis: 4,
  busy: 7,
  busyKnown: 8,
  memoryBusy: 9,
  memoryBusyKnown: 10,
  sm: 11,
  smKnown: 12,
  dram: 13,
  dramKnown: 14,
  /** Claims beyond the first. */
  otherClaims: 15,
  contendedMillis: 16,
  /** Three, by rank: energy over the number of claims. */
  shareJoules: 17,
  /** Three, by rank: time over the number of claims. */
  shareMillis: 20,
} as const;

export type Totals = number[];

export function emptyTotals(): Totals {
  // -0 is not an integer to V8, so the array holds doubles from the start.
  return new Array<number>(Column.shareMillis + 3).fill(-0);
}

export function add(totals: Totals, column: number, amount: number): void {
  totals[column] = (totals[column] ?? 0) + amount;
}

export function growth(from: Totals, to: Totals, column: number): number {
  return Math.max(0, (to[column] ?? 0) - (from[column] ?? 0));
}

/** How far back a span may be dated. */
export const HISTORY_MILLIS = 60_000;
const SPACING_MILLIS = 40;

/** Recent totals, for spans whose times lie behind the ledger. */
export class History {
  readonly #points = new Fifo<{ time: number; totals: Totals }>();
  readonly #millis: number;

  constructor(millis: number) {
    this.#millis = millis;
  }

  record(time: number, totals: Totals): void {
    const points = this.#points;
    if (this.#millis === 0) return;
    if (points.length > 0 && time - (points.at(points.length - 1)?.time ?? 0) < SPACING_MILLIS) return;
    points.push({ time, totals: totals.slice() });
    while ((points.at(1)?.time ?? Infinity) < time - this.#millis) points.shift();
  }

  /** The totals at `time`, or the oldest known. `present` closes the history. */
  at(time: number, present: { time: number; totals: Totals }): Totals {
    const points = this.#points;
    const index = firstIndex(points.length, (at) => (points.at(at)?.time ?? Infinity) >= time);
    const after = points.at(index) ?? present;
    const before = index > 0 ? points.at(index - 1) : undefined;
    if (!before || after.time <= time) return after.totals.slice();
    const part = (time - before.time) / (after.time - before.time);
    return before.totals.map((value, column) => value + part * growth(before.totals, after.totals, column));
  }
}
