import { type DeviceInfo, type EnergySource, RESTING_MILLIS, type Reading, type Timing } from '../model/reading.ts';
import { SENSORS } from '../model/sensors.ts';
import { eachSample } from './ring.ts';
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
  ratio: number;
  /** Its interval may really have been this much earlier or later. 0 for a sensor that is dated by watching it. */
  blurMillis: number;
}

/** Utilisation and its memory counterpart, and GPM's two. */
export const ACTIVITIES = ['busy', 'memoryBusy', 'sm', 'dram'] as const;
export type ActivityName = (typeof ACTIVITIES)[number];

export interface TimelineOptions {
  sources: readonly EnergySource[];
  /** Readings further apart than this say nothing of the time between them. */
  gapMillis: number;
}

const LONGEST_GPM_REST_MILLIS = (SENSORS.gpm.everyMillis.resting ?? 0) + RESTING_MILLIS;

type Filer = (from: number, to: number, changed: boolean, whole: boolean) => void;

/** Files one GPU's readings under the time that they describe. */
export class Timeline {
  readonly activity: Record<ActivityName, Track<Activity>> = {
    busy: new Track(),
    memoryBusy: new Track(),
    sm: new Track(),
    dram: new Track(),
  };
  /** Power from the driver's ring. */
  readonly samples = new Track<Power>();
  readonly transferredBytes = { transmit: 0, receive: 0 };
  /** For the values that do not lag enough to matter: memory, temperature, throttling. */
  readonly polls = new Track<Reading>();
  /** The latest reading, while more are expected. */
  latest: Reading | undefined;
  readonly #power = {
    power_samples: this.samples,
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
    // The ring has the finest shape, and comes with the counter's size where there is one.
    this.#preferred = Object.entries(this.#power).flatMap(([name, track]) =>
      options.sources.some((one) => one === name) ? track : [],
    );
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
    const gapMillis = this.#options.gapMillis + (this.latest?.resting ? RESTING_MILLIS : 0);
    if (reading.reset || reading.time - this.polls.frontier > gapMillis) this.interrupt();
    const previous = this.latest;
    this.latest = reading;
    if (!previous) {
      for (const track of [this.polls, ...Object.values(this.activity), ...Object.values(this.#power)])
        track.skipTo(reading.time);
      return;
    }
    this.polls.push(previous.time, reading.time, reading, false);
    this.#fileBusy('busy', previous, reading);
    this.#fileBusy('memoryBusy', previous, reading);
    this.#fileGpm(previous, reading);
    for (const source of this.#options.sources) {
      if (source === 'counter') this.#fileCounter(reading);
      else if (source === 'power_samples') this.#fileSamples(reading);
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

  /** The least power in the best source's intervals that start between two times ahead. NaN until they have all come. */
  leastWatts(from: number, to: number): number {
    for (const track of this.#preferred) {
      let least = Infinity;
      for (let next = track.endingAfter(from); next && next.from < to; next = track.endingAfter(next.to))
        if (next.from >= from) least = Math.min(least, next.value.watts);
      if (least < Infinity) return track.frontier < to ? NaN : least;
    }
    return NaN;
  }

  #fileSamples({ samples, timing: { power_samples: timing }, time }: Reading): void {
    if (!timing) this.samples.skipTo(time);
    if (!timing || !samples?.power_samples) return;
    const { scale } = samples.power_samples;
    const source = scale === undefined ? 'power_samples' : 'counter';
    eachSample(samples.power_samples, (from, to, sensed) => {
      const watts = sensed * (scale ?? 1);
      this.samples.push(
        joined(this.samples, from),
        to,
        { watts, sensedWatts: watts, source, periodMillis: timing.period },
        true,
      );
    });
    this.samples.skipTo(timing.asOf);
  }

  #fileCounter({ energyJoules: joules, timing: { counter: timing, power_samples: ring }, time }: Reading): void {
    const track = this.#power.counter;
    const last = this.#counter;
    if (joules === undefined || !timing) {
      // Beside the ring it is only resting. Otherwise it has come under doubt, and so have its latest steps.
      if (!ring) track.withdraw();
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
    // Polls that are far apart blur the edges as a slower sensor would.
    const apart = reading.time - previous.time;
    const periodMillis = apart > Math.max(2 * timing.period, 200) ? apart : timing.period;
    fileLevel(track.frontier, timing, now !== before, (from, to, changed, whole) => {
      const sensedWatts = changed ? now : before;
      const watts =
        source === 'average_power'
          ? this.#unaverager.next(sensedWatts, to - from, timing.period, reading.powerLimitWatts)
          : sensedWatts;
      track.push(from, to, { watts, sensedWatts, source, periodMillis }, whole);
    });
  }

  #fileBusy(name: 'busy' | 'memoryBusy', previous: Reading, reading: Reading): void {
    const track = this.activity[name];
    const ring = name === 'busy' ? 'utilization_samples' : 'memory_samples';
    const sampled = reading.timing[ring];
    if (sampled) {
      const samples = reading.samples?.[ring];
      const blurMillis = sampled.blur ?? 0;
      if (samples)
        eachSample(samples, (from, to, ratio) => track.push(joined(track, from), to, { ratio, blurMillis }, true));
      track.skipTo(sampled.asOf);
      return;
    }
    const timing = reading.timing.utilization;
    const now = name === 'busy' ? reading.utilization : reading.memoryUtilization;
    if (now === undefined || !timing) {
      track.skipTo(reading.time);
      return;
    }
    if (previous.timing[ring]) track.skipTo(timing.asOf - timing.period);
    const before = (name === 'busy' ? previous.utilization : previous.memoryUtilization) ?? now;
    const differs =
      previous.utilization !== undefined &&
      (reading.utilization !== previous.utilization || reading.memoryUtilization !== previous.memoryUtilization);
    fileLevel(track.frontier, timing, differs, (from, to, changed, whole) =>
      track.push(from, to, { ratio: changed ? now : before, blurMillis: 0 }, whole),
    );
  }

  #fileGpm(previous: Reading, { gpm, timing: { gpm: timing }, time }: Reading): void {
    const { sm, dram } = this.activity;
    const longest = this.#options.gapMillis + (previous.resting ? LONGEST_GPM_REST_MILLIS : 0);
    if (!gpm || !timing || timing.period > longest) {
      // The sample that starts the next interval was taken a moment before this reading was stamped.
      for (const track of [sm, dram]) track.skipTo(time - 250);
      return;
    }
    if (timing.asOf <= sm.frontier) return;
    const from = timing.asOf - timing.period;
    const blurMillis = timing.blur ?? 0;
    const seconds = (timing.asOf - Math.max(from, sm.frontier)) / 1000;
    this.transferredBytes.transmit += (gpm.transmitBytesPerSecond ?? 0) * seconds;
    this.transferredBytes.receive += (gpm.receiveBytesPerSecond ?? 0) * seconds;
    for (const [track, key] of [
      [sm, 'smUtilization'],
      [dram, 'dramUtilization'],
    ] as const) {
      const [before, ratio] = [previous.gpm?.[key], gpm[key]];
      // Intervals that repeated the last one were held back under suspicion.
      if (before !== undefined && from > track.frontier + 1)
        track.push(track.frontier, from, { ratio: before, blurMillis }, false);
      if (ratio === undefined) track.skipTo(timing.asOf);
      else track.push(joined(track, from), timing.asOf, { ratio, blurMillis }, true);
    }
  }
}

/** Times are rounded on their way here, which must not leave a crack. */
function joined({ frontier }: Track<unknown>, from: number): number {
  return from - frontier < 1 ? frontier : from;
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
