import type { DeviceInfo, EnergySource, GpmValues, Reading, Timing } from '../model/reading.ts';
import { type Gap, type Segment, Track } from './track.ts';
import { Unaverager } from './unaverage.ts';

export interface Power {
  watts: number;
  /** The sensor's own figure, free of our error in timing its updates. */
  sensedWatts: number;
  source: EnergySource;
  periodMillis: number;
}

export interface Activity {
  compute: number;
  memory: number | undefined;
}

export interface TimelineOptions {
  /** In order of preference. */
  sources: readonly EnergySource[];
  /** Readings further apart than this say nothing of the time between them. */
  gapMillis: number;
}

type Filer = (from: number, to: number, changed: boolean, whole: boolean) => void;

/** Files one GPU's readings under the time that they describe. */
export class Timeline {
  readonly busy = new Track<Activity>();
  readonly gpm = new Track<GpmValues>();
  /** For the values that do not lag enough to matter: memory, temperature, throttling. */
  readonly polls = new Track<Reading>();
  /** The latest reading, while more are expected. */
  latest: Reading | undefined;
  readonly #power = {
    counter: new Track<Power>(),
    instant_power: new Track<Power>(),
    average_power: new Track<Power>(),
  };
  readonly #preferred: Track<Power>[];
  readonly #options: TimelineOptions;
  readonly #unaverager: Unaverager;
  #counter: { joules: number; asOf: number } | undefined;

  constructor(device: DeviceInfo, options: TimelineOptions) {
    this.#options = options;
    this.#preferred = options.sources.map((source) => this.#power[source]);
    this.#unaverager = new Unaverager(device.averageWindowMillis);
  }

  /** The stream of readings broke: nothing is known from the last one until the next. */
  interrupt(): void {
    this.latest = undefined;
    this.#counter = undefined;
    this.#unaverager.forget();
  }

  add(reading: Reading): void {
    if (!(reading.time > this.polls.frontier)) return;
    if (reading.reset || reading.time - this.polls.frontier > this.#options.gapMillis) this.interrupt();
    const previous = this.latest;
    this.latest = reading;
    if (!previous) {
      for (const track of [this.busy, this.gpm, this.polls, ...Object.values(this.#power)]) track.skipTo(reading.time);
      return;
    }
    this.polls.push(previous.time, reading.time, reading, false);
    this.#fileBusy(previous, reading);
    this.#fileGpm(reading);
    for (const source of this.#options.sources) {
      if (source === 'counter') this.#fileCounter(reading);
      else this.#filePower(source, previous, reading);
    }
  }

  /** The best source's segment that follows `time`; with `final`, the best that has arrived. */
  powerAfter(time: number, final: boolean): Segment<Power> | Gap | undefined {
    let until = Infinity;
    for (const track of this.#preferred) track.forgetBefore(time);
    for (const track of this.#preferred) {
      const next = track.after(time);
      if (!next && !final) return undefined;
      if (next?.value) return next.to <= until ? next : { ...next, to: until, whole: false };
      until = Math.min(until, next?.to ?? Infinity);
    }
    return until < Infinity ? { to: until } : undefined;
  }

  #fileCounter({ energyJoules: joules, timing: { counter: timing }, time }: Reading): void {
    const track = this.#power.counter;
    const last = this.#counter;
    if (joules === undefined || !timing) {
      track.withdraw();
      track.skipTo(time);
      this.#counter = undefined;
      return;
    }
    if (joules === last?.joules || timing.asOf <= (last?.asOf ?? -Infinity)) return;
    this.#counter = { joules, asOf: timing.asOf };
    if (!last || joules < last.joules) {
      track.skipTo(timing.asOf);
      return;
    }
    const millis = timing.asOf - last.asOf;
    const updates = Math.max(1, Math.round(millis / timing.period));
    const watts = ((joules - last.joules) * 1000) / millis;
    const sensedWatts = timing.assumed ? 0 : (watts * millis) / (updates * timing.period);
    // A poll that came very late blurs the edges as a slower sensor would.
    const periodMillis = updates > 2 || timing.assumed ? millis : timing.period;
    track.push(last.asOf, timing.asOf, { watts, sensedWatts, source: 'counter', periodMillis }, true);
  }

  #filePower(source: 'instant_power' | 'average_power', previous: Reading, reading: Reading): void {
    const track = this.#power[source];
    const instant = source === 'instant_power';
    const timing = instant ? reading.timing.instant_power : reading.timing.average_power;
    const now = instant ? reading.instantWatts : reading.averageWatts;
    if (now === undefined || !timing) {
      track.skipTo(reading.time);
      return;
    }
    const before = (instant ? previous.instantWatts : previous.averageWatts) ?? now;
    fileLevel(track.frontier, timing, now !== before, (from, to, changed, whole) => {
      const sensedWatts = changed ? now : before;
      const watts =
        source === 'average_power'
          ? this.#unaverager.next(sensedWatts, to - from, timing.period, reading.powerLimitWatts)
          : sensedWatts;
      track.push(from, to, { watts, sensedWatts, source, periodMillis: timing.period }, whole);
    });
  }

  #fileBusy(previous: Reading, reading: Reading): void {
    const timing = reading.timing.utilization;
    if (reading.utilization === undefined || !timing) {
      this.busy.skipTo(reading.time);
      return;
    }
    const now = { compute: reading.utilization, memory: reading.memoryUtilization };
    const before =
      previous.utilization === undefined ? now : { compute: previous.utilization, memory: previous.memoryUtilization };
    const differs = now.compute !== before.compute || now.memory !== before.memory;
    fileLevel(this.busy.frontier, timing, differs, (from, to, changed, whole) =>
      this.busy.push(from, to, changed ? now : before, whole),
    );
  }

  #fileGpm({ gpm, timing: { gpm: timing }, time }: Reading): void {
    if (!gpm || !timing || timing.period > this.#options.gapMillis) {
      // The sample that starts the next interval was taken a moment before this reading was stamped.
      this.gpm.skipTo(time - 250);
      return;
    }
    const from = timing.asOf - timing.period;
    this.gpm.push(from - this.gpm.frontier < 1 ? this.gpm.frontier : from, timing.asOf, gpm, true);
  }
}

/** A new value describes one period; the old one holds until that period starts. */
function fileLevel(frontier: number, { asOf, period }: Timing, changed: boolean, file: Filer): void {
  let from = frontier;
  if (changed && asOf - period - from > period / 4) {
    file(from, asOf - period, false, false);
    from = asOf - period;
  }
  if (asOf > from) file(from, asOf, changed, changed || asOf - from > 0.75 * period);
}
