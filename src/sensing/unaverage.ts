import { clamp } from '../model/numbers.ts';
import { AveragingWindow } from './averaging-window.ts';

interface Cell {
  millis: number;
  watts: number;
}

/** Used to refute a window on a card that reports no limit. */
const ASSUMED_LIMIT_WATTS = 750;

/**
 * Recovers power from its trailing mean. The mean over the window is known, and so is all of the window but its
 * newest part, which leaves one unknown. An error would echo once a window for ever, so the remembered window is
 * smoothed as it ages, always keeping its sum: energy is moved in time, never made or lost.
 */
export class Unaverager {
  readonly #window: AveragingWindow;
  #cells: Cell[] = [];
  #flat = { watts: 0, millis: 0 };
  #lowestWatts = Infinity;

  constructor(expectedWindowMillis: number) {
    this.#window = new AveragingWindow(expectedWindowMillis);
  }

  forget(): void {
    this.#cells = [];
    this.#window.forget();
  }

  /** The power over the newest `millis`, given the mean that ends with them. */
  next(meanWatts: number, millis: number, periodMillis: number, limitWatts = ASSUMED_LIMIT_WATTS): number {
    const window = this.#window.observe(meanWatts, millis, periodMillis, limitWatts);
    if (millis >= window || !this.#cells[0]?.millis || this.#flatMillis(meanWatts, millis) > window) {
      this.#cells = [{ millis: window, watts: meanWatts }];
      this.#lowestWatts = Math.min(this.#lowestWatts, meanWatts);
      return meanWatts;
    }

    this.#dropOldest(millis);
    const remembered = this.#cells.reduce((sum, cell) => sum + cell.watts * cell.millis, 0);
    this.#lowestWatts = Math.min(this.#lowestWatts, meanWatts);
    const implied = (meanWatts * window - remembered) / millis;
    // A card first seen busy may go far lower than it has been seen to.
    const floor = Math.min(0.9 * this.#lowestWatts, 0.1 * limitWatts);
    const watts = clamp(implied, floor, Math.max(1.05 * limitWatts, meanWatts));
    this.#cells.push({ millis, watts });
    this.#smooth(0.15 * meanWatts);
    return watts;
  }

  /** A mean that has not moved for a whole window is the power itself. */
  #flatMillis(meanWatts: number, millis: number): number {
    if (Math.abs(meanWatts - this.#flat.watts) > 0.01 * meanWatts + 0.5) this.#flat = { watts: meanWatts, millis: 0 };
    else this.#flat.millis += millis;
    return this.#flat.millis;
  }

  #dropOldest(millis: number): void {
    let left = millis;
    for (let oldest = this.#cells[0]; oldest && left > 0; oldest = this.#cells[0]) {
      const taken = Math.min(left, oldest.millis);
      left -= taken;
      oldest.millis -= taken;
      if (oldest.millis <= 0) this.#cells.shift();
    }
  }

  /** Evens out neighbours that differ by less than `stepWatts`, and leaves real steps sharp. */
  #smooth(stepWatts: number): void {
    let older: Cell | undefined;
    for (const cell of this.#cells) {
      if (older && Math.abs(cell.watts - older.watts) < stepWatts) {
        const moved = 0.1 * (cell.watts - older.watts) * Math.min(cell.millis, older.millis);
        cell.watts -= moved / cell.millis;
        older.watts += moved / older.millis;
      }
      older = cell;
    }
  }
}
