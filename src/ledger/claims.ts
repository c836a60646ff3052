import type { Entry, Ledger, UsageRequest } from './ledger.ts';
import { FIRM, type QueueRule, type Seat, type SeatChange, STALE, TENTATIVE } from './terms.ts';
import type { Usage } from './usage.ts';

export const STALE_AFTER_MILLIS = 10 * 60_000;
/** A request that is visibly in flight is believed for longer, but a leaked one must not block a queue for ever. */
const IN_FLIGHT_STALE_AFTER_MILLIS = 60 * 60_000;
export const MAX_OPEN_CLAIMS = 50_000;
/** Of those open for over ten minutes. */
export const MAX_OLD_CLAIMS = 1000;
/** The clock may not tick between a start and an end, and a claim of no length would have no figures. */
export const SHORTEST_MILLIS = 0.001;

/** What is known of a claim's work. It may change while the claim is open. */
export interface Terms {
  /**
   * - `working`: it is taken to be using the GPU.
   * - `in_flight`: a request of its own to a local server is open.
   * - `paused`: its requests have ended, or it runs elsewhere.
   * - `tentative`: where it runs is not known yet.
   */
  state: 'working' | 'in_flight' | 'paused' | 'tentative';
  group: number;
  queue?: QueueRule;
  /** The request that it belongs to is over. */
  orphaned?: boolean;
}

export const WORKING: Terms = { state: 'working', group: 0 };

export type UsageReceiver = (usage: Usage | undefined) => void;

export class Claim {
  readonly id: number;
  readonly entry: Entry;
  parent: Claim | undefined;
  terms: Terms;
  seat: Seat | undefined;
  /** Descendants that are using the GPU, to which it gives way. */
  activeBelow = 0;
  active = false;
  closed = false;
  readonly receive: UsageReceiver;

  constructor(id: number, entry: Entry, parent: Claim | undefined, terms: Terms, receive: UsageReceiver) {
    this.id = id;
    this.entry = entry;
    this.parent = parent;
    this.terms = terms;
    this.receive = receive;
  }
}

export interface ClaimsListener {
  onSeat?(change: SeatChange): void;
  onLimit?(what: string): void;
}

/** Applies the rules of nesting and staleness as spans come and go, and tells the ledger who is seated. */
export class Claims {
  readonly #ledger: Ledger;
  readonly #listener: ClaimsListener;
  readonly #young = new Set<Claim>();
  readonly #old = new Set<Claim>();
  /** The old claims that time alone can still change, so that the rest cost nothing while they stay open. */
  readonly #underAnHour = new Set<Claim>();
  readonly #pausedOld = new Set<Claim>();
  #nextId = 0;
  #active = 0;
  #agedAt = -Infinity;

  constructor(ledger: Ledger, listener: ClaimsListener = {}) {
    this.#ledger = ledger;
    this.#listener = listener;
  }

  /** Innermost claims that are running or queued, leaving out any that may have leaked. */
  get active(): number {
    return this.#active;
  }

  /** `receive` is called once, when the claim has been closed, by whomever, and its readings are in. */
  open(start: number, parent: Claim | undefined, terms: Terms, receive: UsageReceiver): Claim {
    if (this.#young.size + this.#old.size >= MAX_OPEN_CLAIMS) {
      this.#evict(this.#old.size > 0 ? this.#old : this.#young, start, `More than ${MAX_OPEN_CLAIMS} spans are open`);
    }
    const claim = new Claim(this.#nextId++, this.#ledger.open(start), openAncestor(parent), terms, receive);
    this.#young.add(claim);
    this.#review(claim, start);
    return claim;
  }

  update(claim: Claim, time: number, terms: Terms): void {
    claim.terms = terms;
    if (terms.state === 'paused' && this.#old.has(claim)) this.#pausedOld.add(claim);
    if (!claim.closed) this.#review(claim, time);
  }

  /** Its usage up to `time`; the claim goes on. */
  look(claim: Claim, time: number, receive: UsageReceiver): void {
    this.#ledger.request(claim.entry, { end: endOf(claim, time), kind: 'look', receive });
  }

  close(claim: Claim, time: number, kind: Exclude<UsageRequest['kind'], 'look'> = 'close'): void {
    if (claim.closed) return;
    claim.closed = true;
    if (!this.#young.delete(claim))
      for (const set of [this.#old, this.#underAnHour, this.#pausedOld]) set.delete(claim);
    const end = endOf(claim, time);
    this.#review(claim, end);
    claim.parent = openAncestor(claim.parent);
    this.#ledger.request(claim.entry, { end, kind, receive: claim.receive });
  }

  /** Closes the claims whose requests are over though their spans are not, so that their energy is counted. */
  cutPaused(time: number): void {
    for (const claim of [...this.#old, ...this.#young])
      if (claim.terms.state === 'paused') this.close(claim, time, 'cut');
  }

  /** Call often; it does its work once a second. */
  age(time: number): void {
    if (time - this.#agedAt < 1000) return;
    this.#agedAt = time;
    for (const claim of this.#young) {
      if (time - claim.entry.start < STALE_AFTER_MILLIS) break;
      this.#young.delete(claim);
      this.#old.add(claim);
      this.#underAnHour.add(claim);
      if (claim.terms.state === 'paused') this.#pausedOld.add(claim);
      this.#review(claim, time);
    }
    for (const claim of this.#underAnHour) {
      if (time - claim.entry.start < IN_FLIGHT_STALE_AFTER_MILLIS) break;
      this.#underAnHour.delete(claim);
      this.#review(claim, time);
    }
    for (const claim of this.#pausedOld) {
      if (claim.terms.state !== 'paused') this.#pausedOld.delete(claim);
      // An abandoned stream's span never ends, and this is when its energy is counted.
      else if (time - claim.entry.changedAt >= STALE_AFTER_MILLIS) this.close(claim, time, 'cut');
    }
    while (this.#old.size > MAX_OLD_CLAIMS) {
      this.#evict(this.#old, time, `More than ${MAX_OLD_CLAIMS} spans have been open for over ten minutes`);
    }
  }

  #evict(claims: Set<Claim>, time: number, what: string): void {
    const [oldest] = claims;
    if (oldest) this.close(oldest, time, 'cut');
    this.#listener.onLimit?.(`${what}, so the oldest are measured no further`);
  }

  #review(claim: Claim, time: number): void {
    const { state } = claim.terms;
    const active = !claim.closed && (state === 'working' || state === 'in_flight');
    if (active !== claim.active) {
      claim.active = active;
      for (let above = openAncestor(claim.parent); above; above = openAncestor(above.parent)) {
        above.activeBelow += active ? 1 : -1;
        this.#reseat(above, time);
      }
    }
    this.#reseat(claim, time);
  }

  #reseat(claim: Claim, time: number): void {
    const before = claim.seat;
    const seat = seatFor(claim, Math.max(time, this.#agedAt));
    if (seat?.rank === before?.rank && seat?.group === before?.group && seat?.queue?.key === before?.queue?.key) return;
    this.#active += Number(seat?.rank === FIRM) - Number(before?.rank === FIRM);
    claim.seat = seat;
    const from = this.#ledger.seat(claim.entry, time, seat);
    this.#listener.onSeat?.({ id: claim.id, time: from, seat });
  }
}

function seatFor(claim: Claim, time: number): Seat | undefined {
  const { state, group, queue, orphaned } = claim.terms;
  if (claim.closed || claim.activeBelow > 0 || state === 'paused') return undefined;
  if (state === 'tentative') return { rank: TENTATIVE, group };
  const age = time - claim.entry.start;
  const stale = state === 'in_flight' ? age >= IN_FLIGHT_STALE_AFTER_MILLIS : orphaned || age >= STALE_AFTER_MILLIS;
  return stale ? { rank: STALE, group } : { rank: FIRM, group, queue };
}

function openAncestor(claim: Claim | undefined): Claim | undefined {
  let found = claim;
  while (found?.closed) found = found.parent;
  return found;
}

function endOf(claim: Claim, time: number): number {
  return Math.max(time, claim.entry.start + SHORTEST_MILLIS);
}
