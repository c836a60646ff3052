import type { GpmValues } from '../model/reading.ts';

/** Busy time trails GPM by up to the driver's cache, so only a longer disagreement counts. */
const LAG_MILLIS = 1200;
const DROP_AFTER_MILLIS = 1200;

/** Catches GPM answering with a successful 0 while the card is busy, which some hosts do. */
export class GpmJudge {
  dropped = false;
  #activeAt = -Infinity;
  #contradictedSince: number | undefined;

  believes(time: number, values: GpmValues, utilization = 0): boolean {
    if (values.smUtilization > 0) this.#activeAt = time;
    if (utilization < 0.3 || time - this.#activeAt < LAG_MILLIS) {
      this.#contradictedSince = undefined;
      return true;
    }
    this.#contradictedSince ??= time;
    this.dropped = time - this.#contradictedSince >= DROP_AFTER_MILLIS;
    return false;
  }
}
