import { clamp } from '../model/numbers.ts';
import { type ByRank, RANKS, type RankOrNone, RUNNING } from '../model/ranks.ts';
import { type DeviceInfo, ENERGY_SOURCES, type Reading, type ThrottleReason } from '../model/reading.ts';
import { IdlePower } from './idle.ts';
import { type Cell, Outlook, samplesTogether, TAIL_MILLIS } from './outlook.ts';
import { Peaks } from './peaks.ts';
import { Placement } from './placement.ts';
import { Spread } from './spread.ts';
import { ACTIVITIES, type Activity, type Power, Timeline, type TimelineOptions } from './timeline.ts';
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

/** One of the ratios that say how busy the GPU is. */
interface Gauge {
  track: Track<Activity>;
  column: number;
  lane: Lane<Activity>;
  from: number;
  /** The first places an interval that is dated exactly, and the second one that is not. */
  placement: Placement;
  spread: Spread;
}

/** The ring's samples are looked at this far ahead: a claim's last two, and its tail. */
const AHEAD_MILLIS = 40 + TAIL_MILLIS;
/** A claim that drew less than the limit for this long may take the rest from its tail. */
const HEADROOM_MILLIS = 60;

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
    periodMillis: new Peaks(),
    busy: new Peaks(),
    usedBytes: new Peaks(),
    negatedFreeBytes: new Peaks(),
    celsius: new Peaks(),
  };
  readonly throttled = new Map<ThrottleReason, { millis: number; until: number }>();
  readonly #history: History;
  readonly #idle = new IdlePower();
  readonly #givenIdleWatts: number | undefined;
  readonly #claimants: Claimants;
  #power: Lane<Power> = NOT_STARTED;
  #poll: Lane<Reading> = NOT_STARTED;
  #interval = { from: 0, quiet: false };
  #highestWatts = 0;
  readonly #watts = new Placement();
  /** Up to here the ring's samples have been placed together. */
  #wattsPlacedTo = -Infinity;
  #headroomMillijoules = 0;
  readonly #outlook: Outlook;
  #cellTo = -Infinity;
  readonly #gauges: readonly Gauge[];
  readonly #busy: Gauge;
  readonly #sm: Gauge;

  constructor(device: DeviceInfo, options: IntegralsOptions, time: number, claimants: Claimants) {
    this.device = device;
    this.timeline = new Timeline(device, options);
    this.#history = new History(options.historyMillis ?? HISTORY_MILLIS);
    this.#givenIdleWatts = options.idleWatts;
    this.#claimants = claimants;
    this.time = this.placedUntil = time;
    this.#outlook = new Outlook(this.timeline.samples, (from, to) => this.#claimedMillis(from, to));
    const [busy, memoryBusy, sm, dram] = ACTIVITIES.map((name): Gauge => {
      const track = this.timeline.activity[name];
      const spread = new Spread(track, this.#outlook, this.timeline);
      return { track, column: Column[name], lane: NOT_STARTED, from: 0, placement: new Placement(), spread };
    }) as [Gauge, Gauge, Gauge, Gauge];
    [this.#busy, this.#sm, this.#gauges] = [busy, sm, [busy, memoryBusy, sm, dram]];
  }

  get transferredBytes(): Timeline['transferredBytes'] {
    return this.timeline.transferredBytes;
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
    return [this.#busy, this.#sm].some(
      ({ lane, placement, spread }) => (lane.value?.blurMillis ? spread : placement).background > 2 * QUIET,
    );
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
      let edge = Math.min(this.#power.to, this.#poll.to, this.#cellTo > this.time ? this.#cellTo : Infinity);
      for (const { lane } of this.#gauges) edge = Math.min(edge, lane.to);
      const to = Math.min(time, edge);
      this.#integrate(to - this.time);
      this.time = to;
      if (to === this.#power.to) this.#leavePower();
      const busy = this.#busy;
      if (to === busy.lane.to && busy.lane.value) this.peaks.busy.add(busy.from, busy.lane.value.ratio);
      if (to === this.#poll.to && this.#poll.value) this.#leavePoll(this.#poll.value);
      if (to !== edge) continue;
      this.#history.record(to, this.totals);
      this.#claimants.remember(to);
    }
  }

  #enterSegments(known: number, final: boolean): boolean {
    const { time, timeline } = this;
    this.#outlook.pass(time);
    let blurred = false;
    for (const gauge of this.#gauges) {
      if (gauge.lane.to <= time) {
        const next = this.#nextOn(gauge.track, known, final);
        if (!next) return false;
        gauge.lane = next;
        gauge.from = time;
        if (next.value?.blurMillis === 0) {
          gauge.placement.place(
            next.value.ratio,
            next.to - time,
            this.#claimedMillis(time, next.to),
            next.whole ? 1 : 0,
            0,
          );
        }
      }
      blurred ||= Boolean(gauge.lane.value?.blurMillis);
    }
    if (blurred && this.#cellTo <= time && !this.#enterCell(known, final)) return false;
    if (this.#poll.to <= time) {
      const next = this.#nextOn(timeline.polls, known, final);
      if (!next) return false;
      this.#poll = next;
      if (next.value) this.#enterPoll(next.to, next.value);
    }
    if (this.#power.to <= time) {
      const next = this.#next(timeline.powerAfter(time, final), known, final);
      if (!next || (next.value && !this.#enterPower(next, next.value, known, final))) return false;
      this.#power = next;
    }
    return true;
  }

  #enterCell(known: number, final: boolean): boolean {
    const [cell] = this.#outlook.between(this.time, this.time + 1e-3, known, final) ?? [];
    if (!cell || !this.#gauges.every(({ spread }) => spread.prepare(cell, known, final))) return false;
    for (const { spread } of this.#gauges) spread.enter(cell);
    this.#cellTo = cell.to;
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

  #claimedMillis(from: number, to: number): ByRank {
    this.placedUntil = Math.max(this.placedUntil, to);
    return this.#claimants.claimedMillis(from, to);
  }

  /** Says whether all that it takes to place this interval is known. */
  #enterPower({ to, whole }: Lane<Power>, power: Power, known: number, final: boolean): boolean {
    const { time } = this;
    this.#highestWatts = Math.max(this.#highestWatts, power.watts);
    const limit = this.#poll.value?.powerLimitWatts ?? 3 * this.#highestWatts;
    if (time < this.#wattsPlacedTo) {
      this.#interval.from = time;
    } else if (this.timeline.samples.endingAfter(time)?.value === power) {
      const cells = this.#outlook.between(time, time + AHEAD_MILLIS, known, final);
      if (!cells) return false;
      this.#placeSamples(cells.slice(0, samplesTogether(cells, this.#watts.background)), power, limit);
    } else {
      const claimed = this.#claimedMillis(time, to);
      this.#watts.place(power.watts, to - time, claimed, whole ? limit : 0, 0.02 * power.watts);
      this.#interval = { from: time, quiet: claimed[RUNNING] === 0 };
    }
    return true;
  }

  #placeSamples(cells: readonly Cell[], first: Power, limit: number): void {
    const { time } = this;
    const claimed: ByRank = [0, 0, 0];
    let [millijoules, millis] = [0, 0];
    for (const cell of cells) {
      millijoules += (cell.watts ?? first.watts) * (cell.to - cell.from);
      millis += cell.to - cell.from;
      for (const rank of RANKS) claimed[rank] += cell.open[rank];
    }
    const watts = millis > 0 ? millijoules / millis : first.watts;
    const open = claimed[RUNNING];
    this.#watts.place(watts, millis, claimed, limit + (open > 0 ? this.#headroomMillijoules / open : 0), 0.02 * watts);
    const headroom = this.#headroomMillijoules + (limit - this.#watts.levelWhen(RUNNING)) * open;
    this.#headroomMillijoules = open > 0 ? clamp(headroom, 0, limit * HEADROOM_MILLIS) : 0;
    this.#wattsPlacedTo = cells.at(-1)?.to ?? time;
    this.#interval = { from: time, quiet: open === 0 };
  }

  #leavePower(): void {
    const power = this.#power.value;
    if (!power) return;
    const { from, quiet } = this.#interval;
    this.peaks.watts.add(from, power.sensedWatts);
    this.peaks.periodMillis.add(from, power.periodMillis);
    if (quiet) this.#idle.add(power.sensedWatts || power.watts, this.time - from);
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
    const quiet = (this.#busy.lane.value?.ratio ?? this.#sm.lane.value?.ratio ?? 1) <= QUIET;
    this.quietSince = quiet ? (this.quietSince ?? this.time) : undefined;
    if (!this.#poll.value) return;
    const { totals } = this;
    const { top } = this.#claimants;
    const power = this.#power.value;
    const joules = power ? (this.#watts.levelWhen(top) * millis) / 1000 : 0;

    if (!this.#power.waiting && !this.#busy.lane.waiting) add(totals, Column.seenMillis, millis);
    if (power) add(totals, Column.sourceMillis + ENERGY_SOURCES.indexOf(power.source), millis);
    add(totals, Column.joules, joules);
    this.#claimants.take(joules, power || !this.#power.waiting ? millis : 0, millis);
    for (const { lane, column, placement, spread } of this.#gauges) {
      if (!lane.value) continue;
      const ratio = lane.value.blurMillis > 0 ? (spread.levelWhen(top) ?? lane.value.ratio) : placement.levelWhen(top);
      add(totals, column, ratio * millis);
      add(totals, column + 1, millis);
    }
    if (!quiet) this.#interval.quiet = false;
  }
}
