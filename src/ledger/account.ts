import { Fifo } from '../model/fifo.ts';
import type { DeviceInfo, ThrottleReason } from '../model/reading.ts';
import { Timeline, type TimelineOptions } from '../sensing/timeline.ts';
import { Integrals, type Occupancy } from './integrals.ts';
import { type Counts, FIRM, RANKS, type Rank, type RankOrNone, STALE, TENTATIVE, UNSEATED } from './terms.ts';
import { Column, growth, HISTORY_MILLIS, type Totals } from './totals.ts';

export interface AccountOptions extends TimelineOptions {
  /** Replaces the learned idle power. */
  idleWatts?: number;
  /** How far back a claim may be dated. 0 saves much work where none ever is. */
  historyMillis?: number;
}

/** One claim's standing on one GPU. */
export class Holding {
  readonly account: Account;
  readonly start: number;
  /** When the ledger learned of the claim; later than `start` if it was backdated. */
  openedAt = 0;
  atStart: Totals = [];
  /** The rank that the latest mark gives it, which the integrals may not have reached. */
  markedRank: RankOrNone = UNSEATED;
  rank: RankOrNone = UNSEATED;
  seatedAt = 0;
  /** Its latest finished stint in a seat. */
  lastRank: Rank = FIRM;
  lastFrom = -Infinity;
  lastTo = -Infinity;
  /** Less the running integral while it is seated. */
  joules = 0;
  millis = 0;
  seatedMillis = 0;
  busyBefore = false;
  periodMillis = 0;

  constructor(account: Account, start: number) {
    this.account = account;
    this.start = start;
  }
}

/** What one GPU did during one claim. */
export interface Statement {
  account: Account;
  from: Totals;
  to: Totals;
  /** What the split gave the claim, of which it may keep less. */
  takenJoules: number;
  joules: number;
  /** Its share of the GPU's time. */
  millis: number;
  shared: boolean;
  /** Part of its time was split before the ledger knew of it. */
  late: boolean;
  periodMillis: number;
  idleWatts: number | undefined;
  peakWatts: number | undefined;
  /** Of the utilisation intervals that lie wholly inside the claim. */
  peakBusy: number | undefined;
  peakBytes: number | undefined;
  leastFreeBytes: number | undefined;
  peakCelsius: number | undefined;
  throttleReasons: ThrottleReason[];
}

export interface StatementRequest {
  end: number;
  /** The claim ends here; otherwise this is only a look at it. */
  final: boolean;
  receive(statement: Statement): void;
}

interface Mark extends Occupancy {
  time: number;
  holding: Holding | undefined;
  /** The holding opens, takes this rank, or is stated. */
  action: 'open' | RankOrNone | StatementRequest;
}

/** A span that ends this far behind the integrals cannot be told its peaks, which run to the present. */
const PEAK_SLACK_MILLIS = 250;

/** One GPU's side of the ledger: splits its energy among the claims on it as its readings arrive. */
export class Account {
  readonly device: DeviceInfo;
  readonly timeline: Timeline;
  readonly integrals: Integrals;
  readonly #idleWatts: number | undefined;
  readonly #marks = new Fifo<Mark>();
  readonly #here: Counts = [0, 0, 0];
  #elsewhere: Counts = [0, 0, 0];
  #occupancy: Occupancy = { top: UNSEATED, count: 0 };
  #returnedJoules = 0;
  #reclaimedUntil = -Infinity;

  constructor(device: DeviceInfo, options: AccountOptions, time: number) {
    this.device = device;
    this.#idleWatts = options.idleWatts;
    this.timeline = new Timeline(device, options);
    this.integrals = new Integrals(
      this.timeline,
      (from, to) => this.#claimedMillis(from, to),
      time,
      options.historyMillis ?? HISTORY_MILLIS,
    );
  }

  get idleWatts(): number | undefined {
    return this.#idleWatts ?? this.integrals.idle.watts;
  }

  get joules(): number {
    return Math.abs(this.integrals.totals[Column.joules] ?? 0);
  }

  get unattributedJoules(): number {
    return Math.max(0, (this.integrals.totals[Column.freeJoules] ?? 0) + this.#returnedJoules);
  }

  /** Claims that are splitting the GPU or may be, in every process. */
  get claims(): number {
    return this.#here[FIRM] + this.#here[STALE] + this.#elsewhere[FIRM] + this.#elsewhere[STALE];
  }

  /** Moves energy that a claim does not keep to the unattributed, or the other way if negative. */
  takeBack(joules: number): void {
    this.#returnedJoules += joules;
  }

  // Marks must be made in order of time.

  open(time: number, start: number): Holding {
    const holding = new Holding(this, start);
    this.#mark(time, holding, 'open');
    return holding;
  }

  seat(time: number, holding: Holding, rank: RankOrNone): void {
    if (holding.markedRank === rank) return;
    if (holding.markedRank !== UNSEATED) this.#here[holding.markedRank]--;
    if (rank !== UNSEATED) this.#here[rank]++;
    holding.markedRank = rank;
    this.#mark(time, holding, rank);
  }

  setElsewhere(time: number, counts: Counts): void {
    this.#elsewhere = counts;
    this.#mark(time, undefined, UNSEATED);
  }

  requestStatement(time: number, holding: Holding, request: StatementRequest): void {
    this.#mark(time, holding, request);
  }

  /** Settles as far as readings allow, and to `finalUntil` regardless. Every mark up to `known` has been made. */
  advance(known: number, finalUntil: number): void {
    if (!this.timeline.latest) this.#sweep(known, true);
    else {
      if (finalUntil >= this.integrals.time) this.#sweep(Math.min(known, finalUntil), true);
      this.#sweep(known, false);
    }
  }

  #sweep(known: number, final: boolean): void {
    for (let mark = this.#marks.at(0); mark && mark.time <= known; mark = this.#marks.at(0)) {
      if (!this.integrals.advance(mark.time, known, final, this.#occupancy)) return;
      this.#marks.shift();
      this.#occupancy = mark;
      const { holding, action } = mark;
      if (!holding) continue;
      if (action === 'open') this.#open(holding);
      else if (typeof action === 'number') this.#seat(holding, action);
      else action.receive(this.#state(holding, action));
    }
    this.integrals.advance(known, known, final, this.#occupancy);
  }

  #mark(time: number, holding: Holding | undefined, action: Mark['action']): void {
    for (const top of RANKS) {
      const count = this.#here[top] + this.#elsewhere[top];
      if (count > 0) {
        this.#marks.push({ time, holding, action, top, count });
        return;
      }
    }
    this.#marks.push({ time, holding, action, top: UNSEATED, count: 0 });
  }

  #claimedMillis(from: number, to: number): Counts {
    const millis: Counts = [0, 0, 0];
    let { top } = this.#occupancy;
    for (let index = 0, time = from; time < to; index++) {
      const mark = this.#marks.at(index);
      const until = Math.max(time, Math.min(to, mark?.time ?? to));
      if (top !== UNSEATED) millis[top] += until - time;
      top = mark?.top ?? top;
      time = until;
    }
    millis[STALE] += millis[FIRM];
    millis[TENTATIVE] += millis[STALE];
    return millis;
  }

  #totalsAt(time: number): Totals {
    const { integrals } = this;
    return time < integrals.time ? integrals.history.at(time, integrals) : integrals.totals.slice();
  }

  #open(holding: Holding): void {
    holding.openedAt = this.integrals.time;
    holding.atStart = this.#totalsAt(holding.start);
    holding.busyBefore = this.integrals.busyUnclaimed;
    holding.periodMillis = this.integrals.power?.periodMillis ?? 0;
  }

  #seat(holding: Holding, rank: RankOrNone): void {
    const { totals, time } = this.integrals;
    if (holding.rank !== UNSEATED) {
      holding.joules += totals[Column.shareJoules + holding.rank] ?? 0;
      holding.millis += totals[Column.shareMillis + holding.rank] ?? 0;
      holding.seatedMillis += time - holding.seatedAt;
      // A look at the claim, or a move between queues, does not start a new stint.
      if (holding.lastTo !== holding.seatedAt || holding.lastRank !== holding.rank) holding.lastFrom = holding.seatedAt;
      holding.lastRank = holding.rank;
      holding.lastTo = time;
    }
    holding.rank = rank;
    holding.seatedAt = time;
    if (rank !== UNSEATED) {
      holding.joules -= totals[Column.shareJoules + rank] ?? 0;
      holding.millis -= totals[Column.shareMillis + rank] ?? 0;
    }
  }

  #state(holding: Holding, { end, final }: StatementRequest): Statement {
    const { integrals } = this;
    const { start, atStart: from, rank } = holding;
    this.#seat(holding, UNSEATED);
    const takenJoules = Math.max(0, holding.joules);
    let { millis, seatedMillis } = holding;
    let joules = takenJoules;
    this.#seat(holding, rank);

    const to = this.#totalsAt(end);
    const lateFrom = Math.max(end, holding.lastFrom);
    if (lateFrom < holding.lastTo) {
      // It went on claiming after the end that it was later given.
      const [since, until] = [this.#totalsAt(lateFrom), this.#totalsAt(holding.lastTo)];
      joules -= growth(since, until, Column.shareJoules + holding.lastRank);
      millis -= growth(since, until, Column.shareMillis + holding.lastRank);
      seatedMillis -= holding.lastTo - lateFrom;
    }
    const windowJoules = growth(from, to, Column.joules);
    const past = this.#reclaim(holding, Math.min(end, holding.openedAt), final);
    const peaks = integrals.time - end <= PEAK_SLACK_MILLIS ? integrals.peaks : undefined;
    const poll = peaks && integrals.nextPoll;
    const negatedFreeBytes = peaks?.negatedFreeBytes.since(start);
    const throttleReasons: ThrottleReason[] = [];
    if (peaks) for (const [reason, { until }] of integrals.throttled) if (until > start) throttleReasons.push(reason);
    const unseenMillis = Math.max(0, end - start - growth(from, to, Column.seenMillis));
    const yieldedMillis = Math.max(growth(from, to, Column.contendedMillis), seatedMillis - millis - unseenMillis);
    return {
      account: this,
      from,
      to,
      takenJoules,
      joules: Math.min(windowJoules, Math.max(0, joules) + past.joules),
      millis: Math.max(0, millis) + past.millis,
      shared: holding.busyBefore || yieldedMillis > 0.01 * (end - start),
      late: past.missedJoules > 0.05 * windowJoules,
      periodMillis: Math.max(holding.periodMillis, integrals.power?.periodMillis ?? 0),
      idleWatts: this.idleWatts,
      peakWatts: peaks && (peaks.watts.since(start) ?? 0),
      peakBusy: peaks?.busy.since(start),
      peakBytes: peaks?.usedBytes.since(start) ?? poll?.memoryUsedBytes,
      leastFreeBytes: negatedFreeBytes === undefined ? poll?.memoryFreeBytes : -negatedFreeBytes,
      peakCelsius: peaks?.celsius.since(start) ?? poll?.temperatureCelsius,
      throttleReasons,
    };
  }

  /** Nothing is split twice, so for the time before it was known a backdated claim gets what nobody else took. */
  #reclaim(holding: Holding, until: number, final: boolean): { joules: number; millis: number; missedJoules: number } {
    if (until <= holding.start) return NOTHING_RECLAIMED;
    const from = this.#totalsAt(Math.min(until, Math.max(holding.start, this.#reclaimedUntil)));
    const to = this.#totalsAt(until);
    if (final) this.#reclaimedUntil = Math.max(this.#reclaimedUntil, until);
    const joules = growth(from, to, Column.freeJoules);
    const missedJoules = growth(holding.atStart, to, Column.joules) - joules;
    return { joules, millis: growth(from, to, Column.freeMillis), missedJoules };
  }
}

const NOTHING_RECLAIMED = { joules: 0, millis: 0, missedJoules: 0 };
