import type { PackedCurve } from '../charts/curve.ts';
import { Thinner } from './thinner.ts';

const SLOT_MILLIS = 50;
/** More than a GPU's readings can trail another's without a gap. */
const SLOTS = 256;

/**
 * The power of all the GPUs together, at the times when each of them was read. It is summed before thinning, since
 * the GPUs' peaks need not have come together. Each slot of time takes every GPU's nearest reading.
 */
export class TotalPower {
  readonly #newThinner: () => Thinner;
  readonly #gapMillis: number;
  readonly #sums = new Float64Array(SLOTS);
  readonly #counts = new Uint16Array(SLOTS);
  readonly #last = new Map<number, { readAt: number; time: number; watts: number }>();
  #thinner: Thinner;
  /** The oldest slot that is still open. */
  #oldest = Number.NaN;

  constructor(capacity: number, gapMillis: number) {
    // Slots are complete or not, so any that is left out is a gap.
    this.#newThinner = () => new Thinner(capacity, 1.5 * SLOT_MILLIS);
    this.#thinner = this.#newThinner();
    this.#gapMillis = gapMillis;
  }

  /** Times are as for a `Thinner`. */
  add(gpu: number, readAt: number, describes: number, watts: number | undefined): void {
    if (watts === undefined) return;
    const last = this.#last.get(gpu);
    const joined = last !== undefined && readAt - last.readAt <= this.#gapMillis;
    const time = joined ? describes : readAt;
    const end = Math.floor(time / SLOT_MILLIS);
    if (!last) {
      this.#last.set(gpu, { readAt, time, watts });
      // What was summed so far lacks this one.
      this.#thinner = this.#newThinner();
      if (Number.isNaN(this.#oldest)) this.#oldest = end;
      return;
    }
    last.readAt = readAt;
    if (time <= last.time) return;
    this.#closeBefore(end - SLOTS + 1);
    if (joined) {
      for (let slot = Math.max(this.#oldest, Math.floor(last.time / SLOT_MILLIS) + 1); slot <= end; slot++) {
        const at = slot & (SLOTS - 1);
        this.#sums[at] = (this.#sums[at] ?? 0) + (2 * slot * SLOT_MILLIS < last.time + time ? last.watts : watts);
        this.#counts[at] = (this.#counts[at] ?? 0) + 1;
      }
    }
    last.time = time;
    last.watts = watts;
  }

  /** There is none unless several GPUs give their power. */
  finish(): PackedCurve | undefined {
    if (this.#last.size < 2) return undefined;
    this.#closeBefore(this.#oldest + SLOTS);
    return this.#thinner.finish();
  }

  #closeBefore(end: number): void {
    for (let slot = this.#oldest; slot < Math.min(end, this.#oldest + SLOTS); slot++) {
      const at = slot & (SLOTS - 1);
      if (this.#counts[at] === this.#last.size)
        this.#thinner.add(slot * SLOT_MILLIS, slot * SLOT_MILLIS, this.#sums[at]);
      this.#sums[at] = 0;
      this.#counts[at] = 0;
    }
    this.#oldest = Math.max(this.#oldest, end);
  }
}
