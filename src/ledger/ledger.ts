import type { DeviceInfo, Reading } from '../model/reading.ts';
import { Account, type AccountOptions, type Holding, type Statement } from './account.ts';
import { Queue } from './queue.ts';
import { type Elsewhere, type Seat, UNSEATED } from './terms.ts';
import { combine, keep, type Usage } from './usage.ts';

/** One claim as the ledger knows it, which is a moment behind the present. */
export class Entry {
  readonly start: number;
  holdings: Holding[] = [];
  seat: Seat | undefined;
  admitted = false;
  /** The group that it last sat in. */
  group = 0;
  queuedSince = 0;
  queuedMillis = 0;
  /** The time of its latest event, before which no other may be put. */
  changedAt: number;

  constructor(start: number) {
    this.start = start;
    this.changedAt = start;
  }
}

export interface UsageRequest {
  end: number;
  /**
   * - `look`: its usage so far; the claim goes on.
   * - `close`: the claim ends.
   * - `cut`: it ends before its span does.
   * - `forfeit`: it ends and keeps nothing.
   */
  kind: 'look' | 'close' | 'cut' | 'forfeit';
  /** Gets `undefined` if no reading covers the claim. */
  receive(usage: Usage | undefined): void;
}

type Event =
  | { type: 'open'; time: number; entry: Entry }
  | { type: 'seat'; time: number; entry: Entry; seat: Seat | undefined }
  | { type: 'request'; time: number; entry: Entry; request: UsageRequest }
  | { type: 'elsewhere'; time: number; step: Elsewhere };

export interface LedgerOptions extends AccountOptions {
  /** Told of energy that this process's claims took and did not keep. */
  onReturned?(uuid: string, joules: number): void;
}

/**
 * Readings and claims in, usage out. Claims are heard of at once and readings late, so events wait here until
 * `advance` is told that all up to some time are in. They are then applied in order of time, once.
 */
export class Ledger {
  readonly accounts = new Map<string, Account>();
  readonly #options: LedgerOptions;
  readonly #open = new Set<Entry>();
  readonly #queues = new Map<string, Queue<Entry>>();
  readonly #takenElsewhere = new Map<string, number>();
  #groups: Set<string>[] = [];
  #events: Event[] = [];
  #sorted = true;
  #time: number;
  #unanswered = 0;
  #answers: [UsageRequest, Usage | undefined][] = [];

  constructor(options: LedgerOptions, time: number) {
    this.#options = options;
    this.#time = time;
  }

  /** How many events await readings. */
  get backlog(): number {
    return this.#events.length;
  }

  get unanswered(): number {
    return this.#unanswered;
  }

  /** Adds the GPUs that are new. `groups` lists, by UUID, the GPUs that a seat of each group claims. */
  setDevices(devices: readonly DeviceInfo[], groups: readonly (readonly string[])[]): void {
    this.#groups = groups.map((uuids) => new Set(uuids));
    for (const device of devices) {
      if (this.accounts.has(device.uuid)) continue;
      const account = new Account(device, this.#options, this.#time);
      this.accounts.set(device.uuid, account);
      for (const entry of this.#open) entry.holdings.push(account.open(this.#time, entry.start));
    }
    for (const entry of this.#open) this.#admit(entry, entry.admitted);
  }

  addReading(reading: Reading): void {
    this.accounts.get(reading.uuid)?.timeline.add(reading);
  }

  addElsewhere(step: Elsewhere): void {
    this.#push({ type: 'elsewhere', time: step.time, step });
  }

  /** No more readings are coming for now, and other processes' claims are no longer known. */
  interrupt(): void {
    const time = this.#events.reduce(
      (last, event) => (event.type === 'elsewhere' ? Math.max(last, event.time) : last),
      0,
    );
    const queues = new Set(this.#takenElsewhere.keys());
    for (const event of this.#events)
      if (event.type === 'elsewhere' && 'queue' in event.step) queues.add(event.step.queue);
    for (const queue of queues) this.addElsewhere({ time, queue, taken: 0 });
    for (const [uuid, account] of this.accounts) {
      account.timeline.interrupt();
      this.addElsewhere({ time, uuid, counts: [0, 0, 0] });
    }
  }

  open(start: number): Entry {
    const entry = new Entry(start);
    this.#push({ type: 'open', time: start, entry });
    return entry;
  }

  /** Returns the time from which the seat holds. */
  seat(entry: Entry, time: number, seat: Seat | undefined): number {
    entry.changedAt = Math.max(entry.changedAt, time);
    this.#push({ type: 'seat', time: entry.changedAt, entry, seat });
    return entry.changedAt;
  }

  request(entry: Entry, request: UsageRequest): void {
    this.#unanswered++;
    entry.changedAt = Math.max(entry.changedAt, request.end);
    this.#push({ type: 'request', time: entry.changedAt, entry, request });
  }

  /** All claims up to `known` are in. Up to `finalUntil`, readings that have not come are given up on. */
  advance(known: number, finalUntil = -Infinity): void {
    // The sort is stable, so each entry's events keep their order.
    if (!this.#sorted) this.#events.sort((a, b) => a.time - b.time);
    this.#sorted = true;
    let applied = 0;
    for (const event of this.#events) {
      if (event.time > known) break;
      this.#time = Math.max(this.#time, event.time);
      this.#apply(event);
      applied++;
    }
    if (applied > 0) this.#events = this.#events.slice(applied);
    this.#time = Math.max(this.#time, known);
    for (const account of this.accounts.values()) account.advance(this.#time, finalUntil);

    // Answers go out last, since whoever receives one may come back with more events.
    const answers = this.#answers;
    this.#answers = [];
    this.#unanswered -= answers.length;
    for (const [request, usage] of answers) request.receive(usage);
  }

  #push(event: Event): void {
    if (event.time < (this.#events.at(-1)?.time ?? -Infinity)) this.#sorted = false;
    this.#events.push(event);
  }

  #apply(event: Event): void {
    if (event.type === 'open') {
      this.#open.add(event.entry);
      for (const account of this.accounts.values()) {
        event.entry.holdings.push(account.open(this.#time, event.entry.start));
      }
    } else if (event.type === 'seat') {
      this.#reseat(event.entry, event.seat);
    } else if (event.type === 'request') {
      this.#request(event.entry, event.request);
    } else if ('uuid' in event.step) {
      this.accounts.get(event.step.uuid)?.setElsewhere(this.#time, event.step.counts);
    } else {
      const { queue, taken } = event.step;
      if (taken > 0) this.#takenElsewhere.set(queue, taken);
      else this.#takenElsewhere.delete(queue);
      this.#queues.get(queue)?.setTakenElsewhere(taken);
    }
  }

  #reseat(entry: Entry, seat: Seat | undefined): void {
    const left = entry.seat?.queue;
    if (left) {
      const queue = this.#queues.get(left.key);
      queue?.leave(entry);
      entry.queuedMillis += this.#time - entry.queuedSince;
      if (queue?.empty) this.#queues.delete(left.key);
    }
    entry.seat = seat;
    entry.group = seat?.group ?? entry.group;
    this.#admit(entry, seat !== undefined && !seat.queue);
    if (!seat?.queue) return;

    const { key, limit } = seat.queue;
    let queue = this.#queues.get(key);
    if (!queue) {
      queue = new Queue(limit, (member, admitted) => {
        if (admitted) member.queuedMillis += this.#time - member.queuedSince;
        member.queuedSince = this.#time;
        this.#admit(member, admitted);
      });
      queue.setTakenElsewhere(this.#takenElsewhere.get(key) ?? 0);
      this.#queues.set(key, queue);
    }
    entry.queuedSince = this.#time;
    queue.join(entry);
  }

  #admit(entry: Entry, admitted: boolean): void {
    entry.admitted = admitted;
    const rank = (admitted ? entry.seat?.rank : undefined) ?? UNSEATED;
    const group = this.#groups[entry.group];
    for (const holding of entry.holdings) {
      holding.account.seat(this.#time, holding, group?.has(holding.account.device.uuid) ? rank : UNSEATED);
    }
  }

  #request(entry: Entry, request: UsageRequest): void {
    const final = request.kind !== 'look';
    if (final) {
      this.#reseat(entry, undefined);
      this.#open.delete(entry);
    }
    const { holdings, group, queuedMillis } = entry;
    if (holdings.length === 0) this.#answers.push([request, undefined]);
    const statements: Statement[] = [];
    const expected = holdings.length;
    const receive = (statement: Statement): void => {
      if (statements.push(statement) < expected) return;
      this.#answer(entry, request, statements, group, queuedMillis);
    };
    for (const holding of holdings) {
      holding.account.requestStatement(this.#time, holding, { end: request.end, final, receive });
    }
  }

  #answer(entry: Entry, request: UsageRequest, statements: Statement[], group: number, queuedMillis: number): void {
    const uuids = request.kind === 'forfeit' ? undefined : this.#groups[group];
    const told = group > 0;
    const own = statements.filter(({ account }) => uuids?.has(account.device.uuid));
    if (own.length > 1) own.sort((a, b) => a.account.device.index - b.account.device.index);
    const { kept, complete } = keep(own, told);
    const facts = { millis: request.end - entry.start, queuedMillis, cutShort: request.kind === 'cut' };
    const usage = kept.length > 0 ? combine(kept, complete, facts) : undefined;
    this.#answers.push([request, usage]);
    if (request.kind === 'look') return;

    for (const statement of statements) {
      const returned = statement.takenJoules - (usage?.energy && kept.includes(statement) ? statement.joules : 0);
      if (Math.abs(returned) < 1e-12) continue;
      statement.account.takeBack(returned);
      this.#options.onReturned?.(statement.account.device.uuid, returned);
    }
  }
}
