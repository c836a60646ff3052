import { Fifo } from '../model/fifo.ts';
import { firstIndex } from '../model/numbers.ts';
import { type ByRank, RANKS, RUNNING } from '../model/ranks.ts';
import type { Power } from './timeline.ts';
import type { Track } from './track.ts';

/** Where there is no ring to take cells from. */
const CELL_MILLIS = 50;
/** Power that is still falling this long after a claim is no longer that claim's. */
export const TAIL_MILLIS = 110;
/** A tail ends once this little of the claim's excess is left. */
const FADED = 0.04;
const FALLEN = 0.25;

/** A short stretch ahead: who claims it, and what the ring says was drawn. */
export interface Cell {
  from: number;
  to: number;
  /** By rank: for how long a claim of that rank or better is open. */
  open: ByRank;
  watts: number | undefined;
  /** The end of the latest cell, up to this one, that had a running claim. */
  claimedAt: number;
}

/** The next moments of one GPU in cells, for placing what a sensor has blurred. */
export class Outlook {
  readonly #cells = new Fifo<Cell>();
  readonly #samples: Track<Power>;
  readonly #claimedMillis: (from: number, to: number) => ByRank;
  #until = -Infinity;
  #claimedAt = -Infinity;

  constructor(samples: Track<Power>, claimedMillis: (from: number, to: number) => ByRank) {
    this.#samples = samples;
    this.#claimedMillis = claimedMillis;
  }

  /** The ledger has reached `time`. */
  pass(time: number): void {
    while ((this.#cells.at(0)?.to ?? Infinity) <= time) this.#cells.shift();
    this.#until = Math.max(this.#until, time);
  }

  /**
   * The cells between two times, or `undefined` if their claims or samples are not known yet. With `final`, as many
   * as there are.
   */
  between(from: number, to: number, known: number, final: boolean): Cell[] | undefined {
    const cells = this.#cells;
    const samples = this.#samples;
    const sampled = samples.frontier > -Infinity;
    if (!final && this.#until < to && (known < to || (sampled && samples.frontier < to))) return undefined;
    while (this.#until < Math.min(to, known)) {
      const start = this.#until;
      const next = samples.endingAfter(start);
      const sample = next && next.from <= start ? next : undefined;
      const limit = sampled && !final ? Math.min(known, samples.frontier) : known;
      // A sample is never cut while more of its claims are still to come.
      if (sample && sample.to > known && !final) return undefined;
      const end = Math.min(limit, sample?.to ?? Math.min(start + CELL_MILLIS, next?.from ?? Infinity));
      const open = this.#claimedMillis(start, end);
      if (open[RUNNING] > 0) this.#claimedAt = end;
      cells.push({ from: start, to: end, open, watts: sample?.value.watts, claimedAt: this.#claimedAt });
      this.#until = end;
    }
    const found: Cell[] = [];
    let index = firstIndex(cells.length, (at) => (cells.at(at)?.to ?? Infinity) > from);
    for (let cell = cells.at(index); cell && cell.from < to; cell = cells.at(++index)) found.push(cell);
    return found;
  }
}

export function isFull({ from, to, open }: Cell, rank: 0 | 1 | 2): boolean {
  return open[rank] > to - from - 1e-3;
}

/**
 * How many of the ring's next samples must be placed as one. A sample near a claim's edge may be on the wrong side of
 * it, and power takes a while to fall, so an edge is taken with the sample before it and with its fading tail.
 */
export function samplesTogether(cells: readonly Cell[], backgroundWatts: number): number {
  const rank = RANKS.find((one) => cells.slice(0, 2).some(({ open }) => open[one] > 0));
  const [first, second] = cells;
  if (rank === undefined || !first || second?.watts === undefined) return 1;
  if (isFull(first, rank) && isFull(second, rank)) return 1;
  const ahead = cells.slice(
    0,
    Math.max(
      0,
      cells.findIndex(({ watts }) => watts === undefined),
    ) || undefined,
  );
  const claimed = (at: number): boolean => (ahead[at]?.open[rank] ?? 0) > 0;
  let count = claimed(1) ? 2 : 1;
  // A claim's start goes with its first whole sample, which is as far as a ramp moves it.
  if (claimed(count)) return count === 2 && !claimed(0) && !isFull(second, rank) && claimed(3) ? 3 : count;

  const excess = (at: number): number => (ahead[at]?.watts ?? 0) - backgroundWatts;
  const edge = count;
  const height = Math.max(excess(0), excess(edge - 1));
  while (count < ahead.length && !claimed(count) && excess(count) > FADED * height) {
    // Power that rises again, or never falls, is somebody else's work.
    if (count > edge && excess(count) > excess(count - 1) + FADED * height) return edge;
    count++;
  }
  return count === ahead.length && excess(count - 1) > FALLEN * height ? edge : count;
}
