import type { SensorSpec } from '../model/sensors.ts';

/** What a card's other sensors say just now. */
export interface Witnesses {
  watts: number | undefined;
  /** Over a longer time than an activity sensor's window. */
  meanWatts?: number;
  busy: number | undefined;
  limitWatts: number;
}

/** Longer than the driver's cache can keep one sensor behind another. */
const PATIENCE_MILLIS = 1200;
/** A sensor holds its value from one update to the next, and the slowest come 500 ms apart. */
const UPDATE_MILLIS = 600;
const CONTRADICTED_MILLIS = 600;
const MOVED_BUSY = 0.3;

/**
 * Catches a sensor that stands still while the others move. It is `suspected` from the first contradiction, so that
 * what it says can be held back, and `stuck` if that lasts. Any change clears it.
 */
export class Stillness {
  state: 'sound' | 'suspected' | 'stuck' = 'sound';
  changedAt = -Infinity;
  readonly #follows: SensorSpec['follows'];
  #level: number | undefined;
  #respondedAt = -Infinity;
  /** What the witnesses said when it came to rest. */
  #watts: number | undefined;
  #busy: number | undefined;
  #contradicted = { since: Infinity, millis: 0, lastAt: NaN };
  #observedAt = 0;

  constructor(follows: SensorSpec['follows']) {
    this.#follows = follows;
  }

  /** It has missed an update, which a sensor with noise in it never does. */
  get still(): boolean {
    return this.#observedAt - this.changedAt >= UPDATE_MILLIS;
  }

  /** @param changed where more than `level` was read, whether any of it changed. */
  observe(time: number, level: number, witnesses: Witnesses, changed = false): void {
    const before = this.#level ?? level;
    const previousAt = this.#observedAt;
    const elapsed = time - previousAt;
    this.#level = level;
    this.#observedAt = time;
    if (changed || level !== before) {
      this.changedAt = time;
      // The others may still be following a real step, but noise earns no such allowance.
      if (Math.abs(level - before) > 0.1 * Math.max(level, before)) this.#respondedAt = time;
    }
    if (!this.still || time - this.#respondedAt < PATIENCE_MILLIS) {
      this.state = 'sound';
      this.#contradicted = { since: Infinity, millis: 0, lastAt: NaN };
      this.#watts = wattsAgainst(level, witnesses);
      this.#busy = witnesses.busy ?? this.#busy;
      return;
    }
    if (this.state === 'stuck') return;
    const found = this.#contradicted;
    const now =
      this.#follows === 'power' ? this.#deniesPower(level, witnesses) : this.#deniesActivity(level, witnesses);
    // One contradiction may be an edge that fell between two sensors' windows, so only a run of them counts.
    if (now && found.lastAt === previousAt) found.millis += Math.min(elapsed, CONTRADICTED_MILLIS / 2);
    else if (!now && found.millis < CONTRADICTED_MILLIS) found.millis = Math.max(0, found.millis - elapsed / 4);
    if (now) found.lastAt = time;
    found.since = now || found.millis > 0 ? Math.min(found.since, time) : Infinity;
    if (found.millis < CONTRADICTED_MILLIS) this.state = now ? 'suspected' : 'sound';
    else this.state = time - found.since >= PATIENCE_MILLIS ? 'stuck' : 'suspected';
  }

  #deniesPower(level: number, { watts, busy, limitWatts }: Witnesses): boolean {
    this.#busy ??= busy;
    if (level > 1.25 * limitWatts) return true;
    if (watts !== undefined && Math.abs(watts - level) > 0.3 * Math.max(watts, level) + 3) return true;
    return Math.abs((busy ?? 0) - (this.#busy ?? 0)) >= MOVED_BUSY && busy !== undefined;
  }

  #deniesActivity(level: number, witnesses: Witnesses): boolean {
    const { busy = 0, limitWatts } = witnesses;
    const watts = wattsAgainst(level, witnesses);
    if (level === 0 && (busy >= MOVED_BUSY || (watts ?? 0) >= 0.6 * limitWatts)) return true;
    if (watts === undefined) return false;
    // An idle card may sink further, and a fully busy one draw more.
    const saturated = level >= 0.95;
    const rest = this.#watts ?? watts;
    this.#watts = level <= 0.05 ? Math.min(rest, watts) : saturated ? Math.max(rest, watts) : rest;
    const [low, high] = [Math.min(this.#watts, watts), Math.max(this.#watts, watts)];
    // Loading a model takes an idle H200 from 77 to 120 W, and a kernel that only waits keeps a card fully busy at that.
    return high - low >= Math.min(100, 0.3 * limitWatts) && high >= (saturated ? 6 : 2.2) * low;
  }
}

/** Work at a fixed rate keeps a card steadily part busy, while its power swings from moment to moment. */
function wattsAgainst(level: number, { watts, meanWatts }: Witnesses): number | undefined {
  return watts !== undefined && level > 0.05 && level < 0.95 ? (meanWatts ?? watts) : watts;
}
