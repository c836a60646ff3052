/** One sensor's readings, as a page carries them. */
export interface PackedCurve {
  /**
   * Four whole numbers a piece: the milliseconds since the piece before, its duration, how far its least value lies
   * above the one before in tenths of the unit, and how far its most lies above its least.
   */
  steps: number[];
  /** The first piece, and those that follow a gap. */
  starts: number[];
}

/** Seconds since the command started. The baseline has negative times. */
export interface Interval {
  from: number;
  to: number;
}

/** One reading, or the first and last time and the least and most value of several. */
export interface Piece extends Interval {
  low: number;
  high: number;
}

export class Curve {
  readonly length: number;
  /** Its whole extent. */
  readonly bounds: Piece = { from: Infinity, to: -Infinity, low: Infinity, high: -Infinity };
  /** Some pieces stand for readings that differ. */
  readonly thinned: boolean = false;
  readonly #pieces: Float64Array;
  readonly #starts: Set<number>;

  constructor({ steps, starts }: PackedCurve) {
    this.length = steps.length / 4;
    this.#pieces = new Float64Array(steps.length);
    this.#starts = new Set(starts);
    let [millis, tenths] = [0, 0];
    for (let at = 0; at < steps.length; at += 4) {
      const [wait = 0, duration = 0, rise = 0, range = 0] = steps.slice(at, at + 4);
      [millis, tenths] = [millis + wait + duration, tenths + rise];
      this.#pieces.set([(millis - duration) / 1000, millis / 1000, tenths / 10, (tenths + range) / 10], at);
      widen(this.bounds, this.#piece(at / 4));
      if (range > 0) this.thinned = true;
    }
  }

  /** The nearest piece, and never a value between two. There is none in a gap or beyond the ends. */
  at(seconds: number): Piece | undefined {
    const index = this.#firstEndingFrom(seconds);
    if (index === this.length) return undefined;
    const after = this.#piece(index);
    if (after.from <= seconds) return after;
    if (this.#starts.has(index)) return undefined;
    const before = this.#piece(index - 1);
    return seconds - before.to < after.from - seconds ? before : after;
  }

  /** Sensors start and stop moments apart, so at its two ends only what lasts over `slack` counts. */
  gaps(within: Interval, slack: number): Interval[] {
    const inner = [...this.#starts].slice(1).map((at) => ({ from: this.#piece(at - 1).to, to: this.#piece(at).from }));
    const ends = [
      { from: within.from, to: this.bounds.from },
      { from: this.bounds.to, to: within.to },
    ];
    return [...inner, ...ends.filter(({ from, to }) => to - from > slack)];
  }

  /**
   * The unbroken stretches in a view, with the piece just beyond each edge. If the pieces outnumber the pixels, those
   * within two pixels become one.
   */
  stretches(view: Interval, pixels: number): Piece[][] {
    const first = Math.max(0, this.#firstEndingFrom(view.from) - 1);
    const end = Math.min(this.length, this.#firstEndingFrom(view.to) + 1);
    const column = end - first > pixels ? (2 * (view.to - view.from)) / pixels : 0;
    const stretches: Piece[][] = [];
    for (let at = first; at < end; at++) {
      const piece = this.#piece(at);
      const stretch = this.#starts.has(at) ? undefined : stretches.at(-1);
      const last = stretch?.at(-1);
      if (last && piece.to - last.from < column) widen(last, piece);
      else if (stretch) stretch.push(piece);
      else stretches.push([piece]);
    }
    return stretches;
  }

  #piece(index: number): Piece {
    const [pieces, at] = [this.#pieces, 4 * index];
    return { from: pieces[at] ?? 0, to: pieces[at + 1] ?? 0, low: pieces[at + 2] ?? 0, high: pieces[at + 3] ?? 0 };
  }

  #firstEndingFrom(seconds: number): number {
    let [low, high] = [0, this.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#piece(middle).to < seconds) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function widen(piece: Piece, by: Piece): void {
  piece.from = Math.min(piece.from, by.from);
  piece.to = Math.max(piece.to, by.to);
  piece.low = Math.min(piece.low, by.low);
  piece.high = Math.max(piece.high, by.high);
}

/** In order, and with none that overlap. */
export function union(intervals: readonly Interval[]): Interval[] {
  const joined: Interval[] = [];
  for (const { from, to } of [...intervals].sort((a, b) => a.from - b.from)) {
    const last = joined.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else joined.push({ from, to });
  }
  return joined;
}
