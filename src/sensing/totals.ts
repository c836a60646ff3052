import { Fifo } from '../model/fifo.ts';
import { firstIndex } from '../model/numbers.ts';

/**
 * One GPU's running integrals. Any span's figures are differences between two moments, so a span costs the same
 * however long it is. A ratio's integral is in milliseconds, beside the time for which it was known.
 */
export const Column = {
  seenMillis: 0,
  joules: 1,
  busy: 2,
  busyKnown: 3,
  memoryBusy: 4,
  memoryBusyKnown: 5,
  sm: 6,
  smKnown: 7,
  dram: 8,
  dramKnown: 9,
  /** One for each of ENERGY_SOURCES. */
  sourceMillis: 10,
} as const;

export type Totals = number[];

export function emptyTotals(columns: number): Totals {
  // -0 is not an integer to V8, so the array holds doubles from the start.
  return new Array<number>(columns).fill(-0);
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

  /** The totals at `time`, or the oldest known. They may be `present` itself, which is as of `now`. */
  at(time: number, now: number, present: Totals): Totals {
    if (time >= now) return present;
    const points = this.#points;
    const index = firstIndex(points.length, (at) => (points.at(at)?.time ?? Infinity) >= time);
    const after = points.at(index) ?? { time: now, totals: present };
    const before = index > 0 ? points.at(index - 1) : undefined;
    if (!before || after.time <= time) return after.totals;
    const part = (time - before.time) / (after.time - before.time);
    return before.totals.map((value, column) => value + part * growth(before.totals, after.totals, column));
  }
}
