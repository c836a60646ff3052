import { quantile, roundTo } from '../model/numbers.ts';
import type { Samples, Timing } from '../model/reading.ts';
import type { RingSamples } from '../model/sensors.ts';
import type { EnergyHistory } from './energy-history.ts';
import { Lag } from './lag.ts';
import type { Sensor, Spacing } from './sensor.ts';
import type { Witnesses } from './stillness.ts';

/** A ring that is this many times slower than expected, or as many of its periods old, is no better than a poll. */
const SLACK = 2.6;
const LEAST_STALE_MILLIS = 150;
/** A ring that has had nothing to give for this long is tried only as often as on a resting card. */
const RETRY_MILLIS = 3000;
const ENOUGH = 4;
/** How long the other sensors may take to contradict power that has frozen. */
const WITNESS_MILLIS = 450;

/** One of the driver's rings of samples. Turns what it holds into what is new, in order and dated. */
export class Ring {
  /** Absent while it is empty, slow, stale, wild or stuck. */
  timing: Timing | undefined;
  /** How far back it reaches. */
  depthMillis = 0;
  readonly sensor: Sensor<'powerSamples' | 'utilizationSamples' | 'memorySamples'>;
  readonly #lag: Lag;
  /** The newest sample that has been passed on, and the end that it was given. */
  #passed = { time: -Infinity, end: -Infinity };
  #seen = { time: -Infinity, value: NaN };
  #liveAt: number | undefined;

  constructor(sensor: Ring['sensor']) {
    this.sensor = sensor;
    this.#lag = new Lag(sensor.spec);
  }

  /** Reads it if that is due. An activity ring learns its lag from `power`. */
  poll(time: number, spacing: Spacing, witnesses: Witnesses, power?: EnergyHistory): Samples | undefined {
    const { sensor } = this;
    this.#liveAt ??= time;
    const dormant = time - this.#liveAt > RETRY_MILLIS && !this.timing;
    if (!sensor.isDue(time, dormant ? 'resting' : spacing === 'none' ? 'claimed' : spacing)) return undefined;
    const all = this.#read();
    const period = this.#periodOf(all);
    const held = this.timing;
    this.timing = undefined;
    if (period === undefined) return undefined;
    this.#judge(all, witnesses);
    const wild = all.slice(-ENOUGH).every(({ value }) => !sensor.admits(value, sensor.spec.samples ?? {}));
    if (wild || sensor.stillness.state === 'stuck') return undefined;
    this.#liveAt = time;
    // What is held back stays in the driver's ring, and is passed on once the suspicion is over.
    this.timing = held;
    if (sensor.stillness.state === 'suspected') return undefined;
    const frozen = sensor.spec.follows === 'power' && sensor.stillness.still && held;
    const sure = frozen ? all.filter((sample) => sample.time < time - WITNESS_MILLIS) : all;
    const samples = this.#fresh(sure, period, power);
    const { millis: lag, blurMillis: blur } = this.#lag;
    this.timing = { asOf: this.#passed.end, period: roundTo(period, 100), lag, blur };
    return samples;
  }

  /** In order: what has not been passed on, and enough besides to show the period. */
  #read(): RingSamples {
    const samples = this.sensor.read() ?? [];
    const { answeredAt, spec } = this.sensor;
    const since = Math.min(this.#passed.time, answeredAt - 3 * ENOUGH * SLACK * (spec.timed?.periodMillis ?? 0));
    let oldest = answeredAt;
    const recent = samples.filter(({ time }) => {
      if (time < oldest) oldest = time;
      return time >= since && time <= answeredAt + 5;
    });
    this.depthMillis = answeredAt - oldest;
    return recent.sort((a, b) => a.time - b.time);
  }

  #periodOf(all: RingSamples): number | undefined {
    const recent = all.slice(-16);
    const newest = recent.at(-1);
    const gaps = recent.flatMap(({ time }, at) => time - (recent[at - 1]?.time ?? time) || []);
    if (!newest || gaps.length < ENOUGH) return undefined;
    const period = quantile(gaps, 0.5);
    const stale = this.sensor.askedAt - newest.time > Math.max(LEAST_STALE_MILLIS, SLACK * period);
    return stale || period > SLACK * (this.sensor.spec.timed?.periodMillis ?? 0) ? undefined : period;
  }

  #judge(all: RingSamples, witnesses: Witnesses): void {
    const { sensor } = this;
    const seen = this.#seen;
    const newest = all.at(-1) ?? seen;
    const changed = seen.time > -Infinity && all.some(({ time, value }) => time > seen.time && value !== seen.value);
    if (sensor.spec.follows) sensor.stillness.observe(sensor.answeredAt, newest.value, witnesses, changed);
    this.#seen = newest;
  }

  #fresh(all: RingSamples, period: number, power: EnergyHistory | undefined): Samples | undefined {
    const { spec } = this.sensor;
    // A value of one moment holds halfway to each neighbour, so the newest must wait for the next.
    const moments = spec.timed?.windowMillis === 0;
    const samples: Samples = { from: this.#passed.end, ends: [], values: [] };
    const unpassed = all.filter(({ time }) => time > this.#passed.time);
    for (const [at, { time, value }] of unpassed.entries()) {
      const next = unpassed[at + 1]?.time;
      if (time < this.#passed.time + period / 10 || (moments && next === undefined)) continue;
      const sound = this.sensor.admits(value, spec.samples ?? {});
      const joined =
        time - this.#passed.time < 2 * SLACK * period && (moments || time - this.#passed.time < 1.6 * period);
      if (power && sound)
        this.#lag.observe({ from: joined ? this.#passed.time : time - period, to: time, value }, power);
      const reach = moments ? Math.min((next ?? time) - time, 2 * SLACK * period) / 2 : 0;
      const end = roundTo(time + reach - this.#lag.millis, 10);
      if (!joined) {
        const start = Math.max(
          this.#passed.end,
          roundTo(time - (moments ? period / 2 : period) - this.#lag.millis, 10),
        );
        if (samples.ends.length === 0) samples.from = start;
        else append(samples, start, null);
      }
      append(samples, end, sound ? value : null);
      this.#passed = { time, end };
    }
    return samples.ends.length > 0 ? samples : undefined;
  }
}

function append({ ends, values }: Samples, end: number, value: number | null): void {
  ends.push(end);
  values.push(value);
}

export function eachSample(samples: Samples, visit: (from: number, to: number, value: number) => void): void {
  let { from } = samples;
  for (const [at, to] of samples.ends.entries()) {
    const value = samples.values[at];
    if (typeof value === 'number' && to > from) visit(from, to, value);
    from = to;
  }
}
