import type { Figures, Run } from '../recording/run.ts';

export const COMPARED = [
  'seconds',
  'joules',
  'aboveIdleJoules',
  'meanWatts',
  'tokensPerSecond',
  'joulesPerToken',
] as const;
export type Compared = (typeof COMPARED)[number];

export interface Estimate {
  mean: number;
  runs: number;
  /** The sample standard deviation, given two runs or more. */
  spread?: number;
  /** Against the first variant, as a share of it. */
  difference?: number;
  /** The difference is smaller than chance would give (Welch's test, 95 %). Absent unless both have a spread. */
  withinNoise?: boolean;
}

export interface ComparisonRow {
  /** Absent on the last row, which is the whole run. */
  stage?: string;
  /** One for each variant. It is empty where the variant lacks the stage. */
  cells: Partial<Record<Compared, Estimate>>[];
}

export interface Comparison {
  /** The runs that share a label, or one run with none, named after its folder. */
  variants: { name: string; runs: Run[] }[];
  rows: ComparisonRow[];
}

/** Student's t at 95 %, by degrees of freedom from 1. */
const T_VALUES = [12.71, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.2, 2.18, 2.16, 2.14, 2.13];

function estimate(values: number[]): Estimate {
  const runs = values.length;
  const mean = values.reduce((sum, value) => sum + value, 0) / runs;
  const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  return { mean, runs, spread: runs > 1 ? Math.sqrt(squares / (runs - 1)) : undefined };
}

function against(first: Estimate, other: Estimate): Estimate {
  const difference = first.mean === 0 ? undefined : other.mean / first.mean - 1;
  if (first.spread === undefined || other.spread === undefined) return { ...other, difference };
  const [a, b] = [first.spread ** 2 / first.runs, other.spread ** 2 / other.runs];
  const freedom = (a + b) ** 2 / (a ** 2 / (first.runs - 1) + b ** 2 / (other.runs - 1));
  // Rounding error must not cost a whole degree of freedom.
  const t = T_VALUES[Math.floor(freedom + 1e-9) - 1] ?? 2.1;
  return { ...other, difference, withinNoise: Math.abs(other.mean - first.mean) <= t * Math.sqrt(a + b) };
}

export function compare(named: readonly { name: string; run: Run }[]): Comparison {
  const variants: Comparison['variants'] = [];
  for (const { name, run } of named) {
    const same = run.label === undefined ? undefined : variants.find(({ runs }) => runs[0]?.label === run.label);
    if (same) same.runs.push(run);
    else variants.push({ name: run.label ?? name, runs: [run] });
  }
  const row = (figuresOf: (run: Run) => Figures | undefined): ComparisonRow['cells'] => {
    const cells: ComparisonRow['cells'] = [];
    for (const { runs } of variants) {
      const cell: (typeof cells)[number] = {};
      for (const figure of COMPARED) {
        const values = runs.flatMap((run) => figuresOf(run)?.[figure] ?? []);
        const first = cells[0]?.[figure];
        if (values.length > 0) cell[figure] = first ? against(first, estimate(values)) : estimate(values);
      }
      cells.push(cell);
    }
    return cells;
  };
  const stages = new Set(named.flatMap(({ run }) => run.stages.map(({ name }) => name)));
  const rows = [...stages].map((stage) => ({
    stage,
    cells: row((run) => run.stages.find(({ name }) => name === stage)),
  }));
  return { variants, rows: [...rows, { cells: row((run) => run.total) }] };
}
