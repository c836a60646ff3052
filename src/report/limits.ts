// What `--fail-above` asks of a comparison.
import type { Figures, Run } from '../recording/run.ts';
import { formatDifference, formatNumber } from './columns.ts';
import type { Check, Estimate } from './comparison.ts';
import { against, estimate } from './statistics.ts';
import type { Group } from './variants.ts';

/** 1 where more is worse, and -1 where less is. */
const WORSE: Record<keyof Figures, 1 | -1> = {
  seconds: 1,
  busySeconds: 1,
  joules: 1,
  subtreeJoules: 1,
  aboveIdleJoules: 1,
  prefillJoules: 1,
  decodeJoules: 1,
  meanWatts: 1,
  peakWatts: 1,
  peakMemoryBytes: 1,
  joulesPerToken: 1,
  memoryBytesPerToken: 1,
  tokens: -1,
  tokensPerSecond: -1,
  smUtilization: -1,
  memoryUtilization: -1,
};
const FIELDS = Object.keys(WORSE) as (keyof Figures)[];

export interface Limit {
  /** Default: the whole run. */
  stage?: string;
  figure: keyof Figures;
  percent: number;
}

/** Reads `[STAGE.]FIELD=PERCENT`. A field may be spelled as in run.json or as in CSV. */
export function parseLimit(text: string): Limit {
  const refuse = (why: string): never => {
    throw new Error(`--fail-above ${text}: ${why}`);
  };
  const at = text.lastIndexOf('=');
  if (at < 0) refuse('write it as FIELD=PERCENT, such as joulesPerToken=5');
  const [path, amount] = [text.slice(0, at).trim(), text.slice(at + 1).trim()];
  const dot = path.lastIndexOf('.');
  const spelling = (name: string): string => name.replace(/[_-]/g, '').toLowerCase();
  const figure =
    FIELDS.find((field) => spelling(field) === spelling(path.slice(dot + 1))) ??
    refuse(`the fields are ${FIELDS.join(', ')}`);
  if (!/^\+?(\d+(\.\d*)?|\.\d+) *%?$/.test(amount)) refuse('give a percentage of 0 or more, such as 5 or 2.5');
  const stage = path.slice(0, Math.max(0, dot));
  return { stage: stage === '' || stage === 'total' ? undefined : stage, figure, percent: Number.parseFloat(amount) };
}

function check(limit: Limit, first: Group, later: Group): Check {
  const { stage, figure, percent } = limit;
  const field = stage === undefined ? figure : `${stage}.${figure}`;
  const result = (passed: boolean, message: string): Check => ({
    field,
    percent,
    variant: later.name,
    passed,
    message,
  });
  const figuresOf = (run: Run): Figures | undefined =>
    stage === undefined ? run.total : run.stages.find(({ name }) => name === stage);
  const of = ({ runs }: Group): Estimate | undefined => estimate(runs.flatMap((run) => figuresOf(run)?.[figure] ?? []));
  const [base, own] = [of(first), of(later)];
  // A guard that cannot see must not pass.
  if (!base || !own) {
    const { name, runs } = base ? later : first;
    const why = runs.length > 0 ? `no run of ${name} has it` : `no run of ${name} is left`;
    return result(false, `${field} of ${later.name} cannot be checked, since ${why}.`);
  }
  const { difference, verdict } = against(base, own);
  // The margin keeps a difference of exactly the limit from failing by rounding.
  const over = WORSE[figure] * (own.mean - base.mean) > (percent / 100 + 1e-12) * Math.abs(base.mean);
  const change = [difference !== undefined && formatDifference(difference), verdict].filter(Boolean).join(', ');
  const figures = `${formatNumber(own.mean)} against ${formatNumber(base.mean)} for ${first.name} (${change})`;
  const bound = formatDifference((WORSE[figure] * percent) / 100);
  return result(!over || verdict === 'within noise', `${field} of ${later.name} is ${figures}; the limit is ${bound}.`);
}

/** Each later variant against the first. */
export function checkLimits(limits: readonly Limit[], [first, ...later]: readonly Group[]): Check[] {
  if (!first || later.length === 0)
    throw new Error('--fail-above needs two variants to compare: give runs of two labels, the reference first');
  return limits.flatMap((limit) => later.map((group) => check(limit, first, group)));
}
