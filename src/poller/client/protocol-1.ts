import type { ClaimChange, SumChange } from '../protocol/claims.ts';

/** A poller of protocol 1 knows no sums, so it is told of as many made-up claims as each sum counts. */
export class MadeUpClaims {
  readonly #open = new Map<string, ClaimChange[]>();
  readonly #nextId: () => number;

  constructor(nextId: () => number) {
    this.#nextId = nextId;
  }

  changesFor([time, group, rank, , count]: SumChange): ClaimChange[] {
    const open = this.#open.get(`${group} ${rank}`) ?? [];
    this.#open.set(`${group} ${rank}`, open);
    if (count < 0) return open.splice(count).map((change) => ended(change, time));
    const added = Array.from({ length: count }, () => ({ id: this.#nextId(), time, seat: { rank, group } }));
    for (const change of added) open.push(change);
    return added;
  }

  endAll(time: number): ClaimChange[] {
    return [...this.#open.values()].flat().map((change) => ended(change, time));
  }
}

/** The poller sorts by time, so an end must not be dated before its start. */
function ended({ id, time: start }: ClaimChange, time: number): ClaimChange {
  return { id, time: Math.max(start, time) };
}
