/**
 * A claim takes its share only while no claim of a lower rank is on the same GPU.
 * - `FIRM`: the usual case.
 * - `STALE`: it may have leaked.
 * - `TENTATIVE`: it may turn out to run elsewhere.
 */
export const FIRM = 0;
export const STALE = 1;
export const TENTATIVE = 2;
export const UNSEATED = 3;
export type Rank = typeof FIRM | typeof STALE | typeof TENTATIVE;
export type RankOrNone = Rank | typeof UNSEATED;
export const RANKS: readonly Rank[] = [FIRM, STALE, TENTATIVE];

/** How many claims there are of each rank. */
export type Counts = [number, number, number];

export interface QueueRule {
  /** Opaque, and the same in every process for the same server and model. */
  key: string;
  limit: number;
}

/** A claim's place in the split. */
export interface Seat {
  rank: Rank;
  /** Which list of GPUs: 0 is the process's own, and the rest come from `servers`. */
  group: number;
  queue?: QueueRule;
}

/** From `time` on, claim `id` has this seat, or none. It is all that other processes learn of a span. */
export interface SeatChange {
  id: number;
  time: number;
  seat?: Seat;
}

/** From `time` on, other processes hold these claims on a GPU, or this many of a queue's places. */
export type Elsewhere = { time: number; uuid: string; counts: Counts } | { time: number; queue: string; taken: number };
