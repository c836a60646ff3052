// What a comparison holds, which is also what `report --format json` writes. Pages load this, so it computes nothing.
import type { Run } from '../recording/run.ts';

export const COMPARED = [
  'seconds',
  'joules',
  'aboveIdleJoules',
  'meanWatts',
  'tokensPerSecond',
  'joulesPerToken',
] as const;
export type Compared = (typeof COMPARED)[number];

export const HEADINGS: Record<Compared, string> = {
  seconds: 'Time (s)',
  joules: 'Energy (J)',
  aboveIdleJoules: 'Energy above idle (J)',
  meanWatts: 'Mean power (W)',
  tokensPerSecond: 'Speed (tokens/s)',
  joulesPerToken: 'Energy per token (J)',
};

/** By Welch's test at 95 %. It is `untested` unless both sides have two runs or more. */
export type Verdict = 'beyond noise' | 'within noise' | 'untested';

export interface Estimate {
  mean: number;
  runs: number;
  /** The sample standard deviation, given two runs or more. */
  spread?: number;
  /** Against the first variant, as a share of it. There is none against zero. */
  difference?: number;
  /** Every estimate has one that has another to be compared with. */
  verdict?: Verdict;
  /** These two are absent where it is untested. `p` is two-sided. */
  p?: number;
  withinNoise?: boolean;
}

export interface ComparisonRow {
  /** Absent on the last row, which is the whole run. */
  stage?: string;
  /** One for each variant. It is empty where the variant lacks the stage. */
  cells: Partial<Record<Compared, Estimate>>[];
}

/** The runs that share a label or a value of `--by`, or one run with neither, named after its folder. */
export interface Variant {
  name: string;
  /** Those that count. There is at least one. */
  runs: Run[];
  /** What its runs had, each once: commands as a shell would take them, `KEY=VALUE`, and names of cards. */
  commands: string[];
  parameters: string[];
  cards: string[];
}

export interface LeftOut {
  /** As it was given. */
  path: string;
  variant: string;
  /** Such as `its command exited with code 1`. */
  reason: string;
}

/** The variants against one parameter. */
export interface Sweep {
  parameter: string;
  /** Every value is a number, and they are in rising order. Otherwise they are in the order given. */
  numeric: boolean;
  /** One for each variant. `series` is its label, and is set only where several labels share a value. */
  points: { value: string; series?: string }[];
  /** The figures of the last row to plot: per token if every variant has that. */
  energy: 'joulesPerToken' | 'joules';
  speed: 'tokensPerSecond' | 'seconds';
  /** Indices of the variants that are lowest in `energy`, and how the two differ. */
  cheapest?: { variant: number; next?: number; verdict?: Verdict };
}

/** One `--fail-above` for one variant. */
export interface Check {
  field: string;
  percent: number;
  variant: string;
  passed: boolean;
  /** A sentence that gives the figures, or says why there are none. */
  message: string;
}

export interface Comparison {
  variants: Variant[];
  rows: ComparisonRow[];
  leftOut: LeftOut[];
  /** Sentences on runs that are not alike, and on variants that have no run left. */
  caveats: string[];
  by?: Sweep;
  checks?: Check[];
}

export const leftOutSentence = ({ path, variant, reason }: LeftOut): string =>
  `Left out of ${variant}: ${path}, since ${reason}.`;

/** What every format must show with the figures. */
export function noticesOf({ leftOut, caveats }: Comparison): string[] {
  return [...leftOut.map(leftOutSentence), ...caveats];
}

/** What `--by` and `--fail-above` found, as sentences. */
export function findingsOf({ variants, by, checks = [] }: Comparison): string[] {
  const messages = checks.map(({ passed, message }) => `${passed ? 'Passed' : 'FAILED'}: ${message}`);
  if (!by?.cheapest) return messages;
  const { variant, next, verdict } = by.cheapest;
  const lead = next === undefined ? '' : `; its lead over ${variants[next]?.name} is ${verdict}`;
  const measure = by.energy === 'joules' ? 'for the whole run' : 'per token, over the whole run';
  return [`Cheapest ${measure}: ${variants[variant]?.name}${lead}.`, ...messages];
}
