import type { Claim, Ending, UsageReceiver } from '../ledger/ledger.ts';
import { type QueueRule, type Stretch, samePrefill, sameTerms, type Terms } from '../ledger/terms.ts';
import { RUNNING, TENTATIVE, YIELDING } from '../model/ranks.ts';
import { MAX_OPEN_CLAIMS } from '../poller/protocol/messages.ts';

export const STALE_AFTER_MILLIS = 10 * 60_000;
/** A request that is visibly in flight is believed for longer, but a leaked one must not block a queue for ever. */
const IN_FLIGHT_STALE_AFTER_MILLIS = 60 * 60_000;
/** A call that holds a queue up while its GPUs do nothing for this long is not running. */
const QUIET_MILLIS = 190;
/** Of those open for over ten minutes. */
export const MAX_OLD_CLAIMS = 1000;
/** The clock may not tick between a start and an end, and a claim of no length would have no figures. */
export const SHORTEST_MILLIS = 0.001;
/** How many of a claim's changes a backdated descendant can reach behind. */
const MOMENTS_KEPT = 32;

/** Where claims are made: an engine, or the bare ledger of a replay. The methods are the ledger's. */
export interface Book {
  open(start: number): Claim;
  set(claim: Claim, date: number, terms: Terms | undefined): void;
  request(claim: Claim, end: number, ending: Ending | undefined, receive: UsageReceiver): void;
  quietStretch(group: number): Stretch | undefined;
}

/** What a span is doing, as far as is known. */
export interface Activity extends Omit<Terms, 'rank'> {
  /**
   * - `working`: it is taken to be using the GPU.
   * - `in_flight`: a request of its own to a local server is open.
   * - `queued`: its server says that it is waiting.
   * - `silent`: its request is open, but the answer has stopped.
   * - `paused`: its requests have ended, or it runs elsewhere.
   * - `doubted`: it would be working, unless a request outside its context turns out to be its own.
   * - `tentative`: where it runs is not known yet.
   * - `background`: it is no GPU work, but a profile wants to know what the GPU drew meanwhile.
   */
  state: 'working' | 'in_flight' | 'queued' | 'silent' | 'paused' | 'doubted' | 'tentative' | 'background';
  /** It was still open when the request that it belongs to ended. */
  orphaned?: boolean;
}

export const WORKING: Activity = { state: 'working', group: 0 };
export const PAUSED: Activity = { state: 'paused', group: 0 };

/** All that decides a claim's terms, from `time` until its next moment. */
interface Moment {
  time: number;
  activity: Activity;
  /** Descendants that are using the GPU, and ones in the background. */
  busyBelow: number;
  backgroundBelow: number;
  /** Why it may have leaked, each reason stronger than the last. */
  doubt: 'none' | 'quiet' | 'old' | 'ancient';
  terms: Terms | undefined;
}

export class NestedClaim {
  readonly claim: Claim;
  readonly receive: UsageReceiver;
  parent: NestedClaim | undefined;
  /** In order of time. */
  readonly moments: Moment[];
  latest: Moment;
  /** When its activity last changed. */
  changedAt: number;
  closed = false;

  constructor(claim: Claim, parent: NestedClaim | undefined, receive: UsageReceiver) {
    this.claim = claim;
    this.parent = parent;
    this.receive = receive;
    this.changedAt = claim.start;
    this.latest = {
      time: claim.start,
      activity: PAUSED,
      busyBelow: 0,
      backgroundBelow: 0,
      doubt: 'none',
      terms: undefined,
    };
    this.moments = [this.latest];
  }
}

const isBusy = ({ state }: Activity): number =>
  Number(state === 'working' || state === 'in_flight' || state === 'queued');
const isOver = ({ state }: Activity): boolean => state === 'paused' || state === 'silent';
const isBackground = ({ state }: Activity): number => Number(state === 'background');

/** Turns what spans do into the ledger's terms: a span gives way to those inside it, and to others if it may have leaked. */
export class Nesting {
  readonly #book: Book;
  readonly #onLimit: (what: string) => void;
  readonly #young = new Set<NestedClaim>();
  readonly #old = new Set<NestedClaim>();
  /** The old claims that time alone can still change, so that the rest cost nothing while they stay open. */
  readonly #underAnHour = new Set<NestedClaim>();
  readonly #pausedOld = new Set<NestedClaim>();
  /** By group: silent claims, and those in a queue with no request to show that they are alive. */
  readonly #unwitnessed = new Map<number, Set<NestedClaim>>();
  #active = 0;
  #agedAt = -Infinity;

  constructor(book: Book, onLimit: (what: string) => void = () => {}) {
    this.#book = book;
    this.#onLimit = onLimit;
  }

  /** Innermost claims that are running or queued, leaving out any that may have leaked. */
  get active(): number {
    return this.#active;
  }

  /**
   * @param receive is called once, when the claim has been closed, by whomever, and its readings are in.
   * @param ends its end is certain to come, so it is never taken to have leaked.
   */
  open(
    start: number,
    parent: NestedClaim | undefined,
    activity: Activity,
    receive: UsageReceiver,
    ends = false,
  ): NestedClaim {
    if (this.#young.size + this.#old.size >= MAX_OPEN_CLAIMS) {
      this.#evict(this.#old.size > 0 ? this.#old : this.#young, start, `More than ${MAX_OPEN_CLAIMS} spans are open`);
    }
    const nested = new NestedClaim(this.#book.open(start), openAncestor(parent), receive);
    if (!ends) this.#young.add(nested);
    this.update(nested, start, activity);
    if (!nested.latest.terms) this.#book.set(nested.claim, start, undefined);
    return nested;
  }

  /** From `time` on, or from its last update if that was later. */
  update(nested: NestedClaim, time: number, activity: Activity): void {
    if (nested.closed || sameActivity(nested.latest.activity, activity)) return;
    if (isOver(activity) && this.#old.has(nested)) this.#pausedOld.add(nested);
    nested.changedAt = Math.max(nested.changedAt, time);
    this.#setActivity(nested, nested.changedAt, activity);
  }

  /** Its usage up to `time`; the claim goes on. */
  look({ claim }: NestedClaim, time: number, receive: UsageReceiver): void {
    this.#book.request(claim, endOf(claim, time), undefined, receive);
  }

  close(nested: NestedClaim, time: number, ending: Ending = 'close'): void {
    if (nested.closed) return;
    nested.closed = true;
    if (!this.#young.delete(nested))
      for (const set of [this.#old, this.#underAnHour, this.#pausedOld]) set.delete(nested);
    const end = endOf(nested.claim, time);
    this.#setActivity(nested, end, PAUSED);
    nested.moments.length = 0;
    nested.parent = openAncestor(nested.parent);
    this.#book.request(nested.claim, end, ending, nested.receive);
  }

  /** Closes the claims whose requests are over though their spans are not, so that their energy is counted. */
  cutPaused(time: number): void {
    for (const nested of [...this.#old, ...this.#young]) {
      if (isOver(nested.latest.activity)) this.close(nested, time, 'cut');
    }
  }

  /** Call whenever the ledger has moved on. */
  doubtQuiet(): void {
    for (const [group, claims] of this.#unwitnessed) {
      const [from, to] = (claims.size > 0 && this.#book.quietStretch(group)) || [0, 0];
      if (to - from < QUIET_MILLIS) continue;
      for (const nested of claims) {
        if (to - nested.changedAt < QUIET_MILLIS) break;
        claims.delete(nested);
        if (nested.latest.doubt === 'none') this.#doubt(nested, to, 'quiet');
      }
    }
  }

  /** Call often; it does its work once a second. */
  age(time: number): void {
    if (time - this.#agedAt < 1000) return;
    this.#agedAt = time;
    for (const nested of this.#young) {
      if (time - nested.claim.start < STALE_AFTER_MILLIS) break;
      this.#young.delete(nested);
      this.#old.add(nested);
      this.#underAnHour.add(nested);
      if (isOver(nested.latest.activity)) this.#pausedOld.add(nested);
      this.#doubt(nested, time, 'old');
    }
    for (const nested of this.#underAnHour) {
      if (time - nested.claim.start < IN_FLIGHT_STALE_AFTER_MILLIS) break;
      this.#underAnHour.delete(nested);
      this.#doubt(nested, time, 'ancient');
    }
    for (const nested of this.#pausedOld) {
      if (!isOver(nested.latest.activity)) this.#pausedOld.delete(nested);
      // An abandoned stream's span never ends, and this is when its energy is counted.
      else if (time - nested.changedAt >= STALE_AFTER_MILLIS) this.close(nested, time, 'cut');
    }
    while (this.#old.size > MAX_OLD_CLAIMS) {
      this.#evict(this.#old, time, `More than ${MAX_OLD_CLAIMS} spans have been open for over ten minutes`);
    }
  }

  #evict(claims: Set<NestedClaim>, time: number, what: string): void {
    const [oldest] = claims;
    if (oldest) this.close(oldest, time, 'cut');
    this.#onLimit(`${what}, so the oldest are measured no further`);
  }

  #doubt(nested: NestedClaim, time: number, doubt: Moment['doubt']): void {
    this.#edit(nested, time, (moment) => {
      moment.doubt = doubt;
    });
  }

  #setActivity(nested: NestedClaim, time: number, activity: Activity): void {
    const before = nested.latest.activity;
    if (before.queue || before.state === 'silent') this.#unwitnessed.get(before.group)?.delete(nested);
    if ((activity.state === 'silent' || (activity.queue && activity.state === 'working')) && this.#young.has(nested)) {
      this.#unwitnessed.set(activity.group, (this.#unwitnessed.get(activity.group) ?? new Set()).add(nested));
    }
    // A change at one moment holds for all later ones, so each needs only what the earlier have not brought.
    let [busySoFar, backgroundSoFar] = [0, 0];
    this.#edit(nested, time, (moment) => {
      const busy = isBusy(activity) - isBusy(moment.activity) - busySoFar;
      const background = isBackground(activity) - isBackground(moment.activity) - backgroundSoFar;
      moment.activity = activity;
      if (busy === 0 && background === 0) return;
      busySoFar += busy;
      backgroundSoFar += background;
      for (let above = openAncestor(nested.parent); above; above = openAncestor(above.parent)) {
        this.#edit(above, moment.time, (outer) => {
          outer.busyBelow += busy;
          outer.backgroundBelow += background;
        });
      }
    });
  }

  /** Changes a claim's moments from `date` on, and tells the ledger what follows from that. */
  #edit(nested: NestedClaim, date: number, change: (moment: Moment) => void): void {
    const { moments } = nested;
    let at = moments.length - 1;
    while (at > 0 && (moments[at]?.time ?? 0) > date) at--;
    const found = moments[at];
    if (found && found.time < date) {
      const { activity, busyBelow, backgroundBelow, doubt, terms } = found;
      moments.splice(++at, 0, { time: date, activity, busyBelow, backgroundBelow, doubt, terms });
    }
    this.#active -= Number(nested.latest.terms?.rank === RUNNING);
    let told: Moment | undefined;
    for (let moment = moments[at]; moment; moment = moments[++at]) {
      change(moment);
      const terms = termsOf(moment);
      // The ledger forgets all that was later than what it is told.
      if (!sameTerms(terms, (told ?? moment).terms)) {
        this.#book.set(nested.claim, moment.time, terms);
        told = moment;
      }
      moment.terms = terms;
      nested.latest = moment;
    }
    this.#active += Number(nested.latest.terms?.rank === RUNNING);
    if (moments.length > MOMENTS_KEPT) moments.shift();
  }
}

function termsOf({ activity, busyBelow, backgroundBelow, doubt }: Moment): Terms | undefined {
  const { state, group, server, weight, queue, prefill, orphaned } = activity;
  if (state === 'paused' || busyBelow > 0) return undefined;
  if (state === 'silent') return doubt === 'none' ? { rank: YIELDING, group } : undefined;
  if (state === 'tentative') return { rank: TENTATIVE, group };
  if (state === 'background') return backgroundBelow > 0 ? undefined : { rank: YIELDING, group };
  const leaked = doubt === 'ancient' || (state === 'working' && (orphaned || doubt === 'old'));
  if (leaked || state === 'queued' || state === 'doubted') return { rank: YIELDING, group };
  if (state === 'working' && doubt === 'quiet') return { rank: YIELDING, group, queue: queue && quietQueue(queue) };
  return { rank: RUNNING, group, server, weight, queue, prefill };
}

/** The GPU is also quiet while a model loads, so the calls that waited for that keep their order among themselves. */
function quietQueue({ key, limit }: QueueRule): QueueRule {
  return { key: `${key}-quiet`, limit };
}

function sameActivity(a: Activity, b: Activity): boolean {
  const samePlace = a.group === b.group && a.server === b.server && a.queue?.key === b.queue?.key;
  return (
    samePlace &&
    a.state === b.state &&
    a.weight === b.weight &&
    samePrefill(a.prefill, b.prefill) &&
    !a.orphaned === !b.orphaned
  );
}

function openAncestor(nested: NestedClaim | undefined): NestedClaim | undefined {
  let found = nested;
  while (found?.closed) found = found.parent;
  return found;
}

function endOf(claim: Claim, time: number): number {
  return Math.max(time, claim.start + SHORTEST_MILLIS);
}
