import { type ByRank, bestRank, NO_RANK, RANKS, type Rank, type RankOrNone } from '../model/ranks.ts';
import { add, emptyTotals, type Totals } from '../sensing/totals.ts';
import { type Amount, type Phase, type ServerSum, type Terms, weightOf } from './terms.ts';

/** The split's running integrals. */
export const Column = {
  /** While nobody claimed. */
  untakenJoules: 0,
  untakenMillis: 1,
  /** Claims beyond the first, times milliseconds. */
  otherClaims: 2,
  contendedMillis: 3,
  /** Drawn while other processes claimed, if the split leaves that to them. */
  cededJoules: 4,
  /** Three of each, by rank: what one claim gets in the first step. */
  joulesEach: 5,
  millisEach: 8,
} as const;

/** The claims of one rank on one server, or on none. */
class Part {
  count = 0;
  weight = 0;
  /** Running integrals of what a weight of 1 gets, and the rank's own when they were last brought up to date. */
  joules = 0;
  millis = 0;
  joulesEach = 0;
  millisEach = 0;
  elsewhere: ServerSum | undefined;
  readonly rank: Rank;
  readonly server: string;

  constructor(rank: Rank, server: string) {
    this.rank = rank;
    this.server = server;
  }
}

/** A time in which a claim's rank and weight stayed the same. */
export interface Stint {
  rank: Rank;
  from: number;
  to: number;
  joules: number;
  millis: number;
  /** What each claim of its rank got meanwhile in the first step. */
  joulesEach: number;
  millisEach: number;
}

/** Enough to take back what followed a backdated end, unless a claim changes very often. */
const STINTS_KEPT = 16;

/** What one claim has taken of one GPU, up to its latest move. */
export class Share {
  joules = 0;
  millis = 0;
  claimedMillis = 0;
  /** Weights have given it more or less than an equal part. */
  weighed = false;
  readonly stints: Stint[] = [];
  /** The stint under way, whose figures are still the running integrals at its start. */
  current: Stint | undefined;
  part: Part | undefined;
  weight = 0;
}

/**
 * Divides one GPU among the claims of the best rank, in two steps: among servers by their number of claims, and
 * within a server by weight. Both are running integrals, so nothing here costs more when more claims are open.
 */
export class Split {
  readonly totals: Totals = emptyTotals(Column.millisEach + RANKS.length);
  /** In every process. */
  readonly counts: ByRank = [0, 0, 0];
  elsewhere: ByRank = [0, 0, 0];
  top: RankOrNone = NO_RANK;
  readonly #parts = [new Map<string, Part>(), new Map<string, Part>(), new Map<string, Part>()] as const;
  #servers: readonly ServerSum[] = [];

  /** Gives out what the GPU drew over `millis`, of which `gpuMillis` count as its time. */
  add(joules: number, gpuMillis: number, millis: number): void {
    const { totals, top } = this;
    const count = top === NO_RANK ? 1 : this.counts[top];
    add(totals, top === NO_RANK ? Column.untakenJoules : Column.joulesEach + top, joules / count);
    add(totals, top === NO_RANK ? Column.untakenMillis : Column.millisEach + top, gpuMillis / count);
    if (count === 1) return;
    add(totals, Column.otherClaims, (count - 1) * millis);
    add(totals, Column.contendedMillis, millis);
  }

  /** Ends the share's stint, and starts another if there are `terms`. */
  move(share: Share, time: number, terms: Terms | undefined, rank: Rank, phase?: Phase): void {
    this.pause(share, time);
    if (share.part) this.#count(share.part, -1, -share.weight);
    share.part = terms && this.#partOf(rank, terms.server ?? '');
    share.weight = terms ? weightOf(terms, phase) : 0;
    if (share.part) this.#count(share.part, 1, share.weight);
    this.resume(share, time);
  }

  /** Brings the share's figures up to `time`. */
  pause(share: Share, time: number): void {
    const { part, weight, current: stint } = share;
    if (!part || !stint) return;
    share.current = undefined;
    if (time === stint.from) return;
    this.#catchUp(part);
    stint.to = time;
    stint.joules = weight * (part.joules - stint.joules);
    stint.millis = weight * (part.millis - stint.millis);
    stint.joulesEach = part.joulesEach - stint.joulesEach;
    stint.millisEach = part.millisEach - stint.millisEach;
    share.weighed ||= Math.abs(stint.millis - stint.millisEach) > 1e-3;
    share.joules += stint.joules;
    share.millis += stint.millis;
    share.claimedMillis += time - stint.from;
    if (share.stints.push(stint) > STINTS_KEPT) share.stints.shift();
  }

  resume(share: Share, time: number): void {
    if (!share.part) return;
    const { rank, joules, millis, joulesEach, millisEach } = this.#catchUp(share.part);
    share.current = { rank, from: time, to: time, joules, millis, joulesEach, millisEach };
  }

  /** All that the share has taken so far. */
  takenBy({ joules, millis, part, weight, current }: Share): Amount {
    if (!part || !current) return { joules, millis };
    this.#catchUp(part);
    return {
      joules: joules + weight * (part.joules - current.joules),
      millis: millis + weight * (part.millis - current.millis),
    };
  }

  setElsewhere(counts: ByRank, servers: readonly ServerSum[] = []): void {
    this.#servers = servers;
    for (const rank of RANKS) {
      this.counts[rank] += counts[rank] - this.elsewhere[rank];
      for (const part of this.#parts[rank].values()) this.#catchUp(part).elsewhere = this.#sumOf(part);
    }
    this.elsewhere = counts;
    this.top = bestRank(this.counts);
  }

  #sumOf(part: Part): ServerSum | undefined {
    return this.#servers.find(([rank, server]) => rank === part.rank && server === part.server);
  }

  #partOf(rank: Rank, server: string): Part {
    let part = this.#parts[rank].get(server);
    if (!part) {
      part = new Part(rank, server);
      part.elsewhere = this.#sumOf(part);
      this.#parts[rank].set(server, part);
    }
    return part;
  }

  #count(part: Part, count: number, weight: number): void {
    this.#catchUp(part);
    part.count += count;
    part.weight += weight;
    if (part.count === 0) this.#parts[part.rank].delete(part.server);
    this.counts[part.rank] += count;
    this.top = bestRank(this.counts);
  }

  /** Call before the part's claims change, here or elsewhere. */
  #catchUp(part: Part): Part {
    const joulesEach = this.totals[Column.joulesEach + part.rank] ?? 0;
    const millisEach = this.totals[Column.millisEach + part.rank] ?? 0;
    if (part.count > 0) {
      const claimsPerWeight = (part.count + (part.elsewhere?.[2] ?? 0)) / (part.weight + (part.elsewhere?.[3] ?? 0));
      part.joules += (joulesEach - part.joulesEach) * claimsPerWeight;
      part.millis += (millisEach - part.millisEach) * claimsPerWeight;
    }
    part.joulesEach = joulesEach;
    part.millisEach = millisEach;
    return part;
  }
}
