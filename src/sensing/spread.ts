import { clamp } from '../model/numbers.ts';
import { NO_RANK, RANKS, type RankOrNone, RUNNING } from '../model/ranks.ts';
import { type Cell, isFull, type Outlook, TAIL_MILLIS } from './outlook.ts';
import type { Activity, Timeline } from './timeline.ts';
import type { Segment, Track } from './track.ts';

/** The weight of a moment with no sign of work, and of a claimed one in which power shows none. */
const UNLIKELY = 0.002;
const CLAIMED = 0.1;
/** Power within this share of itself is steady. */
const STEADY = 0.15;
/** Power that falls to this share of itself shows that the work has stopped. */
const STOPPED = 0.6;

/** What the intervals that reach one cell have put there. */
interface Portion {
  cover: number;
  /** By the best rank present. */
  levels: [number, number, number, number];
  /** The highest of their values, and whether one of them was filled by the work that this cell is part of. */
  highest: number;
  shown: boolean;
}

/**
 * Places an activity sensor whose intervals are not dated exactly. Each moment belongs to the intervals around it by
 * how likely it is to lie in each, and an interval's excess over the background goes to its moments by the signs of
 * work in them: claims, and power above the background's. No activity is made or lost.
 */
export class Spread {
  /** The level when nothing was last claimed and power was steady, or 0 once power has fallen well below that. NaN at first. */
  background = NaN;
  #backgroundWatts = NaN;
  #inferred = false;
  readonly #track: Track<Activity>;
  readonly #outlook: Outlook;
  readonly #timeline: Timeline;
  readonly #portions = new Map<Cell, Portion>();
  #placedTo = -Infinity;
  #entered: Portion | undefined;
  #ceiling = 0;
  /** Activity, times milliseconds, that did not fit under the ceiling. */
  #carried = 0;

  constructor(track: Track<Activity>, outlook: Outlook, timeline: Timeline) {
    this.#timeline = timeline;
    this.#track = track;
    this.#outlook = outlook;
  }

  /** Places every interval that can reach `cell`, and says whether all of those have come. */
  prepare(cell: Cell, known: number, final: boolean): boolean {
    const track = this.#track;
    for (let next = track.endingAfter(this.#placedTo); next; next = track.endingAfter(this.#placedTo)) {
      const blur = next.value.blurMillis;
      if (next.from - blur >= cell.to) return true;
      if (blur > 0) {
        const cells = this.#outlook.between(Math.max(cell.from, next.from - blur), next.to + blur, known, final);
        if (!cells) return false;
        this.#place(next, cells);
      }
      this.#placedTo = next.to;
    }
    const blur = track.endingAfter(cell.from)?.value.blurMillis ?? 0;
    return final || blur === 0 || track.frontier - blur >= cell.to;
  }

  enter(cell: Cell): void {
    this.#entered = this.#portions.get(cell);
    this.#flatten(this.#entered, cell.open[RUNNING]);
    for (const passed of this.#portions.keys()) {
      if (passed.from > cell.from) break;
      this.#portions.delete(passed);
    }
  }

  /** In the cell that was last entered, while the best claim open has rank `top`. */
  levelWhen(top: RankOrNone): number | undefined {
    const portion = this.#entered;
    return portion?.cover ? portion.levels[top] / portion.cover : undefined;
  }

  /**
   * A sensor that is less late than supposed piles up at the start of the work what belongs at its end. So once it has
   * shown the work's level, no moment gets more, and the rest is carried on to where there is room.
   */
  #flatten(portion: Portion | undefined, millis: number): void {
    if (!portion?.cover || millis === 0) {
      this.#carried = 0;
      return;
    }
    if (portion.shown) this.#ceiling = portion.highest;
    const room = (this.#ceiling - portion.levels[RUNNING] / portion.cover) * millis;
    const moved = Math.min(this.#carried, portion.shown ? room : Math.max(0, room));
    this.#carried -= moved;
    portion.levels[RUNNING] += (moved / millis) * portion.cover;
  }

  #place({ from, to, value: { ratio, blurMillis } }: Segment<Activity>, cells: readonly Cell[]): void {
    const after = (edge: number, cell: Cell): number =>
      clamp(0.5 + ((cell.from + cell.to) / 2 - edge) / (2 * blurMillis), 0, 1);
    // A leaked span that is always open says nothing of where the work was.
    const rank = RANKS.find(
      (one) =>
        cells.some(({ open }) => open[one] > 0) && (one === RUNNING || !cells.every((cell) => isFull(cell, one))),
    );
    if (rank === undefined) this.#learnBackground(ratio, cells);
    else this.#inferBackground(cells);

    const raised = (watts = NaN): number => clamp((watts / this.#backgroundWatts - 1.1) / 0.3, 0, 1) || 0;
    // Power beside a claim is that claim's, blurred, unless it lasts beyond the blur.
    const unclaimedWatts = (cell: Cell, at: number): number => {
      const { claimedAt, watts } = cell;
      if ((cells[at + 1]?.open[RUNNING] ?? 0) > 0)
        return Math.min(cells[at - 1]?.watts ?? NaN, cells[at - 2]?.watts ?? NaN);
      const beside = watts === undefined || cell.from - claimedAt < TAIL_MILLIS;
      return beside ? this.#timeline.leastWatts(claimedAt, claimedAt + TAIL_MILLIS) : watts;
    };
    let [covered, weighed] = [0, 0];
    const parts = cells.map((cell, at) => {
      const [before, next] = [cells[at - 1], cells[at + 1]];
      const part = after(from, cell) - after(to, cell);
      const open = rank === undefined ? 0 : cell.open[rank];
      const inside =
        cell.watts === undefined
          ? 1
          : Math.max(CLAIMED, raised(before?.watts), raised(cell.watts), raised(next?.watts));
      const outside = UNLIKELY + raised(unclaimedWatts(cell, at));
      covered += part * (cell.to - cell.from);
      weighed += part * (inside * open + outside * (cell.to - cell.from - open));
      return { cell, part, inside, outside };
    });

    const base = ratio > this.background ? this.background : ratio;
    const rate = weighed > 0 ? ((ratio - base) * covered) / weighed : 0;
    const lastBreak = parts.findLastIndex(({ cell, inside }) => inside < 1 || !isFull(cell, RUNNING));
    const filled = (cells[lastBreak + 1]?.from ?? Infinity) <= from;
    for (const [at, { cell, part, inside, outside }] of parts.entries()) {
      const portion = this.#portions.get(cell) ?? { cover: 0, levels: [0, 0, 0, 0], highest: 0, shown: false };
      portion.highest = Math.max(portion.highest, ratio);
      portion.shown ||= filled && at >= lastBreak;
      this.#portions.set(cell, portion);
      portion.cover += part;
      for (const top of TOPS) portion.levels[top] += part * (base + rate * (top <= (rank ?? -1) ? inside : outside));
    }
  }

  #learnBackground(ratio: number, cells: readonly Cell[]): void {
    const from = cells[0]?.from ?? NaN;
    const watts = cells.flatMap((cell) => cell.watts ?? []);
    const [least, most] = [Math.min(...watts), Math.max(...watts)];
    if (most > (1 + STEADY) * least && watts.length > 0 && !(ratio < this.background)) return;
    this.background = ratio;
    this.#inferred = false;
    this.#backgroundWatts = watts.length > 0 ? least : this.#timeline.leastWatts(from, from + TAIL_MILLIS);
  }

  /** Under steady traffic no whole interval is free of claims, but the ring sees into the gaps. */
  #inferBackground(cells: readonly Cell[]): void {
    const watts = cells.flatMap((cell) => cell.watts ?? []);
    const least = Math.min(...watts);
    const known = this.#backgroundWatts || Math.max(...watts);
    if (!(least < (this.#inferred ? 1 : STOPPED) * known)) return;
    this.background = 0;
    this.#backgroundWatts = least;
    this.#inferred = true;
  }
}

const TOPS = [...RANKS, NO_RANK] as const;
