import { Claims } from '../ledger/claims.ts';
import { Ledger } from '../ledger/ledger.ts';
import type { Clock } from '../model/clock.ts';
import { messageOf, type Problem, problem } from '../model/problems.ts';
import { type DeviceInfo, ENERGY_SOURCES, type EnergySource, type Reading } from '../model/reading.ts';
import type { Source, SourceListener } from '../poller/client/source.ts';
import type { DeviceSelector, Interest, Inventory, Tick } from '../poller/protocol/messages.ts';
import { Health } from './health.ts';
import type { Surroundings } from './sources.ts';

export interface EngineOptions {
  devices?: DeviceSelector[];
  /** The GPUs of claim groups 1 and up. */
  serverDevices: DeviceSelector[][];
  pollIntervalMillis: number;
  energySource: 'auto' | EnergySource;
  idleWatts?: number;
  simulate: boolean;
}

export interface EngineListener {
  /** Called once for each distinct warning and reason. */
  onProblem(problem: Problem): void;
  /** The last moment at which a claim can be put in at its true start. */
  beforeAdvance?(): void;
}

export type ReadingListener = (reading: Reading, device: DeviceInfo) => void;

/** With the timer's step and the release that follows, a span is held for under two seconds. */
const HOLD_MILLIS = 1800;
const WATCH_MILLIS = 50;
/** Events pile up only while the event loop never turns. */
const MAX_BACKLOG = 400_000;

export function sourcesFor(energySource: EngineOptions['energySource']): readonly EnergySource[] {
  return energySource === 'auto' ? ENERGY_SOURCES : [energySource];
}

/** Readings further apart than this say nothing of the time between them. */
export function gapMillisFor(pollIntervalMillis: number): number {
  return 1000 + 1.5 * pollIntervalMillis;
}

/** Joins a source of readings to the ledger, and sees that nothing waits on it for long. */
export class Engine {
  readonly health: Health;
  readonly ledger: Ledger;
  readonly claims: Claims;
  readonly #source: Source;
  readonly #listener: EngineListener;
  readonly #readingListeners = new Set<ReadingListener>();
  readonly #clock: Clock;
  readonly #createdAt: number;
  #outage = { until: Infinity, code: 'starting' };
  #readyWaiters: (() => void)[] = [];
  /** Runs, and keeps the process alive, only while something waits. */
  #stopWatch: (() => void) | undefined;
  #stream = { time: 0, heard: false, excused: false, watchedAt: 0 };
  #advancing = false;
  #exiting = false;

  constructor(options: EngineOptions, listener: EngineListener, { clock, createSource }: Surroundings) {
    this.#clock = clock;
    this.#createdAt = this.#clock.now();
    const { devices, serverDevices, pollIntervalMillis, idleWatts } = options;
    const sources = sourcesFor(options.energySource);
    this.#listener = listener;
    this.health = new Health((found) => listener.onProblem(found));
    this.ledger = new Ledger(
      {
        sources,
        idleWatts,
        gapMillis: gapMillisFor(pollIntervalMillis),
        onReturned: (uuid, joules) => this.#source.returned(uuid, joules),
      },
      // The simulation starts with a past, from which it learns idle power.
      options.simulate ? this.#clock.now() - 1000 : this.#clock.now(),
    );
    this.claims = new Claims(this.ledger, {
      onSeat: (change) => this.#source.seat(change),
      onLimit: (what) => this.health.warn(problem('limit_reached', what)),
    });
    const interest: Interest = {
      devices,
      cudaVisibleDevices: process.env.CUDA_VISIBLE_DEVICES?.replace(/^\s*(['"])(.*)\1\s*$/, '$2'),
      cudaDeviceOrder: process.env.CUDA_DEVICE_ORDER?.trim().toUpperCase(),
      serverDevices,
      pollIntervalMillis,
      sources,
    };
    const events: SourceListener = {
      onInventory: (inventory) => this.#onInventory(inventory),
      onTick: (tick) => this.#onTick(tick),
      onDown: (cause) => this.#onDown(cause),
      onWarning: (warning) => this.health.warn(warning),
    };
    this.#source = createSource(interest, events);
  }

  start(): void {
    this.#source.start();
  }

  get restarts(): number {
    return this.#source.restarts;
  }

  /** Resolves once it is known whether there is a GPU to measure. */
  ready(): Promise<void> {
    if (this.health.state !== 'starting') return Promise.resolve();
    return new Promise((resolve) => {
      this.#readyWaiters.push(resolve);
      this.#keepWatch();
    });
  }

  onReading(listener: ReadingListener): () => void {
    this.#readingListeners.add(listener);
    return () => void this.#readingListeners.delete(listener);
  }

  /** Call after closing or looking at a claim. With no readings to wait for, it is answered before this returns. */
  expectAnswers(): void {
    const reading = this.health.state === 'starting' || this.#someTimelineIsLive();
    if (!reading) this.claims.age(this.#clock.now());
    if (this.#exiting || !reading || this.ledger.backlog > MAX_BACKLOG) this.#giveUp(this.#clock.now());
    if (this.ledger.unanswered > 0) this.#keepWatch();
  }

  /**
   * Calls back once all that has been asked of the ledger so far is answered.
   * @param last nothing will be counted after this, so abandoned streams are settled too.
   */
  afterAnswers(callback: () => void, last = false): void {
    if (last) this.claims.cutPaused(this.#clock.now());
    if (this.ledger.unanswered === 0) callback();
    else this.afterReadings(callback);
  }

  /** Calls back once the readings that cover this moment have come, or have been given up on. */
  afterReadings(callback: () => void): void {
    this.ledger.request(this.ledger.open(this.#clock.now()), {
      end: this.#clock.now(),
      kind: 'forfeit',
      receive: callback,
    });
    this.expectAnswers();
  }

  /** The code of what left a span that ended at `time` without readings, if the user can mend it. */
  causeOfGapAt(time: number): string | undefined {
    if (this.health.reason) return this.health.reason.code;
    return time >= this.#createdAt && time <= this.#outage.until ? this.#outage.code : undefined;
  }

  /** Answers everything now, and from now on at once. */
  exit(): void {
    this.#source.exit();
    this.#exiting = true;
    this.#giveUp(this.#clock.now());
  }

  async stop(): Promise<void> {
    this.exit();
    this.ledger.interrupt();
    this.health.state = 'stopped';
    this.health.reason = undefined;
    this.#wakeReady();
    await this.#source.stop();
  }

  #onInventory(inventory: Inventory): void {
    const { health } = this;
    health.setInventory(inventory);
    this.ledger.setDevices([...health.devices.values()], health.groups);
    for (const [uuid, account] of this.ledger.accounts) if (!health.isReadable(uuid)) account.timeline.interrupt();
    if (inventory.reason) this.#setDown(inventory.reason);
  }

  #onDown(cause: Problem): void {
    this.ledger.interrupt();
    this.#setDown(cause);
  }

  #setDown(cause: Problem): void {
    this.health.setDown(cause);
    this.#outage = { until: Infinity, code: cause.code };
    this.#giveUp(this.#clock.now());
    this.#wakeReady();
  }

  #onTick({ time, readings, elsewhere, returned }: Tick): void {
    const { ledger, health } = this;
    this.#stream.time = time;
    this.#stream.heard = true;
    for (const step of elsewhere ?? []) ledger.addElsewhere(step);
    if (returned) for (const [uuid, joules] of Object.entries(returned)) ledger.accounts.get(uuid)?.takeBack(joules);
    const own = readings.filter(({ uuid }) => health.isReadable(uuid));
    for (const reading of own) ledger.addReading(reading);
    if (health.state !== 'running' && own.length > 0 && !own.some(({ warmingUp }) => warmingUp)) this.#setRunning(own);

    this.#listener.beforeAdvance?.();
    this.claims.age(time);
    this.#advance(time, -Infinity);
    if (this.#readingListeners.size > 0) for (const reading of own) this.#publish(reading);
  }

  #setRunning(readings: readonly Reading[]): void {
    this.health.setRunning();
    this.#outage.until = this.#clock.now();
    for (const { uuid, energyJoules, instantWatts, averageWatts } of readings) {
      const device = this.health.devices.get(uuid);
      if (!device || device.mig || (energyJoules ?? instantWatts ?? averageWatts) !== undefined) continue;
      this.health.warn(problem('energy_unavailable', `GPU ${device.index} gives no reading of energy or power`));
    }
    this.#wakeReady();
  }

  #publish(reading: Reading): void {
    const device = this.health.devices.get(reading.uuid);
    for (const listener of this.#readingListeners) {
      try {
        if (device) listener(reading, device);
      } catch (error) {
        this.health.warn(problem('callback_failed', `An onReading listener threw: ${messageOf(error)}`));
      }
    }
  }

  #someTimelineIsLive(): boolean {
    for (const { timeline } of this.ledger.accounts.values()) if (timeline.latest) return true;
    return this.health.state === 'running';
  }

  #giveUp(until: number): void {
    // A claim of no length ends just after it starts.
    this.#advance(until + 0.01, until + 0.01);
  }

  #advance(known: number, finalUntil: number): void {
    // An answer can end further spans, which the next advance will see to.
    if (this.#advancing) return;
    this.#advancing = true;
    try {
      this.ledger.advance(known, finalUntil);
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
    if (!this.#stopWatch || this.ledger.unanswered > 0 || this.#readyWaiters.length > 0) return;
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
    if (this.health.state === 'unavailable') this.expectAnswers();
    if (!catchingUp && !stream.excused) this.#giveUp(time - HOLD_MILLIS);
  }
}
