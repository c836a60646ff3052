import { roundTo } from '../model/numbers.ts';
import type { EnergySource, Reading } from '../model/reading.ts';
import { wattsOf } from '../model/sensor-choice.ts';
import { Cadence, type Range } from './cadence.ts';
import { CounterJudge } from './counter-judge.ts';
import { EnergyHistory } from './energy-history.ts';
import { Level } from './level.ts';
import { eachSample, Ring } from './ring.ts';
import { RingScale } from './ring-scale.ts';
import { type Context, GLITCH_MILLIS, Sensor, type Spacing } from './sensor.ts';

/** The counter's steps go on for this long after the ring has taken over, so that no time falls between them. */
const OVERLAP_MILLIS = 400;
/** A ring and a counter that are this close vouch for each other, whatever other sensors say. */
const AGREED = 0.06;
/** Power that has not changed for this long may be frozen, and is no witness. */
const ALIVE_MILLIS = 1200;
/** The counter is read at most this often to check the ring, however cheap that is. */
const CHECK_MILLIS = 900;
/** The counter's steps are dated only to a poll or so, and power is worked out from several. */
const COUNTED_MILLIS = 400;

/** Reads one GPU's counter, power and power ring, and judges each by the others. */
export class EnergyReader {
  readonly sensors: Sensor[];
  /** Why the counter was dropped, once it has been. */
  counterFinding = '';
  /** The ring is too far from a counter that is trusted. */
  ringRefused = false;
  /** The ring can be used, so that the counter need only check it. */
  ringSince: number | undefined;
  readonly ring: Ring;
  readonly #context: Context;
  readonly #counter: Sensor<'energyJoules'>;
  readonly #cadence = new Cadence();
  #joules: { value: number; seenAt: number } | undefined;
  #step: { joules: number; asOf: number; watts: number | undefined } | undefined;
  #judge: CounterJudge | undefined;
  #stepping = true;
  #restedAt = -Infinity;
  readonly #powers;
  readonly #scale = new RingScale();
  readonly #ringHistory = new EnergyHistory();
  readonly #counterHistory = new EnergyHistory();

  constructor(context: Context) {
    this.#context = context;
    this.#counter = new Sensor('energyJoules', context);
    this.#powers = (
      [
        ['instant_power', 'instantWatts'],
        ['average_power', 'averageWatts'],
      ] as const
    ).map(([source, name]) => {
      const sensor = new Sensor(name, context);
      return { source, name, sensor, level: new Level<number>(sensor) };
    });
    this.ring = new Ring(new Sensor('powerSamples', context));
    this.sensors = [this.#counter, ...this.#powers.map(({ sensor }) => sensor), this.ring.sensor];
  }

  /** The finest account of when the card drew power. */
  get history(): EnergyHistory {
    return this.ringSince === undefined ? this.#counterHistory : this.#ringHistory;
  }

  /** The period at which power updates, if any of these sensors has shown it. */
  get period(): number | undefined {
    return this.#powers.find(({ level }) => level.cadence.period)?.level.cadence.period ?? this.#cadence.period;
  }

  /** What the card draws, by a sensor that is seen to be alive. */
  get watts(): number | undefined {
    const alive = this.#powers.find(({ sensor }) => sensor.answeredAt - sensor.stillness.changedAt < ALIVE_MILLIS);
    return this.#countedWatts ?? alive?.level.testimony;
  }

  /** Whether polls must still find out when the counter steps. */
  get needsPhase(): boolean {
    return this.ringSince === undefined || (this.#stepping && this.#counts);
  }

  bestPollWithin(allowed: Range): number | undefined {
    const power = this.#powers.find(({ level }) => level.value !== undefined)?.level.cadence;
    return (this.#counts ? this.#cadence : power)?.bestReadWithin(allowed);
  }

  /** @param everyStep the counter is wanted for itself, and not only to check the ring. */
  read(reading: Reading, sources: readonly EnergySource[], spacing: Spacing, everyStep: boolean, busy?: number): void {
    const { now, limitWatts } = this.#context;
    const counting = sources.includes('counter');
    const relieved = reading.time - (this.ringSince ?? Infinity) > OVERLAP_MILLIS && this.#scale.scale !== undefined;
    if (spacing === 'resting') this.#restedAt = reading.time;
    // A ring that stands still may have frozen, which would show only once the work has begun.
    const { still, state } = this.ring.sensor.stillness;
    const woken = spacing !== 'resting' && reading.time - this.#restedAt < ALIVE_MILLIS;
    this.#stepping = everyStep || !relieved || state !== 'sound' || (still && woken);
    // The counter goes first, because the poll may have been aimed at its update.
    const stepped = counting && this.#readCounter(reading, spacing);
    const { until } = this.#ringHistory;
    const sampled = this.ringSince === undefined ? NaN : this.#ringHistory.meanWatts(until - 100, until);
    const witnesses = { watts: this.#countedWatts ?? (sampled || undefined), busy, limitWatts };
    for (const { source, name, sensor, level } of this.#powers) {
      if (!sources.includes(source)) continue;
      const watts = sensor.read();
      level.observe(watts, watts, witnesses);
      reading[name] = level.value;
    }
    if (counting) this.#judgeCounter(reading, stepped, now(), busy);
    else this.#joules = undefined;
    const period = this.period ?? this.#counter.spec.timed?.periodMillis ?? 0;
    for (const { source, level } of this.#powers) {
      if (sources.includes(source)) reading.timing[source] = level.timing(period);
    }
    if (sources.includes('power_samples')) this.#readRing(reading, spacing, busy);
    else this.ringSince = undefined;
    if (reading.timing.counter && wattsOf(reading) === undefined) {
      const history = this.#counterHistory;
      reading.countedWatts = roundTo(history.meanWatts(history.until - COUNTED_MILLIS, history.until), 10) || undefined;
    }
  }

  get #counts(): boolean {
    return this.#joules !== undefined && this.#judge?.verdict !== 'dropped';
  }

  get #countedWatts(): number | undefined {
    const step = this.#step;
    return step && this.#stepping && this.#counter.answeredAt - step.asOf < GLITCH_MILLIS ? step.watts : undefined;
  }

  /** Says whether it has stepped, while it is being followed step by step. */
  #readCounter(reading: Reading, spacing: Spacing): boolean {
    const counter = this.#counter;
    const { time } = reading;
    const checking = time - counter.askedAt >= CHECK_MILLIS && counter.isDue(time, spacing);
    const due = this.#stepping ? this.#cadence.mayHaveUpdated(time) : checking;
    if (this.#judge?.verdict === 'dropped' || !due) return false;
    const value = counter.read();
    const { askedAt, answeredAt } = counter;
    if (value === undefined) {
      if (answeredAt - (this.#joules?.seenAt ?? 0) > GLITCH_MILLIS) this.#joules = undefined;
      return false;
    }
    this.#joules = { value, seenAt: answeredAt };
    if (this.#stepping) return this.#cadence.observe(value, askedAt, answeredAt);
    reading.energyJoules = value;
    const period = this.#cadence.period ?? counter.spec.timed?.periodMillis ?? 0;
    this.#scale.observe(value, { low: askedAt - period, high: answeredAt });
    return false;
  }

  #judgeCounter(reading: Reading, stepped: boolean, time: number, busy: number | undefined): void {
    const value = this.#joules?.value;
    if (value === undefined) {
      this.#step = undefined;
      return;
    }
    this.#judge ??= new CounterJudge(time);
    const judge = this.#judge;
    if (this.#stepping && judge.verdict !== 'dropped') {
      const { change } = this.#cadence;
      const before = judge.verdict;
      judge.observePower(time, this.#powers.find(({ level }) => level.testimony)?.level.testimony, busy);
      const finding = stepped && change ? judge.observeStep(value, change, this.#context.limitWatts) : 'plausible';
      if (finding === 'reset') reading.reset = true;
      if (finding === 'plausible' && (judge.verdict === 'trusted' || judge.verdict === 'untested')) {
        reading.timing.counter = this.#cadence.timingOfChange(this.#counter.spec.timed?.periodMillis ?? 0);
      }
      const asOf = reading.timing.counter?.asOf;
      // What the ring said before a doubt cannot answer it.
      if (finding !== 'plausible' || (judge.verdict !== before && asOf === undefined)) this.#scale.forget();
      else if (stepped && change && this.ring.timing) this.#scale.observe(value, change);
      if (asOf === undefined) this.#step = undefined;
      else if (stepped) this.#noteStep(value, asOf);
      reading.energyJoules = value;
      this.counterFinding = judge.finding;
    }
    reading.counterVerdict = judge.verdict;
  }

  #noteStep(joules: number, asOf: number): void {
    const last = this.#step;
    const watts = last && asOf > last.asOf ? ((joules - last.joules) * 1000) / (asOf - last.asOf) : undefined;
    if (last && watts !== undefined) this.#counterHistory.add(last.asOf, asOf, watts);
    this.#step = { joules, asOf, watts };
  }

  #readRing(reading: Reading, spacing: Spacing, busy: number | undefined): void {
    const { ring } = this;
    const { limitWatts } = this.#context;
    const samples = ring.poll(reading.time, spacing, { watts: this.watts, busy, limitWatts });
    if (samples) {
      eachSample(samples, (from, to, watts) => this.#ringHistory.add(from, to, watts));
      this.#scale.compare(this.#ringHistory);
    }
    const { scale, refused } = this.#scale;
    const trusted = this.#judge?.verdict === 'trusted';
    this.ringRefused = refused && trusted && this.#counts;
    const agreed = scale !== undefined && Math.abs(scale - 1) <= AGREED;
    if (agreed) this.#judge?.clear();
    const vouched = agreed || (scale !== undefined && trusted);
    if (!ring.timing || (this.#counts && !vouched)) {
      this.ringSince = undefined;
      if (ring.timing && !refused) reading.ringUntested = true;
      return;
    }
    this.ringSince ??= reading.time;
    reading.timing.power_samples = ring.timing;
    if (!samples) return;
    if (this.#counts && scale !== undefined) samples.scale = roundTo(scale, 1e4);
    reading.samples = { ...reading.samples, power_samples: samples };
  }
}
