import { Lines } from '../../ledger/lines.ts';
import { Queues } from '../../ledger/queues.ts';
import { type Elsewhere, type Phase, rankOf, type ServerSum, type Terms, weightOf } from '../../ledger/terms.ts';
import type { ByRank, Rank } from '../../model/ranks.ts';
import { type ClaimChange, cellOf, GRID_MILLIS, type SumChange } from '../protocol/claims.ts';

interface Sum {
  group: number;
  rank: Rank;
  server: string;
  count: number;
  weight: number;
}

/** A claim that the poller follows by itself. */
interface SingleClaim {
  process: ProcessClaims;
  terms: Terms | undefined;
  waiting: boolean;
  phase?: Phase;
  /** What its process was last told of its place in a line. */
  told?: { prefill: number; phase: Phase };
}

/** One process's claims. */
export class ProcessClaims {
  /** By group, the UUIDs that a claim takes. */
  groups: readonly (readonly string[])[] = [];
  /** Under protocol 1 a claim that waits takes nothing, and so is not counted. */
  countsWaiting = false;
  readonly singles = new Map<number, SingleClaim>();
  readonly sums = new Map<string, Sum>();
  /** By key: how many of a queue's members are its own, and how many of those run. */
  readonly queues = new Map<string, { members: number; running: number; told: number }>();
  /** By UUID: what it was last told of the others. */
  readonly told = new Map<string, string>();
  /** What it has yet to be sent. */
  steps: Elsewhere[] = [];
  changedAt = -Infinity;
}

/** The claims on one GPU, of one process or of all. */
class Tally {
  readonly counts: ByRank = [0, 0, 0];
  readonly servers = new Map<string, ServerSum>();

  add({ rank, server, count, weight }: Sum): void {
    this.counts[rank] += count;
    if (server === '') return;
    const [, , before = 0, weighed = 0] = this.servers.get(`${rank} ${server}`) ?? [];
    this.servers.set(`${rank} ${server}`, [rank, server, before + count, weighed + weight]);
  }

  /** Only the servers that `own` has claims on are of any use to it. */
  without(own: Tally): { counts: ByRank; servers?: ServerSum[] } {
    const others = (rank: Rank): number => this.counts[rank] - own.counts[rank];
    const servers = [...own.servers].flatMap(([key, [rank, server, count, weight]]): ServerSum[] => {
      const [, , all = 0, allWeight = 0] = this.servers.get(key) ?? [];
      return all > count ? [[rank, server, all - count, allWeight - weight]] : [];
    });
    return { counts: [others(0), others(1), others(2)], servers: servers.length > 0 ? servers : undefined };
  }
}

const NOBODY = JSON.stringify(new Tally().without(new Tally()));

/** The poller's view of every process's claims. It tells each process what the others held, and when. */
export class HostClaims {
  readonly #processes = new Set<ProcessClaims>();
  readonly #queues = new Queues<SingleClaim>((claim, waiting) => this.#restate(claim, claim.terms, waiting));
  readonly #lines = new Lines<SingleClaim>((claim, phase) => this.#recount(claim, { phase }));
  readonly #changedPhases = new Set<SingleClaim>();
  readonly #changedDevices = new Set<string>();
  readonly #changedQueues = new Set<string>();
  #events: { time: number; act(): void }[] = [];
  #time = -Infinity;
  /** The date of what is being applied. */
  #date = -Infinity;

  join(): ProcessClaims {
    const process = new ProcessClaims();
    this.#processes.add(process);
    return process;
  }

  regroup(process: ProcessClaims, time: number, groups: ProcessClaims['groups']): void {
    const uuids = [...process.groups, ...groups].flat();
    process.groups = groups;
    this.#at(process, time, () => {
      for (const uuid of uuids) this.#changedDevices.add(uuid);
    });
  }

  change(process: ProcessClaims, { id, time, seat }: ClaimChange): void {
    this.#at(process, time, () => this.#setSingle(process, id, seat));
  }

  changeSum(process: ProcessClaims, [time, group, rank, server, count, weight]: SumChange): void {
    this.#at(process, time, () => this.#add(process, { group, rank, server, count, weight }));
  }

  leave(process: ProcessClaims, time: number): void {
    this.#at(process, Math.max(time, process.changedAt), () => {
      for (const id of process.singles.keys()) this.#setSingle(process, id, undefined);
      for (const uuid of process.groups.flat()) this.#changedDevices.add(uuid);
      this.#processes.delete(process);
    });
  }

  /** Applies what happened before `time`, and returns the time up to which each process's steps are complete. */
  advance(time: number): number {
    const until = Math.floor(time / GRID_MILLIS) * GRID_MILLIS;
    this.#events.sort((a, b) => a.time - b.time);
    let cell = this.#time + GRID_MILLIS;
    let applied = 0;
    for (;;) {
      const event = this.#events[applied];
      const date = Math.min(event?.time ?? Infinity, this.#lines.due);
      if (date > until || cell > until) break;
      if (date > cell) {
        this.#publish(cell);
        cell = cellOf(date);
      }
      this.#date = Math.max(date, this.#time);
      if (event?.time === date) {
        event.act();
        applied++;
      } else this.#lines.advance(this.#date);
    }
    this.#publish(cell);
    this.#events = this.#events.slice(applied);
    this.#time = Math.max(this.#time, until);
    return this.#time;
  }

  #at(process: ProcessClaims, time: number, act: () => void): void {
    process.changedAt = Math.max(process.changedAt, time);
    this.#events.push({ time, act });
  }

  #setSingle(process: ProcessClaims, id: number, terms: Terms | undefined): void {
    const claim = process.singles.get(id) ?? { process, terms: undefined, waiting: false };
    if (terms) process.singles.set(id, claim);
    else process.singles.delete(id);
    this.#restate(claim, terms, this.#queues.move(claim, claim.terms?.queue, terms?.queue));
  }

  #restate(claim: SingleClaim, terms: Terms | undefined, waiting: boolean): void {
    const phase = this.#lines.move(claim, this.#date, waiting ? undefined : terms);
    this.#recount(claim, { terms, waiting, phase });
  }

  #recount(claim: SingleClaim, change: Partial<SingleClaim>): void {
    this.#count(claim, -1);
    Object.assign(claim, change);
    this.#count(claim, 1);
    // A process that is alone has the same line, and may still change its past.
    if (claim.told || (claim.phase && this.#processes.size > 1)) this.#changedPhases.add(claim);
  }

  #count({ process, terms, waiting, phase }: SingleClaim, count: 1 | -1): void {
    if (!terms) return;
    const { group, server = '', queue } = terms;
    if (!waiting || process.countsWaiting) {
      this.#add(process, {
        group,
        rank: rankOf(terms, waiting),
        server,
        count,
        weight: count * weightOf(terms, phase),
      });
    }
    if (!queue) return;
    const own = process.queues.get(queue.key) ?? { members: 0, running: 0, told: 0 };
    process.queues.set(queue.key, own);
    own.members += count;
    if (!waiting) own.running += count;
    this.#changedQueues.add(queue.key);
  }

  #add(process: ProcessClaims, change: Sum): void {
    const key = `${change.group} ${change.rank} ${change.server}`;
    const { count = 0, weight = 0 } = process.sums.get(key) ?? {};
    if (count + change.count === 0) process.sums.delete(key);
    else process.sums.set(key, { ...change, count: count + change.count, weight: weight + change.weight });
    for (const uuid of process.groups[change.group] ?? []) this.#changedDevices.add(uuid);
  }

  /** What changed in the cell that ends at `end` is dated to the cell's middle. */
  #publish(end: number): void {
    const time = end - GRID_MILLIS / 2;
    for (const uuid of this.#changedDevices) this.#publishDevice(uuid, time);
    for (const key of this.#changedQueues) this.#publishQueue(key, time);
    for (const claim of this.#changedPhases) publishPhase(claim, time);
    this.#changedPhases.clear();
    this.#changedDevices.clear();
    this.#changedQueues.clear();
  }

  #publishDevice(uuid: string, time: number): void {
    const all = new Tally();
    const tallies = [...this.#processes].map((process) => {
      const own = new Tally();
      for (const sum of process.sums.values()) {
        // No process that works as it should has a sum below zero, and one that does must not raise others' shares.
        if (sum.count < 0 || sum.weight <= 0 || !process.groups[sum.group]?.includes(uuid)) continue;
        own.add(sum);
        all.add(sum);
      }
      return { process, own };
    });
    for (const { process, own } of tallies) {
      const others = all.without(own);
      const text = JSON.stringify(others);
      if (text === (process.told.get(uuid) ?? NOBODY)) continue;
      process.told.set(uuid, text);
      process.steps.push({ time, uuid, ...others });
    }
  }

  #publishQueue(key: string, time: number): void {
    let running = 0;
    for (const { queues } of this.#processes) running += queues.get(key)?.running ?? 0;
    for (const { queues, steps } of this.#processes) {
      const own = queues.get(key);
      if (!own) continue;
      const taken = own.members > 0 ? running - own.running : 0;
      if (taken !== own.told) steps.push({ time, queue: key, taken });
      own.told = taken;
      if (own.members === 0) queues.delete(key);
    }
  }
}

function publishPhase(claim: SingleClaim, time: number): void {
  const { process, terms, phase, told } = claim;
  claim.told = terms?.prefill && phase && { prefill: terms.prefill.id, phase };
  const same = told?.prefill === claim.told?.prefill;
  if (told && !same) process.steps.push({ time, prefill: told.prefill });
  if (claim.told && !(same && told?.phase === phase)) process.steps.push({ time, ...claim.told });
}
