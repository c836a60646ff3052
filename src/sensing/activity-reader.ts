import { roundTo } from '../model/numbers.ts';
import type { Reading, Timing } from '../model/reading.ts';
import type { GpmValues, SensorValues } from '../model/sensors.ts';
import type { EnergyReader } from './energy-reader.ts';
import { Lag } from './lag.ts';
import { Level } from './level.ts';
import { Ring } from './ring.ts';
import { type Context, Sensor, type Spacing } from './sensor.ts';
import type { Witnesses } from './stillness.ts';

const MEAN_MILLIS = 400;

/** Reads how busy one GPU is: utilisation, its rings and GPM. Power is the judge of each, and dates them. */
export class ActivityReader {
  readonly sensors: Sensor[];
  readonly #context: Context;
  readonly #rates: Sensor<'utilization'>;
  readonly #level: Level<SensorValues>;
  readonly #busyRing: Ring;
  readonly #memoryRing: Ring;
  readonly #gpm: Sensor<'gpm'>;
  readonly #gpmLag: Lag;
  #gpmSaid: { values: GpmValues; timing: Timing } | undefined;
  #gpmSampledAt = -Infinity;

  constructor(context: Context) {
    this.#context = context;
    this.#rates = new Sensor('utilization', context);
    this.#level = new Level(this.#rates);
    this.#busyRing = new Ring(new Sensor('utilizationSamples', context));
    this.#memoryRing = new Ring(new Sensor('memorySamples', context));
    this.#gpm = new Sensor('gpm', context);
    this.#gpmLag = new Lag(this.#gpm.spec);
    this.sensors = [this.#rates, this.#busyRing.sensor, this.#memoryRing.sensor, this.#gpm];
  }

  /** The share of time busy, if others may be judged by it. */
  get busy(): number | undefined {
    return this.#level.testimony?.utilization;
  }

  /** Whether any figure would be lost between polls that are far apart. */
  get needsPolls(): boolean {
    const { utilization, memoryUtilization } = this.#level.value ?? {};
    const memoryKept = this.#gpmSaid || this.#memoryRing.timing;
    return (utilization !== undefined && !this.#busyRing.timing) || (memoryUtilization !== undefined && !memoryKept);
  }

  read(reading: Reading, spacing: Spacing, energy: EnergyReader): void {
    const { watts, history } = energy;
    const recent = reading.time - history.until < 2 * MEAN_MILLIS;
    const meanWatts = (recent && history.meanWatts(history.until - MEAN_MILLIS, history.until)) || undefined;
    const witnesses: Witnesses = { watts, meanWatts, busy: undefined, limitWatts: this.#context.limitWatts };
    const values = this.#rates.read();
    const fingerprint = (values?.utilization ?? 0) * 1000 + (values?.memoryUtilization ?? 0);
    this.#level.observe(values, values?.utilization, witnesses, fingerprint);
    Object.assign(reading, this.#level.value);
    // A sensor that has not shown its period is taken to be no faster than those that have.
    const period = Math.max(energy.period ?? 0, this.#rates.spec.timed?.periodMillis ?? 0);
    reading.timing.utilization = this.#level.timing(period);

    if (this.#gpm.isDue(this.#context.now(), spacing)) this.#readGpm({ ...witnesses, busy: this.busy }, energy);
    reading.gpm = this.#gpmSaid?.values;
    reading.timing.gpm = this.#gpmSaid?.timing;

    // GPM gives memory's activity better, and a card that answers no rate for it has no ring of it either.
    const memory = !this.#gpmSaid && reading.memoryUtilization !== undefined;
    for (const [name, ring] of [
      ['utilization_samples', this.#busyRing],
      ['memory_samples', memory && this.#memoryRing],
    ] as const) {
      if (!ring) continue;
      const samples = ring.poll(reading.time, spacing, witnesses, energy.history);
      if (ring.timing) reading.timing[name] = ring.timing;
      if (samples) reading.samples = { ...reading.samples, [name]: samples };
    }
  }

  #readGpm(witnesses: Witnesses, energy: EnergyReader): void {
    const gpm = this.#gpm;
    const values = gpm.read();
    const [from, to] = [this.#gpmSampledAt, (gpm.askedAt + gpm.answeredAt) / 2];
    this.#gpmSampledAt = to;
    if (values) gpm.stillness.observe(to, values.smUtilization, witnesses);
    if (!values || from === -Infinity || gpm.stillness.state === 'stuck') this.#gpmSaid = undefined;
    else if (gpm.stillness.state === 'sound') {
      const start = from - this.#gpmLag.millis;
      this.#gpmLag.observe({ from, to, value: values.smUtilization }, energy.history);
      const { millis: lag, blurMillis: blur } = this.#gpmLag;
      const timing = { asOf: roundTo(to - lag, 100), period: roundTo(to - lag - start, 100), lag, blur };
      this.#gpmSaid = { values, timing };
    }
  }
}
