// What the power chart draws: packed, as a page carries it, and unpacked.
import type { Device } from '../../model/reading.ts';
import type { Run } from '../../recording/run.ts';
import { Curve, type Interval, type PackedCurve } from './curve.ts';

/** The last two are in percent. */
const CURVE_NAMES = [
  'watts',
  'celsius',
  'smMegahertz',
  'memoryMegahertz',
  'smUtilization',
  'memoryUtilization',
] as const;
export type CurveName = (typeof CURVE_NAMES)[number];

export function byCurve<T>(make: (name: CurveName) => T): Record<CurveName, T> {
  return Object.fromEntries(CURVE_NAMES.map((name) => [name, make(name)])) as Record<CurveName, T>;
}

/** One occurrence of a stage, or in a run that has very many, a few neighbours. */
export interface Band extends Interval {
  /** Of the first. */
  name: string;
  count: number;
  /** It has no stage inside it. Such bands overlap only where the work was concurrent. */
  innermost: boolean;
  /** Of all the GPUs together. */
  meanWatts?: number;
  /** With the stages inside it. */
  joules?: number;
}

export type PackedBand = [
  name: number,
  from: number,
  to: number,
  innermost: 0 | 1,
  joules: number | null,
  meanWatts: number | null,
  count: number,
];

export interface Curves {
  /** Any curve may be empty. */
  gpus: (Device & Record<CurveName, PackedCurve>)[];
  totalWatts?: PackedCurve;
  /** A longer silence is a gap. */
  gapSeconds: number;
  names: string[];
  /** In order of start. */
  bands: PackedBand[];
}

export interface Plot extends Pick<Curves, 'gapSeconds' | 'names'> {
  gpus: (Device & Record<CurveName, Curve>)[];
  totalWatts?: Curve;
  bands: Band[];
  /** The run with its baseline and cool-down. */
  range: Interval;
}

export function plotOf(run: Run, curves: Curves): Plot {
  const { names, totalWatts, gapSeconds } = curves;
  const gpus = curves.gpus.map((gpu) => ({ ...gpu, ...byCurve((name) => new Curve(gpu[name])) }));
  const bounds = gpus.flatMap((gpu) => CURVE_NAMES.map((name) => gpu[name].bounds));
  const bands = curves.bands.map(([name, from, to, innermost, joules, meanWatts, count]) => ({
    name: names[name] ?? '',
    from,
    to,
    count,
    innermost: innermost === 1,
    joules: joules ?? undefined,
    meanWatts: meanWatts ?? undefined,
  }));
  const range = {
    from: Math.min(0, ...bounds.map(({ from }) => from)),
    to: Math.max(run.total.seconds, 0.001, ...bounds.map(({ to }) => to)),
  };
  return { gpus, totalWatts: totalWatts && new Curve(totalWatts), gapSeconds, names, bands, range };
}
