import type { PackedCurve } from '../charts/curve.ts';

/** In milliseconds times tenths of a unit: a tenth of a second of one watt. */
const LEAST_AREA = 1000;

/**
 * Stores one sensor's readings as pieces, each with its least and most value. While there is room, only equal readings
 * share a piece, and nothing is lost. After that a piece may grow until its duration times its range reaches a limit,
 * which rises as needed. So level stretches are given up first, and the edges between them and lone peaks last.
 */
export class Thinner {
  readonly #capacity: number;
  readonly #gapMillis: number;
  readonly #from: number[] = [];
  readonly #to: number[] = [];
  readonly #low: number[] = [];
  readonly #high: number[] = [];
  /** The pieces that follow a gap. */
  #starts: number[] = [];
  #count = 0;
  #area = 0;
  #readAt = -Infinity;
  #since = 0;

  /** @param capacity pieces, apart from one for each gap. */
  constructor(capacity: number, gapMillis: number) {
    this.#capacity = capacity;
    this.#gapMillis = gapMillis;
  }

  /** Times are in milliseconds. `describes` is the one that the value is drawn at. */
  add(readAt: number, describes: number, value: number | undefined, scale = 1): void {
    if (value === undefined) return;
    const starts = readAt - this.#readAt > this.#gapMillis;
    this.#readAt = readAt;
    // As in the ledger, nothing is known of the time before a stretch's first reading.
    if (starts) this.#since = readAt;
    else if (describes < this.#since) return;
    const tenths = Math.round(value * scale * 10);
    const last = this.#count - 1;
    const repeats = last >= 0 && tenths === this.#low[last] && tenths === this.#high[last];
    const earliest = last < 0 ? -Infinity : (this.#to[last] as number) + (repeats ? 0 : 1);
    const time = Math.max(Math.round(starts ? readAt : describes), earliest);
    this.#append(time, time, tenths, tenths, starts);
    if (this.#count - this.#starts.length > this.#capacity) this.#makeRoom();
  }

  finish(): PackedCurve {
    const steps: number[] = [];
    let [time, level] = [0, 0];
    for (let at = 0; at < this.#count; at++) {
      const [from, to, low, high] = this.#piece(at);
      steps.push(from - time, to - from, low - level, high - low);
      [time, level] = [to, low];
    }
    return { steps, starts: this.#starts };
  }

  #piece(at: number) {
    return [this.#from[at], this.#to[at], this.#low[at], this.#high[at]] as [number, number, number, number];
  }

  #append(from: number, to: number, low: number, high: number, starts: boolean): void {
    const last = this.#count - 1;
    if (starts) this.#starts.push(this.#count);
    else {
      const least = Math.min(low, this.#low[last] as number);
      const most = Math.max(high, this.#high[last] as number);
      if ((most - least) * (to - (this.#from[last] as number)) <= this.#area) {
        this.#to[last] = to;
        this.#low[last] = least;
        this.#high[last] = most;
        return;
      }
    }
    this.#from[this.#count] = from;
    this.#to[this.#count] = to;
    this.#low[this.#count] = low;
    this.#high[this.#count++] = high;
  }

  #makeRoom(): void {
    while (this.#count - this.#starts.length > 0.8 * this.#capacity) {
      const [count, starts] = [this.#count, new Set(this.#starts)];
      this.#area = Math.max(LEAST_AREA, 2 * this.#area);
      [this.#count, this.#starts] = [0, []];
      for (let at = 0; at < count; at++) this.#append(...this.#piece(at), starts.has(at));
    }
  }
}
