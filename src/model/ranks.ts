/**
 * A claim takes its share only while no claim of a better rank is on the same GPU.
 * - `RUNNING`: the usual case.
 * - `YIELDING`: it is presumed to be waiting, or to have leaked.
 * - `TENTATIVE`: it may turn out to run elsewhere.
 */
export const RUNNING = 0;
export const YIELDING = 1;
export const TENTATIVE = 2;
export const NO_RANK = 3;
export type Rank = typeof RUNNING | typeof YIELDING | typeof TENTATIVE;
export type RankOrNone = Rank | typeof NO_RANK;
export const RANKS: readonly Rank[] = [RUNNING, YIELDING, TENTATIVE];

/** A number for each rank. */
export type ByRank = [number, number, number];

export function bestRank(counts: ByRank): RankOrNone {
  return counts[RUNNING] > 0 ? RUNNING : counts[YIELDING] > 0 ? YIELDING : counts[TENTATIVE] > 0 ? TENTATIVE : NO_RANK;
}
