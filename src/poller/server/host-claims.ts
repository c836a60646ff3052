import { Queue } from '../../ledger/queue.ts';
import type { Counts, Elsewhere, Rank, Seat, SeatChange } from '../../ledger/terms.ts';

/**
 * Other processes' claims are sampled on this grid, which bounds what a member must read however busy the host is.
 * Sampling has no bias: a claim shorter than the grid is seen in proportion to its length.
 */
const GRID_MILLIS = 2;

interface Place {
  member: Member;
  seat: Seat;
  uuids: readonly string[];
}

/** One process at the poller. */
export class Member {
  /** By group, the UUIDs that a seat claims. */
  groups: readonly (readonly string[])[] = [];
  readonly places = new Map<number, Place>();
  readonly counts = new Map<string, Counts>();
  readonly told = new Map<string, Counts>();
  readonly queues = new Map<string, { places: number; admitted: number; told: number }>();
  /** What it has yet to be sent. */
  steps: Elsewhere[] = [];
  changedAt = -Infinity;
}

interface SharedQueue {
  queue: Queue<Place>;
  admitted: number;
  members: Set<Member>;
}

/** The poller's view of every process's claims. It tells each process how many the others held, and when. */
export class HostClaims {
  readonly #members = new Set<Member>();
  readonly #totals = new Map<string, Counts>();
  readonly #queues = new Map<string, SharedQueue>();
  readonly #changedDevices = new Set<string>();
  readonly #changedQueues = new Set<string>();
  #events: { time: number; member: Member; change: SeatChange | 'leave' | 'regroup' }[] = [];
  #time = -Infinity;

  join(time: number): Member {
    const member = new Member();
    this.#members.add(member);
    this.regroup(member, time, []);
    return member;
  }

  regroup(member: Member, time: number, groups: Member['groups']): void {
    member.groups = groups;
    this.#events.push({ time, member, change: 'regroup' });
  }

  change(member: Member, change: SeatChange): void {
    member.changedAt = Math.max(member.changedAt, change.time);
    this.#events.push({ time: change.time, member, change });
  }

  leave(member: Member, time: number): void {
    this.#events.push({ time: Math.max(time, member.changedAt), member, change: 'leave' });
  }

  /** Applies what happened before `time`, and returns the time up to which each member's steps are complete. */
  advance(time: number): number {
    const until = Math.floor(time / GRID_MILLIS) * GRID_MILLIS;
    this.#events.sort((a, b) => a.time - b.time);
    let cell = this.#time + GRID_MILLIS;
    let applied = 0;
    for (const { time: at, member, change } of this.#events) {
      if (at > until || cell > until) break;
      if (at > cell) {
        this.#publish(cell);
        cell = Math.ceil(at / GRID_MILLIS) * GRID_MILLIS;
      }
      this.#apply(member, change);
      applied++;
    }
    this.#publish(cell);
    this.#events = this.#events.slice(applied);
    this.#time = Math.max(this.#time, until);
    return this.#time;
  }

  #apply(member: Member, change: SeatChange | 'leave' | 'regroup'): void {
    if (change === 'leave') {
      for (const id of member.places.keys()) this.#seat(member, id, undefined);
      this.#members.delete(member);
    } else if (change === 'regroup') {
      for (const [id, { seat, uuids }] of [...member.places]) {
        if (String(uuids) !== String(member.groups[seat.group] ?? [])) this.#seat(member, id, seat);
      }
      for (const uuid of this.#totals.keys()) this.#changedDevices.add(uuid);
    } else {
      this.#seat(member, change.id, change.seat);
    }
  }

  #seat(member: Member, id: number, seat: Seat | undefined): void {
    const old = member.places.get(id);
    if (old) {
      member.places.delete(id);
      if (old.seat.queue) this.#queueOf(old, old.seat.queue, -1).leave(old);
      else this.#count(old, -1);
    }
    if (!seat) return;
    const place = { member, seat, uuids: member.groups[seat.group] ?? [] };
    member.places.set(id, place);
    if (seat.queue) this.#queueOf(place, seat.queue, 1).join(place);
    else this.#count(place, 1);
  }

  #queueOf({ member }: Place, { key, limit }: NonNullable<Seat['queue']>, places: number): Queue<Place> {
    const shared = getOrAdd(this.#queues, key, () => {
      const queue = new Queue<Place>(limit, (place, admitted) => {
        const step = admitted ? 1 : -1;
        created.admitted += step;
        const own = place.member.queues.get(key);
        if (own) own.admitted += step;
        this.#count(place, step);
      });
      const created: SharedQueue = { queue, admitted: 0, members: new Set() };
      return created;
    });
    shared.members.add(member);
    getOrAdd(member.queues, key, () => ({ places: 0, admitted: 0, told: 0 })).places += places;
    this.#changedQueues.add(key);
    return shared.queue;
  }

  #count({ member, seat, uuids }: Place, step: number): void {
    for (const uuid of uuids) {
      getOrAdd(this.#totals, uuid, noCounts)[seat.rank] += step;
      getOrAdd(member.counts, uuid, noCounts)[seat.rank] += step;
      this.#changedDevices.add(uuid);
    }
  }

  /** What changed in the cell that ends at `end` is dated to the cell's middle. */
  #publish(end: number): void {
    const time = end - GRID_MILLIS / 2;
    for (const uuid of this.#changedDevices) {
      const total = getOrAdd(this.#totals, uuid, noCounts);
      for (const member of this.#members) {
        const own = member.counts.get(uuid);
        const others = (rank: Rank): number => total[rank] - (own?.[rank] ?? 0);
        const counts: Counts = [others(0), others(1), others(2)];
        if (getOrAdd(member.told, uuid, noCounts).every((count, rank) => count === counts[rank])) continue;
        member.told.set(uuid, counts);
        member.steps.push({ time, uuid, counts });
      }
    }
    for (const key of this.#changedQueues) this.#publishQueue(key, time);
    this.#changedDevices.clear();
    this.#changedQueues.clear();
  }

  #publishQueue(key: string, time: number): void {
    const shared = this.#queues.get(key);
    if (!shared) return;
    for (const member of shared.members) {
      const own = member.queues.get(key);
      if (!own) continue;
      const taken = own.places > 0 ? shared.admitted - own.admitted : 0;
      if (taken !== own.told) member.steps.push({ time, queue: key, taken });
      own.told = taken;
      if (own.places > 0) continue;
      member.queues.delete(key);
      shared.members.delete(member);
    }
    if (shared.queue.empty) this.#queues.delete(key);
  }
}

const noCounts = (): Counts => [0, 0, 0];

function getOrAdd<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  let value = map.get(key);
  if (value === undefined) {
    value = create();
    map.set(key, value);
  }
  return value;
}
