import type { Duplex } from 'node:stream';
import { type Amount, addAmount } from '../../ledger/terms.ts';
import { now } from '../../model/clock.ts';
import { type Problem, problemOf } from '../../model/problems.ts';
import type { ProcessList } from '../../model/processes.ts';
import {
  asReleased,
  closest,
  ENERGY_SOURCES,
  type EnergySource,
  type Pace,
  RESTING_MILLIS,
} from '../../model/reading.ts';
import { type ClaimsMessage, MESSAGE_ITEMS, packReturned, unpackReturned } from '../protocol/claims.ts';
import {
  encode,
  GarbageError,
  HEARTBEAT_MILLIS,
  type Interest,
  interestOf,
  LATEST_PROTOCOL,
  MAX_OPEN_CLAIMS,
  type PollerMessage,
  PROTOCOL_VERSION,
  readMessages,
  type Tick,
} from '../protocol/messages.ts';
import { isClientMessage } from '../protocol/validation.ts';
import type { CardState, Plan } from './cards.ts';
import { HostClaims, type ProcessClaims } from './host-claims.ts';
import { select } from './selection.ts';
import type { Drivers } from './thread.ts';

export const MAX_CLIENTS = 512;
/** Readings wait for a process whose event loop is blocked: about half an hour's worth for one GPU. */
export const MAX_UNREAD_BYTES = 16 * 2 ** 20;
const MAX_MESSAGE_BYTES = 2 ** 20;
/** What a process may send: some 25,000 queued calls a second, and four seconds of that at once. */
export const BYTES_PER_MILLI = 4000;
const BURST_BYTES = 4000 * BYTES_PER_MILLI;
export const LEAST_MESSAGE_BYTES = 400;
/** A process may hold a claim back this long, to send several together. */
export const CLAIM_DELAY_MILLIS = 30;
/** One that says nothing is welcomed after this all the same. */
const WELCOME_MILLIS = 1000;
/** One that never says hello must not keep the poller alive. */
const HELLO_MILLIS = 5000;

class Client {
  readonly stream: Duplex;
  readonly claims: ProcessClaims;
  readonly joinedAt = now();
  welcomed = false;
  interest: Interest | undefined;
  uuids = new Set<string>();
  inventory = '';
  /** Why it has nothing to read. */
  reason: Problem | undefined;
  protocol = PROTOCOL_VERSION;
  pace: Pace = 'claimed';
  working = true;
  /** The fields of a tick that say who else is on its GPUs, as JSON. */
  company = '';
  /** Its open claims: those that it sends one by one, and the number in its sums. */
  readonly singles = new Set<number>();
  summed = 0;
  /** By UUID: what others have returned since its last tick, and what its own open claims have taken. */
  returned: Record<string, Amount> | undefined;
  outstanding: Record<string, Amount> = {};
  allowance = { bytes: BURST_BYTES, at: now() };

  constructor(stream: Duplex, claims: ProcessClaims) {
    this.stream = stream;
    this.claims = claims;
  }
}

export interface ClientsListener {
  onPlan(plan: Plan, intervalMillis: number): void;
  onHello(interest: Interest): void;
  /** Nobody has anything to read, and a driver that did not open may do so for a new poller. */
  onUseless(cause: Problem): void;
  onEmpty(): void;
}

/** The poller's side of its streams: sends every process the readings and the others' claims. */
export class Clients {
  readonly #token: string;
  readonly #listener: ClientsListener;
  readonly #clients = new Set<Client>();
  readonly #hostClaims = new HostClaims();
  #cards: ({ states: CardState[] } & Drivers) | undefined;
  #tickedAt = 0;

  constructor(token: string, listener: ClientsListener) {
    this.#token = token;
    this.#listener = listener;
  }

  get wantedSources(): EnergySource[] {
    return ENERGY_SOURCES.filter((source) => [...this.#clients].some((one) => one.interest?.sources.includes(source)));
  }

  add(stream: Duplex): void {
    const cutOff = (): void => void stream.destroy();
    stream.on('error', cutOff);
    if (this.#clients.size >= MAX_CLIENTS) {
      cutOff();
      return;
    }
    const client = new Client(stream, this.#hostClaims.join());
    this.#clients.add(client);
    stream.on('end', () => this.#remove(client)).on('close', () => this.#remove(client));
    readMessages(
      stream,
      MAX_MESSAGE_BYTES,
      (message, length) => this.#receive(client, message, length),
      (error) => {
        if (error instanceof GarbageError) cutOff();
        else stream.end(encode({ type: 'fatal', problem: problemOf(error, 'internal_error') }), cutOff);
      },
    );
  }

  /** Others are about to take their place. */
  forgetCards(): void {
    this.#cards = undefined;
  }

  setCards(states: CardState[], drivers: Drivers): void {
    this.#cards = { states, ...drivers };
    for (const client of this.#clients) this.#sendInventory(client);
    this.#noteCompany();
    this.#plan();
  }

  /** Says why there are no cards yet. */
  explainWait(warning: Problem): void {
    for (const client of this.#clients) {
      if (!client.interest || client.inventory) continue;
      const groups = [[], ...client.interest.serverDevices.map(() => [])];
      client.inventory = encode({ type: 'inventory', devices: [], groups, failed: [], warnings: [warning] });
      this.#write(client, client.inventory);
    }
  }

  broadcast(message: PollerMessage): void {
    for (const client of this.#clients) {
      this.#welcome(client);
      this.#write(client, encode(message));
    }
  }

  sendProcesses(all: readonly ProcessList[]): void {
    for (const client of this.#clients) {
      const lists = all.filter(({ uuid }) => client.interest?.processes && client.uuids.has(uuid));
      if (lists.length > 0) this.#write(client, encode({ type: 'processes', lists }));
    }
  }

  /** @param readings a JSON array. */
  tick(readings: string): void {
    this.#tickedAt = now();
    const alone = this.#clients.size === 1;
    const time = this.#hostClaims.advance(this.#tickedAt - (alone ? 0 : CLAIM_DELAY_MILLIS));
    let released: string | undefined;
    for (const client of this.#clients) {
      if (!client.interest) continue;
      const steps = client.claims.steps.splice(0);
      const elsewhere = steps.length > 0 ? `,"elsewhere":${JSON.stringify(steps)}` : '';
      const returned = client.returned ? `,${JSON.stringify(packReturned(client.returned)).slice(1, -1)}` : '';
      client.returned = undefined;
      if (client.protocol < 2) released ??= JSON.stringify(JSON.parse(readings).map(asReleased));
      const common = `{"type":"tick","time":${time},"readings":${client.protocol < 2 ? released : readings}`;
      this.#write(client, `${common}${elsewhere}${returned}${client.company}}\n`);
    }
  }

  heartbeat(): void {
    const clients = [...this.#clients];
    // Processes with no span open wait for nothing, and need only know that the poller is alive.
    const resting = clients.every(({ pace }) => pace === 'resting');
    if (now() - this.#tickedAt >= HEARTBEAT_MILLIS * 0.8 + (resting ? RESTING_MILLIS : 0)) this.tick('[]');
    // A process may be blocked between connecting and saying hello, so it is waited for while others are served.
    const reason = clients.every((client) => client.reason) ? clients[0]?.reason : undefined;
    if (reason && this.#cards?.absent.some(({ problem }) => problem.code === reason.code))
      this.#listener.onUseless(reason);
    for (const client of clients) if (now() - client.joinedAt > WELCOME_MILLIS) this.#welcome(client);
    if (clients.some(({ interest }) => interest)) return;
    for (const { joinedAt, stream } of clients) if (now() - joinedAt > HELLO_MILLIS) stream.destroy();
  }

  /** Release 0.1.0 refuses a welcome dated before it was ready to say hello, so that is waited for. */
  #welcome(client: Client): void {
    if (client.welcomed) return;
    client.welcomed = true;
    const versions = { protocol: PROTOCOL_VERSION, speaks: LATEST_PROTOCOL };
    this.#write(client, encode({ type: 'welcome', ...versions, pid: process.pid, token: this.#token, time: now() }));
  }

  #write({ stream }: Client, text: string): void {
    if (stream.writableLength > MAX_UNREAD_BYTES) stream.destroy();
    else if (stream.writable) stream.write(text);
  }

  #remove(client: Client): void {
    if (!this.#clients.delete(client)) return;
    this.#hostClaims.leave(client.claims, now());
    this.#return(client, Object.entries(client.outstanding));
    // The last stream closes with the process, which tells its other end that the poller has gone.
    if (this.#clients.size === 0) this.#listener.onEmpty();
    else {
      client.stream.destroy();
      this.#noteCompany();
      this.#plan();
    }
  }

  #receive(client: Client, message: unknown, length: number): void {
    this.#welcome(client);
    const time = now();
    const saved = Math.min(BURST_BYTES, client.allowance.bytes + (time - client.allowance.at) * BYTES_PER_MILLI);
    client.allowance = { bytes: saved - Math.max(length, LEAST_MESSAGE_BYTES), at: time };
    if (client.allowance.bytes < 0 || !isClientMessage(message)) throw new GarbageError('flood or garbage');
    if (message.type === 'claims' && client.interest) {
      this.#receiveClaims(client, message, time);
    } else if (message.type === 'pace' && client.interest) {
      client.pace = message.pace;
      client.working = message.working !== false;
      this.#plan();
    } else if (message.type === 'hello' && message.protocol === PROTOCOL_VERSION && !client.interest) {
      client.interest = interestOf(message);
      client.protocol = Math.min(message.speaks ?? PROTOCOL_VERSION, LATEST_PROTOCOL);
      client.claims.countsWaiting = client.protocol > 1;
      this.#listener.onHello(client.interest);
      this.#sendInventory(client);
      this.#noteCompany();
      this.#plan();
    } else {
      throw new GarbageError('out of turn');
    }
  }

  #receiveClaims(client: Client, message: ClaimsMessage, time: number): void {
    const { changes, sums = [], late = [] } = message;
    for (const change of changes) {
      if (change.seat) client.singles.add(change.id);
      else client.singles.delete(change.id);
      this.#hostClaims.change(client.claims, { id: change.id, time: Math.min(change.time, time), seat: change.seat });
    }
    for (const [date, ...sum] of sums) {
      client.summed += sum[3];
      this.#hostClaims.changeSum(client.claims, [Math.min(date, time), ...sum]);
    }
    // A message may hold the start of a claim whose predecessor's end is in the next.
    const open = Math.max(client.singles.size + client.summed, client.claims.sums.size);
    if (open > MAX_OPEN_CLAIMS + MESSAGE_ITEMS) throw new GarbageError('too many claims');
    for (const { uuid, time: date, late: stretches } of late) {
      for (const other of this.#othersOn(uuid, client)) {
        if (other.protocol > 1) other.claims.steps.push({ time: Math.min(date, time), uuid, late: stretches });
      }
    }
    client.outstanding = message.outstanding ?? client.outstanding;
    this.#return(client, unpackReturned(message));
  }

  #return(client: Client, amounts: [uuid: string, amount: Amount][]): void {
    for (const [uuid, amount] of amounts) {
      for (const other of this.#othersOn(uuid, client)) {
        other.returned ??= {};
        addAmount(other.returned, uuid, amount);
      }
    }
  }

  #othersOn(uuid: string, client: Client): Client[] {
    return client.uuids.has(uuid)
      ? [...this.#clients].filter((other) => other !== client && other.uuids.has(uuid))
      : [];
  }

  #noteCompany(): void {
    for (const client of this.#clients) {
      const all = [...client.uuids].flatMap((uuid) => this.#othersOn(uuid, client));
      const others = all.filter(({ interest }) => !interest?.settlesLate);
      const company: Tick['company'] = others.some(({ protocol }) => protocol < 2) ? 'silent' : 'reporting';
      client.company =
        (others.length > 0 ? `,"company":"${company}"` : '') + (all.length > others.length ? ',"relayed":true' : '');
    }
  }

  #sendInventory(client: Client): void {
    if (!this.#cards || !client.interest) return;
    const inventory = select(this.#cards.states, client.interest, this.#cards.absent);
    client.reason = inventory.reason;
    const text = encode({ type: 'inventory', ...inventory, libraryPath: this.#cards.libraryPath });
    if (text === client.inventory) return;
    client.inventory = text;
    client.uuids = new Set(inventory.devices.map(({ uuid }) => uuid));
    this.#hostClaims.regroup(client.claims, now() - CLAIM_DELAY_MILLIS, inventory.groups);
    this.#write(client, text);
  }

  /** Only what somebody wants is read, since a query wakes a sleeping GPU. */
  #plan(): void {
    const plan: Plan = {};
    let intervalMillis = Infinity;
    for (const { interest, uuids, pace, working } of this.#clients) {
      if (!interest) continue;
      // Without the ring, time that is not polled is lost. Release 0.1.0 also takes a rest for an outage.
      const needed = interest.sources.includes('power_samples') ? pace : 'raw';
      for (const uuid of uuids) {
        const before = plan[uuid];
        plan[uuid] = {
          sources: [...new Set([...(before?.sources ?? []), ...interest.sources])],
          pace: closest([before?.pace, needed]),
          working: working || Boolean(before?.working),
          processes: interest.processes || before?.processes,
        };
        intervalMillis = Math.min(intervalMillis, interest.pollIntervalMillis);
      }
    }
    this.#listener.onPlan(plan, intervalMillis === Infinity ? HEARTBEAT_MILLIS : intervalMillis);
  }
}
