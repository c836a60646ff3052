import type { Device, Reading, Timing } from '../model/reading.ts';
import { memoryActivityOf, smActivityOf, wattsOf } from '../model/sensor-choice.ts';
import type { Band, Curves, GpuCurves, Point } from '../recording/run.ts';
import type { Replay } from './replay.ts';

const BUCKETS = 1000;
const MAX_BANDS = 2000;

/** Keeps the lowest and highest point of each stretch of time, so that thinning loses no peak. */
class Curve {
  readonly #points: Point[] = [];
  readonly #bucketSeconds: number;
  #bucket = NaN;
  #lowAt = 0;
  #low = 0;
  #highAt = 0;
  #high = 0;

  constructor(bucketSeconds: number) {
    this.#bucketSeconds = bucketSeconds;
  }

  add(seconds: number, value: number | undefined, scale: number): void {
    if (value === undefined) return;
    const bucket = Math.floor(seconds / this.#bucketSeconds);
    const fresh = !(bucket <= this.#bucket);
    if (fresh) {
      this.finish();
      this.#bucket = bucket;
    }
    const scaled = value * scale;
    if (fresh || scaled < this.#low) {
      this.#lowAt = seconds;
      this.#low = scaled;
    }
    if (fresh || scaled > this.#high) {
      this.#highAt = seconds;
      this.#high = scaled;
    }
  }

  finish(): Point[] {
    if (Number.isNaN(this.#bucket)) return this.#points;
    const point = (seconds: number, value: number): Point => [
      Math.round(seconds * 1000) / 1000,
      Math.round(value * 10) / 10,
    ];
    const extremes = [point(this.#lowAt, this.#low), point(this.#highAt, this.#high)].sort((a, b) => a[0] - b[0]);
    this.#points.push(...(this.#low === this.#high ? extremes.slice(1) : extremes));
    this.#bucket = NaN;
    return this.#points;
  }
}

type Names = Exclude<keyof GpuCurves, keyof Device>;

/** Collects what the charts draw. A lagging sensor's value is drawn at the middle of the time that it describes. */
export class CurveCollector {
  readonly #origin: number;
  readonly #gpus: { device: Device; curves: Record<Names, Curve> }[];

  /** @param origin the time that is drawn as 0. */
  constructor(devices: readonly Device[], origin: number, millis: number) {
    const curve = (): Curve => new Curve(Math.max(0.01, millis / 1000 / BUCKETS));
    this.#origin = origin;
    this.#gpus = devices.map(({ index, uuid, name }) => ({
      device: { index, uuid, name },
      curves: {
        watts: curve(),
        celsius: curve(),
        smMegahertz: curve(),
        memoryMegahertz: curve(),
        smUtilization: curve(),
        memoryUtilization: curve(),
      },
    }));
  }

  add(reading: Reading, gpu: number): void {
    const curves = this.#gpus[gpu]?.curves;
    if (!curves) return;
    const { timing, gpm } = reading;
    const now = (reading.time - this.#origin) / 1000;
    const power = this.#middle(timing.instant_power ?? timing.average_power, now);
    const activity = this.#middle(gpm ? timing.gpm : timing.utilization, now);
    curves.watts.add(power, wattsOf(reading), 1);
    curves.celsius.add(now, reading.temperatureCelsius, 1);
    curves.smMegahertz.add(now, reading.smClockHertz, 1e-6);
    curves.memoryMegahertz.add(now, reading.memoryClockHertz, 1e-6);
    curves.smUtilization.add(activity, smActivityOf(reading), 100);
    curves.memoryUtilization.add(activity, memoryActivityOf(reading), 100);
  }

  finish(replay: Replay): Curves {
    const bands = [...replay.occurrences]
      .sort(([a], [b]) => b.end - b.start - (a.end - a.start))
      .slice(0, MAX_BANDS)
      .map(
        ([occurrence, { usage, subtreeJoules }]): Band => ({
          name: occurrence.name,
          from: (occurrence.start - this.#origin) / 1000,
          to: (occurrence.end - this.#origin) / 1000,
          innermost: !occurrence.hasChildren,
          meanWatts: usage?.energy?.meanWatts,
          joules: subtreeJoules,
        }),
      );
    const gpus = this.#gpus.map(({ device, curves }) => ({
      ...device,
      ...(Object.fromEntries(Object.entries(curves).map(([name, curve]) => [name, curve.finish()])) as Record<
        Names,
        Point[]
      >),
    }));
    return { gpus, bands: bands.sort((a, b) => a.from - b.from) };
  }

  #middle(timing: Timing | undefined, otherwise: number): number {
    return timing ? (timing.asOf - timing.period / 2 - this.#origin) / 1000 : otherwise;
  }
}
