import { type ByRank, type RankOrNone, RUNNING } from '../model/ranks.ts';
import {
  type DeviceInfo,
  ENERGY_SOURCES,
  type GpmValues,
  type Reading,
  type ThrottleReason,
} from '../model/reading.ts';
import { IdlePower } from './idle.ts';
import { Peaks } from './peaks.ts';
import { Placement } from './placement.ts';
import { type Activity, type Power, Timeline, type TimelineOptions } from './timeline.ts';
import { add, Column, emptyTotals, growth, HISTORY_MILLIS, History, type Totals } from './totals.ts';
import type { Gap, Segment, Track } from './track.ts';

/** A GPU that is busy for no more than this share of the time counts as idle. */
export const QUIET = 0.05;

/** Whoever divides the GPU. Its claims say where the work was, and it is given each stretch that is passed. */
export interface Claimants {
  /** The best rank present. */
  readonly top: RankOrNone;
  /** By rank: for how long, between two times ahead, a claim of that rank or better is open. */
  claimedMillis(from: number, to: number): ByRank;
  take(joules: number, gpuMillis: number, millis: number): void;
  /** This is a moment to keep for spans whose times lie in the past. */
  remember(time: number): void;
}

export interface IntegralsOptions extends TimelineOptions {
  /** Replaces the learned idle power. */
  idleWatts?: number;
  /** How far back a claim may be dated. 0 saves much work where none ever is. */
  historyMillis?: number;
}

/** Where one signal stands. `waiting` marks a stretch that was passed before its readings came. */
interface Lane<T> {
  to: number;
  value: T | undefined;
  whole: boolean;
  waiting: boolean;
}

const NOT_STARTED: Lane<never> = { to: -Infinity, value: undefined, whole: false, waiting: false };

/** Integrates one GPU's timeline, moving forward in step with the claims on it. */
export class Integrals {
  time: number;
  /** Readings up to here have been placed by the claims then known, so those may no longer change. */
  placedUntil: number;
  /** Where the GPU's present run of quiet intervals began, if it is in one. */
  quietSince: number | undefined;
  readonly device: DeviceInfo;
  readonly timeline: Timeline;
  readonly totals: Totals = emptyTotals(Column.sourceMillis + ENERGY_SOURCES.length);
  readonly peaks = {
    watts: new Peaks(),
    busy: new Peaks(),
    usedBytes: new Peaks(),
    negatedFreeBytes: new Peaks(),
    celsius: new Peaks(),
  };
  readonly throttled = new Map<ThrottleReason, { millis: number; until: number }>();
  readonly transferredBytes = { transmit: 0, receive: 0 };
  readonly #history: History;
  readonly #idle = new IdlePower();
  readonly #givenIdleWatts: number | undefined;
  readonly #claimants: Claimants;
  #power: Lane<Power> = NOT_STARTED;
  #busy: Lane<Activity> = NOT_STARTED;
  #gpm: Lane<GpmValues> = NOT_STARTED;
  #poll: Lane<Reading> = NOT_STARTED;
  #interval = { from: 0, quiet: false };
  #busyFrom = 0;
  #highestWatts = 0;
  readonly #placed = {
    watts: new Placement(),
    busy: new Placement(),
    memoryBusy: new Placement(),
    sm: new Placement(),
    dram: new Placement(),
  };

  constructor(device: DeviceInfo, options: IntegralsOptions, time: number, claimants: Claimants) {
    this.device = device;
    this.timeline = new Timeline(device, options);
    this.#history = new History(options.historyMillis ?? HISTORY_MILLIS);
    this.#givenIdleWatts = options.idleWatts;
    this.#claimants = claimants;
    this.time = this.placedUntil = time;
  }

  get joules(): number {
    return Math.abs(this.totals[Column.joules] ?? 0);
  }

  get idleWatts(): number | undefined {
    return this.#givenIdleWatts ?? this.#idle.watts;
  }

  /** At a moment that has been passed. The totals of the present go on changing. */
  totalsAt(time: number): Totals {
    return this.#history.at(time, this.time, this.totals);
  }

  joulesBetween(from: number, to: number): number {
    return growth(this.totalsAt(from), this.totalsAt(to), Column.joules);
  }

  /** The power interval being passed. */
  get power(): Power | undefined {
    return this.#power.value;
  }

  /** The first poll at or after this moment, which stands in for a span so short that none fell inside it. */
  get nextPoll(): Reading | undefined {
    return this.#poll.value;
  }

  /** Whether the GPU was busy when nobody last claimed it. */
  get busyUnclaimed(): boolean {
    return this.#placed.busy.background > 2 * QUIET || this.#placed.sm.background > 2 * QUIET;
  }

  /**
   * Moves towards `time`, and returns how far it got. Claims must be known up to `known`. Up to `finalUntil`,
   * readings that have not come are not waited for.
   */
  advance(time: number, known: number, finalUntil: number): number {
    if (finalUntil > this.time) this.#advance(Math.min(time, finalUntil), Math.min(known, finalUntil), true);
    this.#advance(time, known, false);
    this.placedUntil = Math.max(this.placedUntil, this.time);
    return Math.min(time, this.time);
  }

  #advance(time: number, known: number, final: boolean): void {
    while (this.time < time) {
      if (!this.#enterSegments(known, final)) return;
      const edge = Math.min(this.#power.to, this.#busy.to, this.#gpm.to, this.#poll.to);
      const to = Math.min(time, edge);
      this.#integrate(to - this.time);
      this.time = to;
      if (to === this.#power.to) this.#leavePower();
      if (to === this.#busy.to && this.#busy.value) this.peaks.busy.add(this.#busyFrom, this.#busy.value.compute);
      if (to === this.#poll.to && this.#poll.value) this.#leavePoll(this.#poll.value);
      if (to !== edge) continue;
      this.#history.record(to, this.totals);
      this.#claimants.remember(to);
    }
  }

  #enterSegments(known: number, final: boolean): boolean {
    const { time, timeline } = this;
    if (this.#power.to <= time) {
      const next = this.#next(timeline.powerAfter(time, final), known, final);
      if (!next) return false;
      this.#power = next;
      if (next.value) this.#enterPower(next, next.value);
    }
    if (this.#busy.to <= time) {
      const next = this.#nextOn(timeline.busy, known, final);
      if (!next) return false;
      this.#busy = next;
      this.#busyFrom = time;
      if (next.value) this.#placeActivity(next, 'busy', next.value.compute, 'memoryBusy', next.value.memory);
    }
    if (this.#gpm.to <= time) {
      const next = this.#nextOn(timeline.gpm, known, final);
      if (!next) return false;
      this.#gpm = next;
      if (next.value) this.#enterGpm(next, next.value);
    }
    if (this.#poll.to <= time) {
      const next = this.#nextOn(timeline.polls, known, final);
      if (!next) return false;
      this.#poll = next;
      if (next.value) this.#enterPoll(next.to, next.value);
    }
    return true;
  }

  #nextOn<T>(track: Track<T>, known: number, final: boolean): Lane<T> | undefined {
    return this.#next(track.after(this.time), known, final);
  }

  #next<T>(next: Segment<T> | Gap | undefined, known: number, final: boolean): Lane<T> | undefined {
    if (!next) return final ? { to: known, value: undefined, whole: false, waiting: true } : undefined;
    // Placing an interval takes all of its claims.
    if (next.to > known && !final && next.value !== undefined) return undefined;
    return { to: Math.min(next.to, known), value: next.value, whole: 'whole' in next && next.whole, waiting: false };
  }

  #claimedMillis(to: number): ByRank {
    this.placedUntil = Math.max(this.placedUntil, to);
    return this.#claimants.claimedMillis(this.time, to);
  }

  #enterPower({ to, whole }: Lane<Power>, power: Power): void {
    const claimed = this.#claimedMillis(to);
    this.#highestWatts = Math.max(this.#highestWatts, power.watts);
    const limit = this.#poll.value?.powerLimitWatts ?? 3 * this.#highestWatts;
    this.#placed.watts.place(power.watts, to - this.time, claimed, whole ? limit : 0, 0.02 * power.watts);
    this.#interval = { from: this.time, quiet: claimed[RUNNING] === 0 };
  }

  #leavePower(): void {
    const power = this.#power.value;
    if (!power) return;
    const { from, quiet } = this.#interval;
    this.peaks.watts.add(from, power.sensedWatts);
    if (quiet) this.#idle.add(power.sensedWatts || power.watts, this.time - from);
  }

  #placeActivity(
    { to, whole }: Lane<unknown>,
    computeKey: 'busy' | 'sm',
    compute: number,
    memoryKey: 'memoryBusy' | 'dram',
    memory: number | undefined,
  ): void {
    const claimed = this.#claimedMillis(to);
    this.#placed[computeKey].place(compute, to - this.time, claimed, whole ? 1 : 0, 0);
    this.#placed[memoryKey].place(memory ?? 0, to - this.time, claimed, whole ? 1 : 0, 0);
  }

  #enterGpm(lane: Lane<GpmValues>, gpm: GpmValues): void {
    this.#placeActivity(lane, 'sm', gpm.smUtilization, 'dram', gpm.dramUtilization);
    const seconds = (lane.to - this.time) / 1000;
    this.transferredBytes.transmit += (gpm.transmitBytesPerSecond ?? 0) * seconds;
    this.transferredBytes.receive += (gpm.receiveBytesPerSecond ?? 0) * seconds;
  }

  #leavePoll(reading: Reading): void {
    const { peaks, time } = this;
    if (reading.memoryUsedBytes !== undefined) peaks.usedBytes.add(time, reading.memoryUsedBytes);
    if (reading.memoryFreeBytes !== undefined) peaks.negatedFreeBytes.add(time, -reading.memoryFreeBytes);
    if (reading.temperatureCelsius !== undefined) peaks.celsius.add(time, reading.temperatureCelsius);
  }

  #enterPoll(to: number, reading: Reading): void {
    for (const reason of reading.throttleReasons ?? []) {
      this.throttled.set(reason, { millis: (this.throttled.get(reason)?.millis ?? 0) + to - this.time, until: to });
    }
  }

  #integrate(millis: number): void {
    // With no sign of activity to go by, a GPU cannot be known to be idle.
    const quiet = (this.#busy.value?.compute ?? this.#gpm.value?.smUtilization ?? 1) <= QUIET;
    this.quietSince = quiet ? (this.quietSince ?? this.time) : undefined;
    if (!this.#poll.value) return;
    const { totals } = this;
    const { top } = this.#claimants;
    const placed = this.#placed;
    const power = this.#power.value;
    const busy = this.#busy.value;
    const gpm = this.#gpm.value;
    const joules = power ? (placed.watts.levelWhen(top) * millis) / 1000 : 0;

    if (!this.#power.waiting && !this.#busy.waiting) add(totals, Column.seenMillis, millis);
    if (power) add(totals, Column.sourceMillis + ENERGY_SOURCES.indexOf(power.source), millis);
    add(totals, Column.joules, joules);
    this.#claimants.take(joules, power || !this.#power.waiting ? millis : 0, millis);
    if (busy) this.#addRatio(Column.busy, placed.busy.levelWhen(top), millis);
    if (busy?.memory !== undefined) this.#addRatio(Column.memoryBusy, placed.memoryBusy.levelWhen(top), millis);
    if (gpm) this.#addRatio(Column.sm, placed.sm.levelWhen(top), millis);
    if (gpm?.dramUtilization !== undefined) this.#addRatio(Column.dram, placed.dram.levelWhen(top), millis);
    if (!quiet) this.#interval.quiet = false;
  }

  #addRatio(column: number, ratio: number, millis: number): void {
    add(this.totals, column, ratio * millis);
    add(this.totals, column + 1, millis);
  }
}
