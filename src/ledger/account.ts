import { type ByRank, bestRank, NO_RANK, type RankOrNone } from '../model/ranks.ts';
import type { DeviceInfo } from '../model/reading.ts';
import { type Claimants, Integrals, type IntegralsOptions } from '../sensing/integrals.ts';
import { add, growth, HISTORY_MILLIS, History, type Totals } from '../sensing/totals.ts';
import { type Opening, openWindow, type Window, windowOf } from '../sensing/window.ts';
import { Column, Share, Split } from './split.ts';
import type { Amount, Stretch, Terms } from './terms.ts';

/** A span and its request may date one first token this far apart. */
const NEAR_MILLIS = 20;

export interface AccountOptions extends IntegralsOptions {
  /** Other processes are never told of these claims, so whatever those claim is left to them. */
  cedes?: boolean;
}

/** What a claim got of the time that was settled before the ledger knew of it. */
export interface LateShare {
  until: number;
  joules: number;
  millis: number;
  otherClaims: number;
  contendedMillis: number;
  /** Of what the GPU drew then: what somebody had taken, or may be taking. */
  contestedJoules: number;
}

/** One claim on one GPU. */
export class Stake extends Share {
  readonly account: Account;
  readonly opening: Opening;
  readonly atStart: Totals;
  late: LateShare | undefined;

  constructor(account: Account, opening: Opening, atStart: Totals) {
    super();
    this.account = account;
    this.opening = opening;
    this.atStart = atStart;
  }
}

/** What one GPU did during one claim, and the claim's part in that. */
export interface Statement {
  stake: Stake;
  window: Window;
  /** What the split gave it, of which it keeps less if its end was backdated. */
  taken: Amount;
  joules: number;
  /** The part of that after the first token, if that is known. */
  decodeJoules: number | undefined;
  millis: number;
  otherClaims: number;
  cededJoules: number;
  /** For how long it shared the GPU, or gave way. */
  yieldedMillis: number;
}

/** One GPU's side of the ledger: its readings' integrals, and the split of them. */
export class Account implements Claimants {
  readonly device: DeviceInfo;
  readonly integrals: Integrals;
  readonly split = new Split();
  /** This process's claims, by the rank that they ask for. */
  readonly asked: ByRank = [0, 0, 0];
  readonly claimedMillis: Claimants['claimedMillis'];
  /** By group: whether that group's claims are on it. */
  inGroup: readonly boolean[] = [];
  /** The stretches of its past that late claims have had, in order. */
  reclaimed: Stretch[] = [];
  /** What claims took and did not keep, less what late ones took. */
  readonly #returned: Amount = { joules: 0, millis: 0 };
  /** Its first moment, plus all the time that has been given out since. */
  #givenUntil: number;
  readonly #historyMillis: number;
  readonly #history: History;
  readonly #cedes: boolean;

  constructor(device: DeviceInfo, options: AccountOptions, time: number, lookAhead: Claimants['claimedMillis']) {
    this.device = device;
    this.#givenUntil = time;
    this.#cedes = options.cedes ?? false;
    this.claimedMillis = lookAhead;
    this.integrals = new Integrals(device, options, time, this);
    this.#historyMillis = options.historyMillis ?? HISTORY_MILLIS;
    this.#history = new History(this.#historyMillis);
  }

  get top(): RankOrNone {
    return this.split.top;
  }

  get unattributedJoules(): number {
    return Math.max(0, (this.split.totals[Column.untakenJoules] ?? 0) + this.#returned.joules);
  }

  /** It includes the time in which the GPU could not be read, which is paid for all the same. */
  get unattributedMillis(): number {
    const unread = this.integrals.time - this.#givenUntil;
    return Math.max(0, (this.split.totals[Column.untakenMillis] ?? 0) + this.#returned.millis + unread);
  }

  giveBack({ joules, millis }: Amount): void {
    this.#returned.joules += joules;
    this.#returned.millis += millis;
  }

  isClaimedBy(terms: Terms | undefined): terms is Terms {
    return terms !== undefined && this.inGroup[terms.group] === true;
  }

  take(joules: number, gpuMillis: number, millis: number): void {
    const { split } = this;
    this.#givenUntil += gpuMillis;
    if (this.#cedes && bestRank(split.elsewhere) !== NO_RANK) add(split.totals, Column.cededJoules, joules);
    else split.add(joules, gpuMillis, millis);
  }

  remember(time: number): void {
    this.#history.record(time, this.split.totals);
  }

  /** The split's integrals at a moment that has been passed. Those of the present go on changing. */
  totalsAt(time: number): Totals {
    return this.#history.at(time, this.integrals.time, this.split.totals);
  }

  open(start: number): Stake {
    return new Stake(this, openWindow(this.integrals, start), this.totalsAt(start).slice());
  }

  state(stake: Stake, end: number, firstTokenAt?: number): Statement {
    this.split.pause(stake, this.integrals.time);
    this.split.resume(stake, this.integrals.time);
    const { joules, millis, claimedMillis } = this.#takenUntil(stake, end);
    const before = firstTokenAt === undefined ? undefined : this.#takenBefore(stake, firstTokenAt);
    const window = windowOf(this.integrals, stake.opening, end);
    const atEnd = this.totalsAt(end);
    const unseenMillis = Math.max(0, end - stake.opening.start - window.seenMillis);
    const contendedMillis = growth(stake.atStart, atEnd, Column.contendedMillis);
    return {
      stake,
      window,
      taken: { joules: stake.joules, millis: stake.millis },
      joules,
      decodeJoules: before && Math.max(0, joules - before.joules),
      millis,
      otherClaims: growth(stake.atStart, atEnd, Column.otherClaims),
      cededJoules: growth(stake.atStart, atEnd, Column.cededJoules),
      yieldedMillis: Math.max(contendedMillis, claimedMillis - millis - unseenMillis),
    };
  }

  /** Beyond the history, a share can be divided only where one of its stints began. */
  #takenBefore(stake: Stake, time: number): Amount | undefined {
    const edge = stake.stints.findLast(({ from }) => from <= time + NEAR_MILLIS)?.from;
    if (edge === undefined) return undefined;
    if (time >= this.integrals.time - this.#historyMillis) return this.#takenUntil(stake, time);
    return time - edge <= NEAR_MILLIS ? this.#takenUntil(stake, edge) : undefined;
  }

  /** Leaves out what it took after `time`, as when it went on claiming past the end that it was later given. */
  #takenUntil(stake: Stake, time: number): { joules: number; millis: number; claimedMillis: number } {
    let { joules, millis, claimedMillis } = stake;
    for (const stint of stake.stints) {
      const from = Math.max(time, stint.from);
      if (from >= stint.to) continue;
      const [since, until] = [this.totalsAt(from), this.totalsAt(stint.to)];
      const after = (column: number, whole: number): number =>
        from === stint.from || whole <= 0 ? 1 : Math.min(1, growth(since, until, column + stint.rank) / whole);
      joules -= stint.joules * after(Column.joulesEach, stint.joulesEach);
      millis -= stint.millis * after(Column.millisEach, stint.millisEach);
      claimedMillis -= stint.to - from;
    }
    return { joules: Math.max(0, joules), millis: Math.max(0, millis), claimedMillis };
  }
}
