import { Fifo } from '../model/fifo.ts';
import { type ByRank, bestRank, NO_RANK, type Rank, RUNNING } from '../model/ranks.ts';
import type { DeviceInfo, Reading } from '../model/reading.ts';
import { Account, type AccountOptions, type Stake, type Statement } from './account.ts';
import { merged, Past, splitLate } from './late.ts';
import { Lines } from './lines.ts';
import { Queues } from './queues.ts';
import {
  type Amount,
  addAmount,
  type Elsewhere,
  type LateNotice,
  type Phase,
  rankOf,
  type Stretch,
  type Terms,
} from './terms.ts';
import { type Usage, usageOf } from './usage.ts';

/** Late claims that are heard of within this time, in any process, have come together. */
export const GATHER_MILLIS = 200;
/** A claim that is late by less than this loses nothing worth waiting for. */
const NEGLIGIBLE_MILLIS = 0.1;
const NOTHING: Amount = { joules: 0, millis: 0 };

/** Gets `undefined` if no reading covers the claim. A share that is billed to nobody is given back by calling `disown` at once. */
export type UsageReceiver = (usage: Usage | undefined, disown?: () => void) => void;

/**
 * - `close`: the claim ends with its work.
 * - `cut`: it ends before its work does.
 * - `forfeit`: it ends and keeps nothing.
 */
export type Ending = 'close' | 'cut' | 'forfeit';

/** Only the ledger looks inside, past the first two fields. */
export class Claim {
  readonly start: number;
  /** Divides its energy in two. It is asked when the ledger reaches the claim's end. */
  firstTokenAt: (() => number | undefined) | undefined;
  /** Where the ledger took it up: later than `start` if it reached back into what was settled. */
  readonly openedAt: number;
  past: Past | undefined;
  latest: Change | undefined;
  // The rest is as of the moment that the ledger has reached.
  stakes: Stake[] | undefined;
  terms: Terms | undefined;
  /** The group that it last claimed. */
  group = 0;
  waitingSince: number | undefined;
  waitedMillis = 0;
  /** Among this process's calls alone. */
  phase: Phase | undefined;
  /** When its turn to have its prompt read came. */
  turnAt: number | undefined;

  constructor(start: number, openedAt: number) {
    this.start = start;
    this.openedAt = openedAt;
  }
}

interface Change {
  time: number;
  claim: Claim;
  terms: Terms | undefined;
  /** The change before, until this one is applied. */
  previous: Change | undefined;
  state: 'pending' | 'applied' | 'replaced';
}

/** Other processes' counts are kept apart from other actions, since placing a reading looks ahead at them. */
type Event = Change | { time: number; claim?: undefined; act(): void; uuid?: string; counts?: ByRank };

export interface LedgerOptions extends AccountOptions {
  /** How far behind what is known the ledger stays. Default: only as far as the readings do. */
  delayMillis?: number;
  /** Told of what claims kept less than other processes saw them take; negative where they kept more, as late ones do. */
  onReturned?(uuid: string, amount: Amount): void;
  onLate?(notice: LateNotice): void;
}

/**
 * Readings and claims in, usage out. Changes of claims wait here in order of date until the readings of their time
 * have come and the delay has passed. They are then applied once, and that time is settled.
 */
export class Ledger {
  readonly accounts = new Map<string, Account>();
  /** A process that does not report its late claims may be on these GPUs too. */
  hasSilentRivals = false;
  readonly #options: LedgerOptions;
  readonly #open = new Set<Claim>();
  readonly #queues = new Queues<Claim>((claim, waiting) => this.#place(claim, waiting));
  readonly #lines = new Lines<Claim>((claim, phase) => {
    claim.phase = phase;
    this.#stake(claim);
  });
  /** By the id of a prefill: its claim, and its phase among every process's calls, where the poller has told that. */
  readonly #prefilling = new Map<number, Claim>();
  readonly #toldPhases = new Map<number, Phase>();
  #events: Event[] = [];
  #next = 0;
  #sorted = true;
  #time: number;
  #known: number;
  #settledUntil: number;
  /** Late claims that other processes have not been told of, and then those that are being gathered. */
  #unreported: Claim[] = [];
  #gathering: { until: number; claims: Claim[]; rivals: LateNotice[] } | undefined;
  /** Answers that wait for a past to be split, and those behind them. */
  readonly #postponed = new Fifo<{ claim: Claim; answer(): void }>();
  #unanswered = 0;
  #answers: (() => void)[] = [];

  constructor(options: LedgerOptions, time: number) {
    this.#options = options;
    this.#time = this.#known = this.#settledUntil = time;
  }

  /** How many changes await readings. */
  get backlog(): number {
    return this.#events.length;
  }

  get unanswered(): number {
    return this.#unanswered;
  }

  /** For how long, up to the moment that has been reached, all the GPUs of a group have been doing nothing. */
  quietStretch(group: number): Stretch | undefined {
    const since = [...this.accounts.values()].flatMap(({ inGroup, integrals }) =>
      inGroup[group] ? (integrals.quietSince ?? Infinity) : [],
    );
    return since.length > 0 && Math.max(...since) < this.#time ? [Math.max(...since), this.#time] : undefined;
  }

  /** By UUID, what the claims that are still open have taken. */
  outstanding(): Record<string, Amount> {
    const amounts: Record<string, Amount> = {};
    for (const { stakes = [] } of this.#open) {
      for (const stake of stakes) {
        const { joules, millis } = stake.account.split.takenBy(stake);
        if (millis > 0) addAmount(amounts, stake.account.device.uuid, { joules, millis });
      }
    }
    return amounts;
  }

  /** Takes everything before `time` as settled, as when other processes have gone that far. */
  settleUntil(time: number): void {
    this.#settledUntil = Math.max(this.#settledUntil, time);
  }

  /** Adds the GPUs that are new. `groups` lists, by UUID, the GPUs that each group claims. */
  setDevices(devices: readonly DeviceInfo[], groups: readonly (readonly string[])[]): void {
    const open = [...this.#open].map((claim) => ({ claim, terms: claim.terms }));
    for (const { claim, terms } of open) this.#ask(claim, terms, -1);
    for (const device of devices) {
      if (this.accounts.has(device.uuid)) continue;
      const account: Account = new Account(device, this.#options, this.#time, (from, to) =>
        this.#claimedMillis(account, from, to),
      );
      this.accounts.set(device.uuid, account);
      for (const { claim } of open) claim.stakes?.push(account.open(claim.start));
    }
    for (const [uuid, account] of this.accounts) account.inGroup = groups.map((uuids) => uuids.includes(uuid));
    for (const { claim, terms } of open) {
      this.#ask(claim, terms, 1);
      this.#place(claim, claim.waitingSince !== undefined);
    }
  }

  addReading(reading: Reading): void {
    this.accounts.get(reading.uuid)?.integrals.timeline.add(reading);
  }

  addElsewhere(step: Elsewhere): void {
    const time = Math.max(step.time, this.#time);
    if ('queue' in step) this.#push({ time, act: () => this.#queues.setTakenElsewhere(step.queue, step.taken) });
    else if ('prefill' in step) this.#push({ time, act: () => this.#tellPhase(step.prefill, step.phase) });
    else if ('late' in step) this.#push({ time, act: () => this.#gather().rivals.push(step) });
    else
      this.#push({
        ...step,
        time,
        act: () => this.accounts.get(step.uuid)?.split.setElsewhere(step.counts, step.servers),
      });
  }

  /** Other processes' claims are no longer known, after those that have been added. */
  forgetElsewhere(): void {
    const time = this.#known;
    this.#push({ time, act: () => this.#queues.forgetElsewhere() });
    this.#push({ time, act: () => this.#forgetPhases() });
    for (const uuid of this.accounts.keys()) this.addElsewhere({ time, uuid, counts: [0, 0, 0] });
  }

  /** It asks for nothing until it is `set`, which must follow. */
  open(start: number): Claim {
    const claim = new Claim(start, Math.max(start, this.#settledUntil));
    if (claim.openedAt - start > NEGLIGIBLE_MILLIS) {
      claim.past = new Past(start, claim.openedAt);
      this.#unreported.push(claim);
    }
    return claim;
  }

  /**
   * The terms hold from `date` on, in place of any later ones that have not been settled. Returns the date, or the
   * first moment after it that can still be changed.
   */
  set(claim: Claim, date: number, terms: Terms | undefined): number {
    const time = Math.max(date, claim.openedAt, this.#settledUntil);
    claim.past?.set(Math.max(date, claim.start), terms);
    let previous = claim.latest;
    for (; previous?.state === 'pending' && previous.time > time; previous = previous.previous)
      previous.state = 'replaced';
    claim.latest = { time, claim, terms, previous, state: 'pending' };
    this.#push(claim.latest);
    return time;
  }

  /** Asks for its usage up to `end`. With an `ending` the claim is over, and must have been `set` to nothing. */
  request(claim: Claim, end: number, ending: Ending | undefined, receive: UsageReceiver): void {
    this.#unanswered++;
    if (ending === 'forfeit') claim.past?.set(claim.start, undefined);
    const time = Math.max(end, claim.openedAt, this.#settledUntil);
    this.#push({ time, act: () => this.#state(claim, end, ending, receive) });
  }

  /**
   * All that other processes claimed up to `known` is in, and the present is `now`. Up to `finalUntil`, neither
   * readings nor the delay are waited for.
   */
  advance(known: number, finalUntil = -Infinity, now = known): void {
    this.#known = Math.max(this.#known, known);
    const until = Math.max(this.#known - (this.#options.delayMillis ?? 0), Math.min(this.#known, finalUntil));
    this.#reportLate(now);
    // The sort is stable, so changes of one date keep their order.
    if (!this.#sorted) this.#events.sort((a, b) => a.time - b.time);
    this.#sorted = true;
    for (;;) {
      const event = this.#events[this.#next];
      const time = Math.min(until, event?.time ?? Infinity, this.#lines.due, this.#gathering?.until ?? Infinity);
      if (!this.#reach(time, until, finalUntil)) break;
      if (event?.time === time) {
        this.#next++;
        if (event.claim) this.#apply(event);
        else event.act();
      } else if (time === this.#lines.due) this.#lines.advance(time);
      else if (time === this.#gathering?.until || (this.#gathering && finalUntil >= now)) this.#splitGathered();
      else break;
    }
    if (this.#next > 0) this.#events = this.#events.slice(this.#next);
    this.#next = 0;
    this.settleUntil(this.#time);
    for (const { integrals } of this.accounts.values()) this.settleUntil(integrals.placedUntil);

    // Answers go out last, since whoever receives one may come back with more changes.
    const answers = this.#answers;
    this.#answers = [];
    this.#unanswered -= answers.length;
    for (const answer of answers) answer();
  }

  #push(event: Event): void {
    if (event.time < (this.#events.at(-1)?.time ?? -Infinity)) this.#sorted = false;
    this.#events.push(event);
  }

  /** Moves every GPU towards `time`, and says whether all got there. One that is not being read holds nobody up. */
  #reach(time: number, known: number, finalUntil: number): boolean {
    if (time <= this.#time) return true;
    let reached = time;
    for (const { integrals } of this.accounts.values()) {
      if (integrals.timeline.latest) reached = Math.min(reached, integrals.advance(time, known, finalUntil));
    }
    for (const { integrals } of this.accounts.values()) {
      if (!integrals.timeline.latest) integrals.advance(reached, reached, reached);
    }
    this.#time = Math.max(this.#time, reached);
    return reached === time;
  }

  #claimedMillis(account: Account, from: number, to: number): ByRank {
    const millis: ByRank = [0, 0, 0];
    const counts: ByRank = [...account.asked];
    let elsewhere = account.split.elsewhere;
    for (let index = this.#next, time = from; time < to; index++) {
      const event = this.#events[index];
      const until = Math.max(time, Math.min(to, event?.time ?? to));
      const top = Math.min(bestRank(counts), bestRank(elsewhere));
      if (top !== NO_RANK) millis[top as Rank] += until - time;
      time = until;
      if (!event?.claim) {
        if (event?.counts && event.uuid === account.device.uuid) elsewhere = event.counts;
      } else if (event.state === 'pending') {
        const before = event.previous?.terms;
        if (account.isClaimedBy(before)) counts[before.rank]--;
        if (account.isClaimedBy(event.terms)) counts[event.terms.rank]++;
      }
    }
    return [millis[0], millis[0] + millis[1], millis[0] + millis[1] + millis[2]];
  }

  #apply(change: Change): void {
    if (change.state === 'replaced') return;
    const { claim, terms } = change;
    change.state = 'applied';
    change.previous = undefined;
    this.#ask(claim, claim.terms, -1);
    this.#ask(claim, terms, 1);
    const waiting = this.#queues.move(claim, claim.terms?.queue, terms?.queue);
    if (claim.terms?.prefill) this.#prefilling.delete(claim.terms.prefill.id);
    if (terms?.prefill) this.#prefilling.set(terms.prefill.id, claim);
    claim.terms = terms;
    claim.group = terms?.group ?? claim.group;
    this.#place(claim, waiting);
  }

  #stakesOf(claim: Claim): Stake[] {
    if (!claim.stakes) {
      claim.stakes = [];
      for (const account of this.accounts.values()) claim.stakes.push(account.open(claim.start));
      this.#open.add(claim);
    }
    return claim.stakes;
  }

  #ask(claim: Claim, terms: Terms | undefined, count: 1 | -1): void {
    for (const { account } of this.#stakesOf(claim)) if (account.isClaimedBy(terms)) account.asked[terms.rank] += count;
  }

  #place(claim: Claim, waiting: boolean): void {
    claim.waitedMillis += this.#time - (claim.waitingSince ?? this.#time);
    claim.waitingSince = waiting ? this.#time : undefined;
    claim.phase = this.#lines.move(claim, this.#time, waiting ? undefined : claim.terms);
    this.#stake(claim);
  }

  #tellPhase(id: number, phase: Phase | undefined): void {
    if (phase) this.#toldPhases.set(id, phase);
    else this.#toldPhases.delete(id);
    const claim = this.#prefilling.get(id);
    if (claim) this.#stake(claim);
  }

  #forgetPhases(): void {
    for (const id of this.#toldPhases.keys()) this.#tellPhase(id, undefined);
  }

  #stake(claim: Claim): void {
    const { terms } = claim;
    const rank = terms ? rankOf(terms, claim.waitingSince !== undefined) : RUNNING;
    const phase = claim.phase && terms?.prefill && (this.#toldPhases.get(terms.prefill.id) ?? claim.phase);
    if (phase === 'waiting') claim.turnAt = undefined;
    else if (phase) claim.turnAt ??= this.#time;
    for (const stake of this.#stakesOf(claim)) {
      const { account } = stake;
      account.split.move(stake, account.integrals.time, account.isClaimedBy(terms) ? terms : undefined, rank, phase);
    }
  }

  #state(claim: Claim, end: number, ending: Ending | undefined, receive: UsageReceiver): void {
    const tokenAt = claim.firstTokenAt?.();
    // What a late claim got of the past is known only as a whole.
    const firstTokenAt = tokenAt !== undefined && tokenAt >= claim.openedAt ? tokenAt : undefined;
    const statements = this.#stakesOf(claim).map((stake) => stake.account.state(stake, end, firstTokenAt));
    if (ending) this.#open.delete(claim);
    // Answers keep their order, so that a span is counted after those inside it, and a flush waits for both.
    if (!claim.past && this.#postponed.length === 0) this.#answer(claim, statements, end, ending, receive);
    else this.#postponed.push({ claim, answer: () => this.#answer(claim, statements, end, ending, receive) });
  }

  #answer(claim: Claim, all: Statement[], end: number, ending: Ending | undefined, receive: UsageReceiver): void {
    const { usage, keptOf } = usageOf(
      ending === 'forfeit' ? [] : all.filter(({ stake }) => stake.account.inGroup[claim.group]),
      {
        millis: end - claim.start,
        waitedMillis: claim.waitedMillis,
        cutShort: ending === 'cut',
        keepsIdleGpus: claim.group > 0,
      },
    );
    if (!ending) {
      this.#answers.push(() => receive(usage));
      return;
    }
    this.#answers.push(() => {
      let disowned = false;
      receive(usage, () => {
        disowned = true;
      });
      for (const statement of all) this.#return(statement, disowned ? NOTHING : keptOf(statement));
    });
  }

  #return({ stake: { account }, taken }: Statement, kept: Amount): void {
    account.giveBack({ joules: taken.joules - kept.joules, millis: taken.millis - kept.millis });
    const seen = this.#options.cedes ? NOTHING : taken;
    const [joules, millis] = [seen.joules - kept.joules, seen.millis - kept.millis];
    if (Math.abs(joules) + Math.abs(millis) > 1e-9) this.#options.onReturned?.(account.device.uuid, { joules, millis });
  }

  #reportLate(now: number): void {
    if (this.#unreported.length === 0) return;
    const claims = this.#unreported;
    this.#unreported = [];
    const time = Math.max(this.#settledUntil, now - (this.#options.delayMillis ?? 0));
    for (const account of this.accounts.values()) {
      const on = claims.filter(({ past }) => past?.changes.some(({ terms }) => account.isClaimedBy(terms)));
      const late = merged(on.flatMap(({ past }): Stretch[] => (past ? [[past.from, past.to]] : [])));
      if (late.length > 0) this.#options.onLate?.({ time, uuid: account.device.uuid, late });
    }
    this.#push({ time, act: () => Object.assign(this.#gather(), { claims: this.#gather().claims.concat(claims) }) });
  }

  #gather(): { claims: Claim[]; rivals: LateNotice[] } {
    this.#gathering ??= { until: this.#time + GATHER_MILLIS, claims: [], rivals: [] };
    return this.#gathering;
  }

  #splitGathered(): void {
    const { claims, rivals } = this.#gather();
    this.#gathering = undefined;
    const pasts = claims.flatMap(({ past }) => past ?? []);
    for (const [index, account] of [...this.accounts.values()].entries()) {
      const stretches = rivals.flatMap(({ uuid, late }) => (uuid === account.device.uuid ? late : []));
      const shares = splitLate(account, pasts, stretches);
      for (const [at, late] of shares.entries()) {
        const stake = claims[at]?.stakes?.[index];
        if (this.hasSilentRivals) late.contestedJoules += late.joules;
        if (stake) stake.late = late;
      }
    }
    for (const claim of claims) claim.past = undefined;
    while (this.#postponed.length > 0 && !this.#postponed.at(0)?.claim.past) this.#postponed.shift()?.answer();
  }
}
