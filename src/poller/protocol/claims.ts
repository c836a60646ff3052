// How a process tells the poller of its claims.
import type { Amount, LateNotice, Terms } from '../../ledger/terms.ts';
import type { Rank } from '../../model/ranks.ts';

/**
 * Other processes' claims are sampled on this grid, which bounds what is sent and read however busy the host is.
 * Sampling has no bias: a claim shorter than the grid is seen in proportion to its length.
 */
export const GRID_MILLIS = 2;
/** A message holds at most this many changes, and as many sums. */
export const MESSAGE_ITEMS = 2000;

/** The end of the grid's cell that holds `time`. */
export function cellOf(time: number): number {
  return Math.ceil(time / GRID_MILLIS) * GRID_MILLIS;
}

/** From `time` on, claim `id` has these terms, or none. Protocol 1 named them `seat`, and sends every claim so. */
export interface ClaimChange {
  id: number;
  time: number;
  seat?: Terms;
}

/** At `time`, claims that are in no queue or line grew by this number and weight. `server` is empty where there is none. */
export type SumChange = [time: number, group: number, rank: Rank, server: string, count: number, weight: number];

/** By UUID, what claims took and did not keep. Protocol 1 has only the joules. */
export interface Returned {
  returned?: Record<string, number>;
  returnedMillis?: Record<string, number>;
}

export function packReturned(amounts: Record<string, Amount>): Returned {
  const entries = Object.entries(amounts);
  const each = (key: keyof Amount): Record<string, number> =>
    Object.fromEntries(entries.map(([uuid, amount]) => [uuid, amount[key]]));
  return { returned: each('joules'), returnedMillis: each('millis') };
}

export function unpackReturned({ returned = {}, returnedMillis }: Returned): [uuid: string, amount: Amount][] {
  return Object.entries(returned).map(([uuid, joules]) => [uuid, { joules, millis: returnedMillis?.[uuid] ?? 0 }]);
}

export interface ClaimsMessage extends Returned {
  type: 'claims';
  changes: ClaimChange[];
  /** Since protocol 2. */
  sums?: SumChange[];
  late?: LateNotice[];
  /** By UUID, what its open claims have taken so far. If the process ends, that is returned for it. */
  outstanding?: Record<string, Amount>;
}
