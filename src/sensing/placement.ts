import { type ByRank, NO_RANK, RANKS, type RankOrNone } from '../model/ranks.ts';

/**
 * Spreads one interval's mean over the interval. What lies above the level of the last claim-free interval is put
 * where claims were open, which is how a span shorter than the sensor's period gets a useful figure.
 */
export class Placement {
  #rank: RankOrNone = NO_RANK;
  #inside = 0;
  #outside = 0;
  /** By rank: the level with no claim of that rank or better. */
  readonly #free = RANKS.map(() => ({ base: NaN, latest: NaN, followsClaim: false }));

  /** The level of the last interval without a running claim. NaN until there has been one. */
  get background(): number {
    return this.#free[0]?.base ?? NaN;
  }

  /** The level while the best claim open has rank `top`. */
  levelWhen(top: RankOrNone): number {
    return top <= this.#rank ? this.#inside : this.#outside;
  }

  /**
   * @param claimed by rank: for how long a claim of that rank or better was open.
   * @param ceiling nothing is placed above this; pass 0 to spread the mean evenly.
   * @param noise an excess this small is not worth placing.
   */
  place(mean: number, millis: number, claimed: ByRank, ceiling: number, noise: number): void {
    this.#rank = NO_RANK;
    this.#inside = mean;
    this.#outside = mean;
    let found = false;
    for (const rank of RANKS) {
      const free = this.#free[rank];
      if (!free) continue;
      const open = claimed[rank];
      if (open === 0) {
        // Work often trails its span into the next interval, so a rise there needs a second witness.
        free.base = free.followsClaim && free.latest < mean ? free.latest : mean;
        free.latest = mean;
      } else if (!found) {
        found = true;
        if (mean > free.base + noise && mean < ceiling && open < millis - 1e-6) {
          this.#rank = rank;
          this.#inside = Math.min(ceiling, free.base + ((mean - free.base) * millis) / open);
          this.#outside = Math.max(0, (mean * millis - this.#inside * open) / (millis - open));
        }
      }
      free.followsClaim = open > 0;
    }
  }
}
