import type { Vendors } from '../backends/backend.ts';
import { visibilityOf } from '../backends/visibility.ts';
import { type Claim, type Ending, Ledger, type UsageReceiver } from '../ledger/ledger.ts';
import type { Stretch, Terms } from '../ledger/terms.ts';
import type { Clock } from '../model/clock.ts';
import { messageOf, type Problem, problem } from '../model/problems.ts';
import type { ProcessList } from '../model/processes.ts';
import { RUNNING } from '../model/ranks.ts';
import { type DeviceInfo, ENERGY_SOURCES, type EnergySource, type Pace, type Reading } from '../model/reading.ts';
import type { Source, SourceListener } from '../poller/client/source.ts';
import { unpackReturned } from '../poller/protocol/claims.ts';
import {
  DEFAULT_POLL_MILLIS,
  type DeviceSelector,
  type Interest,
  type Inventory,
  type Tick,
} from '../poller/protocol/messages.ts';
import { openWindow, type Window, windowOf } from '../sensing/window.ts';
import { Demand } from './demand.ts';
import { type GpuView, viewOf } from './gpu-view.ts';
import { type GpuStatus, Health } from './health.ts';
import type { Surroundings } from './sources.ts';

export interface EngineOptions {
  devices?: DeviceSelector[];
  vendors?: Vendors;
  /** The GPUs of claim groups 1 and up. */
  serverDevices: DeviceSelector[][];
  /** If given, it holds with no claim open too. */
  pollIntervalMillis?: number;
  energySource: 'auto' | EnergySource;
  idleWatts?: number;
  simulate: boolean;
  /**
   * For how long claims may still be made at any date. Default: as long as the sensors lag. Other processes settle
   * sooner, so with this they are told nothing, and keep what they take.
   */
  settleMillis?: number;
}

export interface EngineListener {
  /** Called once for each distinct warning and reason. */
  onProblem(problem: Problem): void;
  /** The last moment at which a claim can be put in at its true start. */
  beforeAdvance?(time: number): void;
  /** The same, before all that is older than `time` is settled without the usual wait. */
  beforeGivingUp?(time: number): void;
  /** Giving this has the poller make the slow calls that list them. */
  onProcesses?(lists: ProcessList[]): void;
}

export type ReadingListener = (reading: Reading, device: DeviceInfo) => void;

/** With the timer's step and the release that follows, a span is held for under two seconds. */
const HOLD_MILLIS = 1800;
const WATCH_MILLIS = 50;
/** Other processes go on while this one is blocked, and by then have settled what is older than this. */
const OTHERS_LAG_MILLIS = 250;
/** With nothing waiting, a GPU whose readings have stalled holds the others' totals up for this long. */
const STALL_MILLIS = 5000;
/** How often others are told what this process's open claims have taken. */
const OUTSTANDING_MILLIS = 500;
/** Events pile up only while the event loop never turns. */
const MAX_BACKLOG = 400_000;

/** A claim that is dated this far back could not have woken a resting poller in time, and nor will the next. */
const BACKDATED_MILLIS = 150;

const RELAY_CONFLICT = problem('relay_conflict', 'The relay and the library both measure calls on one GPU');

export function sourcesFor(energySource: EngineOptions['energySource']): readonly EnergySource[] {
  return energySource === 'auto' ? ENERGY_SOURCES : [energySource];
}

/** Readings further apart than this say nothing of the time between them. */
export function gapMillisFor(pollIntervalMillis: number): number {
  return 1000 + 1.5 * pollIntervalMillis;
}

/** Joins a source of readings to the ledger, and sees that nothing waits on it for long. */
export class Engine {
  readonly #health: Health;
  readonly #ledger: Ledger;
  readonly #settleMillis: number;
  readonly #source: Source;
  /** The source again, if other processes are to hear of our claims. */
  readonly #others: Source | undefined;
  readonly #listener: EngineListener;
  readonly #readingListeners = new Set<ReadingListener>();
  readonly #demand = new Demand((pace, working) => this.#source.pace?.(pace, working));
  #openClaims = 0;
  readonly #clock: Clock;
  readonly #createdAt: number;
  #outage = { until: Infinity, code: 'starting' };
  #readyWaiters: (() => void)[] = [];
  /** Runs, and keeps the process alive, only while something waits. */
  #stopWatch: (() => void) | undefined;
  #stream = { time: 0, heard: false, excused: false, watchedAt: 0 };
  #inCompany = false;
  #hasClaimed = false;
  #outstanding = { toldAt: -Infinity, some: false };
  #advancing = false;
  #exiting = false;

  constructor(options: EngineOptions, listener: EngineListener, { clock, createSource }: Surroundings) {
    this.#clock = clock;
    this.#createdAt = this.#clock.now();
    const { devices, serverDevices, pollIntervalMillis = DEFAULT_POLL_MILLIS, idleWatts } = options;
    const sources = sourcesFor(options.energySource);
    this.#listener = listener;
    this.#settleMillis = options.settleMillis ?? 0;
    this.#health = new Health((found) => listener.onProblem(found));
    this.#ledger = new Ledger(
      {
        sources,
        idleWatts,
        gapMillis: gapMillisFor(pollIntervalMillis),
        delayMillis: this.#settleMillis,
        cedes: this.#settleMillis > 0,
        onLate: (notice) => this.#others?.late(notice),
        onReturned: (uuid, amount) => this.#source.returned(uuid, amount),
      },
      // The simulation starts with a past, from which it learns idle power.
      options.simulate ? this.#clock.now() - 1000 : this.#clock.now(),
    );
    const interest: Interest = {
      devices,
      vendors: options.vendors,
      ...visibilityOf(process.env),
      serverDevices,
      pollIntervalMillis,
      sources,
      processes: listener.onProcesses && true,
      settlesLate: this.#settleMillis > 0 || undefined,
    };
    const events: SourceListener = {
      onInventory: (inventory) => this.#onInventory(inventory),
      onTick: (tick) => this.#onTick(tick),
      onProcesses: listener.onProcesses,
      onDown: (cause) => this.#onDown(cause),
      onWarning: (warning) => this.#health.warn(warning),
    };
    this.#source = createSource(interest, events);
    this.#others = this.#settleMillis > 0 ? undefined : this.#source;
    const steady = options.pollIntervalMillis !== undefined || this.#settleMillis > 0;
    if (steady) this.#demand.stand(options, 'full', this.#createdAt);
  }

  start(): void {
    this.#source.start();
  }

  get state(): GpuStatus['state'] {
    return this.#health.state;
  }

  status(): GpuStatus {
    return this.#health.status;
  }

  /** The driver's library, once it has been loaded. */
  get libraryPath(): string | undefined {
    return this.#health.libraryPath;
  }

  /** Every GPU that there is, or should be. */
  gpus(): GpuView[] {
    const present = [...this.#ledger.accounts].filter(([uuid]) => this.#health.devices.has(uuid));
    return present.map(([uuid, account]) => viewOf(account, this.#health.isReadable(uuid)));
  }

  /** What a GPU did between two moments, once its readings cover them. */
  window(uuid: string, from: number, to: number): Window | undefined {
    const integrals = this.#ledger.accounts.get(uuid)?.integrals;
    return integrals && integrals.time >= to ? windowOf(integrals, openWindow(integrals, from), to) : undefined;
  }

  warn(warning: Problem): void {
    this.#health.warn(warning);
  }

  /** Logs a problem that does not stay in the status. */
  reportOnce(found: Problem): void {
    this.#health.reportOnce(found);
  }

  // Claims are made as in the ledger, and other processes are told.

  open(start: number): Claim {
    this.#keepUpWithOthers();
    const now = this.#clock.now();
    this.#openClaims++;
    if (now - start > BACKDATED_MILLIS) this.#demand.stand('backdating', 'full', now);
    this.#demand.update(now, true);
    return this.#ledger.open(start);
  }

  set(claim: Claim, date: number, terms: Terms | undefined): void {
    this.#keepUpWithOthers();
    const time = this.#ledger.set(claim, date, terms);
    this.#others?.change(claim, time, terms);
    this.#hasClaimed ||= terms?.rank === RUNNING;
  }

  /** Call `expectAnswers` after one or several of these. */
  request(claim: Claim, end: number, ending: Ending | undefined, receive: UsageReceiver): void {
    if (ending) this.#openClaims--;
    this.#ledger.request(claim, end, ending, receive);
  }

  quietStretch(group: number): Stretch | undefined {
    return this.#ledger.quietStretch(group);
  }

  get restarts(): number {
    return this.#source.restarts;
  }

  /** Resolves once it is known whether there is a GPU to measure. */
  ready(): Promise<void> {
    if (this.#health.state !== 'starting') return Promise.resolve();
    return new Promise((resolve) => {
      this.#readyWaiters.push(resolve);
      this.#keepWatch();
    });
  }

  onReading(listener: ReadingListener, pace: Pace = 'full'): () => void {
    this.#readingListeners.add(listener);
    this.#demand.stand(listener, pace, this.#clock.now());
    return () => {
      this.#readingListeners.delete(listener);
      this.#demand.stand(listener, undefined, this.#clock.now());
    };
  }

  /** For a command that records for a while: a card that is awake is read from now on, however idle. */
  keepAwake(): void {
    this.#openClaims++;
  }

  /** With no readings to wait for, requests are answered before this returns. */
  expectAnswers(): void {
    const reading = this.#health.state === 'starting' || this.#someTimelineIsLive();
    if (this.#exiting || !reading || this.#ledger.backlog > MAX_BACKLOG) this.#giveUp();
    if (this.#ledger.unanswered > 0) this.#keepWatch();
  }

  /** Calls back once all that has been asked of the ledger so far is answered. */
  afterAnswers(callback: () => void): void {
    if (this.#ledger.unanswered === 0) callback();
    else this.afterReadings(callback);
  }

  /** Calls back once the readings that cover this moment have come, or have been given up on. */
  afterReadings(callback: () => void): void {
    const time = this.#clock.now();
    this.#demand.update(time, true);
    this.#ledger.request(this.#ledger.open(time), time, 'forfeit', callback);
    this.expectAnswers();
  }

  /** The code of what left a span that ended at `time` without readings, if the user can mend it. */
  causeOfGapAt(time: number): string | undefined {
    if (this.#health.reason) return this.#health.reason.code;
    return time >= this.#createdAt && time <= this.#outage.until ? this.#outage.code : undefined;
  }

  /** Answers everything now, and from now on at once. */
  exit(): void {
    this.#exiting = true;
    this.#giveUp();
    this.#tellOutstanding(this.#clock.now());
    this.#source.exit();
  }

  async stop(): Promise<void> {
    this.exit();
    this.#interrupt();
    this.#health.state = 'stopped';
    this.#health.reason = undefined;
    this.#wakeReady();
    await this.#source.stop();
  }

  #onInventory(inventory: Inventory): void {
    const health = this.#health;
    health.setInventory(inventory);
    this.#ledger.setDevices([...health.devices.values()], health.groups);
    for (const [uuid, account] of this.#ledger.accounts)
      if (!health.isReadable(uuid)) account.integrals.timeline.interrupt();
    if (inventory.reason) this.#setDown(inventory.reason);
  }

  #onDown(cause: Problem): void {
    // Readings are placed among claims only while their timeline is live.
    if (this.#settleMillis > 0) this.#giveUp(this.#clock.now() - this.#stream.time);
    this.#interrupt();
    this.#setDown(cause);
  }

  /** No more readings are coming for now. */
  #interrupt(): void {
    this.#inCompany = false;
    this.#ledger.forgetElsewhere();
    for (const { integrals } of this.#ledger.accounts.values()) integrals.timeline.interrupt();
  }

  #keepUpWithOthers(): void {
    if (this.#inCompany) this.#ledger.settleUntil(this.#clock.now() - OTHERS_LAG_MILLIS);
  }

  #setDown(cause: Problem): void {
    this.#health.setDown(cause);
    this.#outage = { until: Infinity, code: cause.code };
    this.#giveUp();
    this.#wakeReady();
  }

  #onTick(tick: Tick): void {
    const { time, readings, elsewhere, company, relayed } = tick;
    const [ledger, health] = [this.#ledger, this.#health];
    this.#stream.time = time;
    this.#stream.heard = true;
    for (const step of elsewhere ?? []) ledger.addElsewhere(step);
    for (const [uuid, amount] of unpackReturned(tick)) ledger.accounts.get(uuid)?.giveBack(amount);
    const own = readings.filter(({ uuid }) => health.isReadable(uuid));
    for (const reading of own) ledger.addReading(reading);
    if (health.state !== 'running' && own.length > 0 && !own.some(({ warmingUp }) => warmingUp)) this.#setRunning();

    this.#listener.beforeAdvance?.(time);
    // What other processes have been told of this one's claims cannot be changed.
    this.#inCompany = company !== undefined && this.#settleMillis === 0;
    if (this.#inCompany) ledger.settleUntil(time);
    const othersClaim = elsewhere?.some((step) => 'counts' in step && step.counts[RUNNING] > 0);
    if ((relayed && this.#hasClaimed) || (!this.#others && othersClaim)) health.warn(RELAY_CONFLICT);
    ledger.hasSilentRivals = company === 'silent';
    this.#advance(time, time - this.#settleMillis - STALL_MILLIS, this.#clock.now());
    const working = this.#openClaims > 0 || ledger.unanswered > 0 || health.state !== 'running';
    this.#demand.update(this.#clock.now(), working);
    if (time - this.#outstanding.toldAt >= OUTSTANDING_MILLIS) this.#tellOutstanding(time);
    if (this.#readingListeners.size > 0) for (const reading of own) this.#publish(reading);
  }

  /** If this process dies, what its open claims took is billed to nobody, and the others must count it as that. */
  #tellOutstanding(time: number): void {
    if (!this.#inCompany) return;
    const amounts = this.#ledger.outstanding();
    const some = Object.keys(amounts).length > 0;
    if (some || this.#outstanding.some) this.#source.outstanding?.(amounts);
    this.#outstanding = { toldAt: time, some };
  }

  #setRunning(): void {
    this.#health.setRunning();
    this.#outage.until = this.#clock.now();
    this.#wakeReady();
  }

  #publish(reading: Reading): void {
    const device = this.#health.devices.get(reading.uuid);
    for (const listener of this.#readingListeners) {
      try {
        if (device) listener(reading, device);
      } catch (error) {
        this.#health.warn(problem('callback_failed', `An onReading listener threw: ${messageOf(error)}`));
      }
    }
  }

  #someTimelineIsLive(): boolean {
    for (const { integrals } of this.#ledger.accounts.values()) if (integrals.timeline.latest) return true;
    return this.#health.state === 'running';
  }

  /** Stops waiting for what is older than `ageMillis`. */
  #giveUp(ageMillis = 0): void {
    const now = this.#clock.now();
    // A claim of no length ends just after it starts.
    const until = now - ageMillis + 0.01;
    this.#listener.beforeGivingUp?.(until);
    this.#advance(until, until, now);
  }

  #advance(known: number, finalUntil: number, now: number): void {
    // An answer can end further spans, which the next advance will see to.
    if (this.#advancing) return;
    this.#advancing = true;
    try {
      this.#ledger.advance(known, finalUntil, now);
    } finally {
      this.#advancing = false;
    }
    this.#dropWatchIfIdle();
  }

  #wakeReady(): void {
    for (const resolve of this.#readyWaiters.splice(0)) resolve();
    this.#dropWatchIfIdle();
  }

  #keepWatch(): void {
    if (this.#stopWatch) return;
    this.#stream.watchedAt = this.#clock.now();
    this.#stopWatch = this.#clock.every(WATCH_MILLIS, () => this.#enforceDeadline(), true);
  }

  #dropWatchIfIdle(): void {
    if (!this.#stopWatch || this.#ledger.unanswered > 0 || this.#readyWaiters.length > 0) return;
    this.#stopWatch();
    this.#stopWatch = undefined;
  }

  /** After a blocked event loop the readings are not missing, only unread, and may take several turns to read. */
  #enforceDeadline(): void {
    const stream = this.#stream;
    const time = this.#clock.now();
    const catchingUp = stream.heard && time - stream.time > 10 * WATCH_MILLIS;
    // A poller that was suspended along with us needs a moment too, but only one in a row.
    stream.excused = !stream.excused && time - stream.watchedAt > 10 * WATCH_MILLIS;
    stream.heard = false;
    stream.watchedAt = time;
    if (this.#health.state === 'unavailable') this.expectAnswers();
    if (!catchingUp && !stream.excused) this.#giveUp(this.#settleMillis + HOLD_MILLIS);
  }
}
