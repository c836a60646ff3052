import type { Device, Reading, Timing } from '../../model/reading.ts';
import { memoryActivityOf, smActivityOf } from '../../model/sensor-choice.ts';
import { byCurve, type CurveName, type Curves } from '../charts/plot.ts';
import type { Replay } from '../replay.ts';
import { packBands } from './bands.ts';
import { Thinner } from './thinner.ts';
import { TotalPower } from './total-power.ts';

/**
 * Pieces of one kind of curve, over all the GPUs, at about 12 bytes of a page each. Ten readings a second of one GPU
 * are kept whole for over six hours of power, and an hour and a half of the others.
 */
const CAPACITY = { power: 240_000, other: 60_000 };

/** Collects what the charts draw. A lagging sensor's value is drawn at the middle of the time that it describes. */
export class CurveCollector {
  readonly #origin: number;
  readonly #gapMillis: number;
  readonly #gpus: { device: Device; curves: Record<CurveName, Thinner> }[];
  readonly #total: TotalPower | undefined;

  /**
   * @param origin the time that is drawn as 0.
   * @param gapMillis readings further apart are not joined.
   */
  constructor(devices: readonly Device[], origin: number, gapMillis: number) {
    this.#origin = origin;
    this.#gapMillis = gapMillis;
    this.#gpus = devices.map(({ index, uuid, name }) => ({
      device: { index, uuid, name },
      curves: byCurve(
        (curve) => new Thinner(CAPACITY[curve === 'watts' ? 'power' : 'other'] / devices.length, gapMillis),
      ),
    }));
    this.#total = devices.length > 1 ? new TotalPower(CAPACITY.other, gapMillis) : undefined;
  }

  add(reading: Reading, gpu: number): void {
    const curves = this.#gpus[gpu]?.curves;
    if (!curves) return;
    const { timing, gpm } = reading;
    const now = reading.time - this.#origin;
    // A value with no timing is not to be believed.
    const power = timing.instant_power ?? timing.average_power;
    if (power) {
      const watts = timing.instant_power ? reading.instantWatts : reading.averageWatts;
      curves.watts.add(now, this.#middle(power), watts);
      this.#total?.add(gpu, now, this.#middle(power), watts);
    }
    const activity = gpm ? timing.gpm : timing.utilization;
    // GPM's first value after a gap is the mean over that gap.
    if (activity && !(gpm && activity.period > this.#gapMillis)) {
      curves.smUtilization.add(now, this.#middle(activity), smActivityOf(reading), 100);
      curves.memoryUtilization.add(now, this.#middle(activity), memoryActivityOf(reading), 100);
    }
    curves.celsius.add(now, now, reading.temperatureCelsius);
    curves.smMegahertz.add(now, now, reading.smClockHertz, 1e-6);
    curves.memoryMegahertz.add(now, now, reading.memoryClockHertz, 1e-6);
  }

  finish(replay: Replay): Curves {
    return {
      gpus: this.#gpus.map(({ device, curves }) => ({ ...device, ...byCurve((name) => curves[name].finish()) })),
      totalWatts: this.#total?.finish(),
      gapSeconds: this.#gapMillis / 1000,
      ...packBands(replay.occurrences, this.#origin),
    };
  }

  #middle({ asOf, period }: Timing): number {
    return asOf - period / 2 - this.#origin;
  }
}
