import { clamp, roundTo } from '../model/numbers.ts';
import type { Timing } from '../model/reading.ts';

export interface Range {
  low: number;
  high: number;
}

/** The driver's cache can be set to anything up to a second. */
const PERIOD_LIMITS: Range = { low: 5, high: 1100 };
/** How far one update may stray from the grid, and the period from one update to the next. */
const JITTER_MILLIS = 0.1;
const DRIFT_MILLIS = 0.002;
const HISTORY = 64;
/** A poll aimed at an update teaches nothing once its time is known this well. */
const SHARP_MILLIS = 4;

const width = (range: Range): number => range.high - range.low;
const middle = (range: Range): number => (range.low + range.high) / 2;

/**
 * Learns when one sensor updates. A value that differs between two reads brackets an update; carrying each
 * bracket forward by the period and intersecting it with the next narrows both the phase and the period.
 */
export class Cadence {
  #value: number | undefined;
  #valueBefore: number | undefined;
  #readAt = 0;
  #unchangedReads = 0;
  #changedReadsInARow = 0;
  #bracket: Range | undefined;
  #update: Range | undefined;
  #period: Range | undefined;
  #history: (Range & { count: number })[] = [];
  /** Changes seen one period apart that a steady on/off load could not have produced. */
  #evidence = 0;
  #misses = 0;

  /** Records a read that began at `before` and returned at `after`, and says whether the value changed. */
  observe(value: number, before: number, after: number): boolean {
    const bracket = { low: this.#readAt, high: after };
    this.#readAt = before;
    if (this.#value === undefined || value === this.#value) {
      this.#value = value;
      this.#unchangedReads++;
      this.#changedReadsInARow = 0;
      return false;
    }
    const updates = this.#fit(bracket);
    if (updates === 1 && this.#unchangedReads > 0 && value !== this.#valueBefore) this.#evidence++;
    this.#bracket = bracket;
    this.#valueBefore = this.#value;
    this.#value = value;
    this.#unchangedReads = 0;
    this.#changedReadsInARow++;
    return true;
  }

  /** The learned period, once there is reason to believe it. */
  get period(): number | undefined {
    return this.#period && this.#evidence >= 2 ? middle(this.#period) : undefined;
  }

  /** Bounds on the time of the latest change. */
  get change(): Range | undefined {
    return this.period === undefined ? this.#bracket : this.#update;
  }

  /** The stretch that the latest change describes. */
  timingOfChange(assumedPeriod: number): Timing | undefined {
    const { change, period } = this;
    if (!change) return undefined;
    if (period !== undefined) return timing(middle(change), period);
    // A sensor that has changed at every read is at least as fast as the polls.
    if (this.#changedReadsInARow >= 3) return timing(change.high, width(change));
    // After a stall it has been updated many times, and the value is that of the last.
    return assumed(timing(Math.max(middle(change), change.high - assumedPeriod / 2), assumedPeriod));
  }

  /** The latest stretch that the value is known to describe, counting updates that left it as it was. */
  timing(assumedPeriod: number): Timing {
    const latest = this.timingOfChange(assumedPeriod) ?? { asOf: -Infinity, period: assumedPeriod, assumed: true };
    if (this.#update && this.#period && this.period !== undefined) {
      const updates = Math.max(0, Math.floor((this.#readAt - this.#update.high) / this.#period.high));
      if (width(this.#predict(this.#update, this.#period, updates)) < latest.period / 4) {
        return timing(latest.asOf + updates * latest.period, latest.period);
      }
    }
    latest.asOf = Math.max(latest.asOf, roundTo(this.#readAt - latest.period, 100));
    return latest;
  }

  /** False while the next update cannot have happened, so that a read would be wasted. */
  mayHaveUpdated(time: number): boolean {
    if (!this.#update || !this.#period || this.#evidence < 4) return true;
    return time >= this.#predict(this.#update, this.#period, 1).low;
  }

  /** A time within `allowed` at which a read would halve what is unknown of the phase. */
  bestReadWithin(allowed: Range): number | undefined {
    if (!this.#update || !this.#period || this.period === undefined) return undefined;
    const next = this.#predict(this.#update, this.#period, 1);
    next.low = Math.max(next.low, this.#readAt);
    const time = middle(next);
    return width(next) > SHARP_MILLIS && time >= allowed.low && time <= allowed.high ? time : undefined;
  }

  #predict(update: Range, period: Range, updates: number): Range {
    return {
      low: update.low + updates * (period.low - JITTER_MILLIS),
      high: update.high + updates * (period.high + JITTER_MILLIS),
    };
  }

  /** Returns how many updates lie between the previous change and this one, or 0 if that is unknown. */
  #fit(bracket: Range): number {
    const update = this.#update;
    const period = this.#period;
    if (!update || !period) return this.#restart(bracket);

    const seen = { low: Math.max(bracket.low, this.#readAt - period.high), high: bracket.high };
    const fewest = Math.max(1, Math.ceil((seen.low - update.high) / (period.high + JITTER_MILLIS)));
    const most = Math.floor((seen.high - update.low) / (period.low - JITTER_MILLIS));
    if (fewest > most) return this.#recover(bracket, update, period);
    if (fewest < most && (fewest > 1 || width(bracket) > middle(period))) return this.#anchor(seen);

    const expected = this.#predict(update, period, fewest);
    const found = { low: Math.max(seen.low, expected.low), high: Math.min(seen.high, expected.high) };
    const count = (this.#history.at(-1)?.count ?? 0) + fewest;
    const narrowed = { low: period.low - DRIFT_MILLIS, high: period.high + DRIFT_MILLIS };
    for (const earlier of this.#history) {
      narrowed.low = Math.max(narrowed.low, (found.low - earlier.high) / (count - earlier.count) - DRIFT_MILLIS);
      narrowed.high = Math.min(narrowed.high, (found.high - earlier.low) / (count - earlier.count) + DRIFT_MILLIS);
    }
    this.#period = { low: Math.min(narrowed.low, narrowed.high), high: Math.max(narrowed.low, narrowed.high) };
    this.#update = found;
    if (this.#history.push(counted(found, count)) > HISTORY) this.#history.shift();
    this.#misses = Math.max(0, this.#misses - 0.25);
    return fewest;
  }

  /** A change off the grid: real sensors jitter, so a near miss loosens the fit and only a wide one ends it. */
  #recover(bracket: Range, update: Range, period: Range): number {
    const updates = Math.max(1, Math.round((middle(bracket) - middle(update)) / middle(period)));
    const expected = this.#predict(update, period, updates);
    const miss = Math.max(0, bracket.low - expected.high, expected.low - bracket.high);
    const near = miss < 0.2 * middle(period) || updates > 4;
    if (this.period === undefined || !near || ++this.#misses > 4) return this.#restart(bracket);
    const slack = miss / (4 * updates);
    this.#period = { low: Math.max(PERIOD_LIMITS.low, period.low - slack), high: period.high + slack };
    const reach = miss + 0.15 * middle(period);
    return this.#anchor({
      low: Math.max(bracket.low, expected.low - reach),
      high: Math.min(bracket.high, expected.high + reach),
    });
  }

  /** Starts over, supposing that the last two changes were one update apart. */
  #restart(bracket: Range): number {
    const previous = this.#bracket;
    this.#anchor(bracket);
    this.#evidence = 0;
    this.#misses = 0;
    this.#period = undefined;
    if (!previous || bracket.low - previous.high > PERIOD_LIMITS.high) return 0;
    this.#period = {
      low: clamp(bracket.low - previous.high, PERIOD_LIMITS.low, PERIOD_LIMITS.high),
      high: clamp(bracket.high - previous.low, PERIOD_LIMITS.low, PERIOD_LIMITS.high),
    };
    this.#history.unshift(counted(previous, -1));
    return 1;
  }

  /** Takes the phase from this bracket alone. */
  #anchor(bracket: Range): 0 {
    this.#update = bracket;
    this.#history = [counted(bracket, 0)];
    return 0;
  }
}

// A spread with a field added gives each object a shape of its own in Node 20, and reading those was a quarter of a poll.
function counted({ low, high }: Range, count: number): Range & { count: number } {
  return { low, high, count };
}

function assumed({ asOf, period }: Timing): Timing {
  return { asOf, period, assumed: true };
}

function timing(asOf: number, period: number): Timing {
  return { asOf: roundTo(asOf, 100), period: roundTo(period, 100) };
}
