import type { Run } from '../recording/run.ts';
import { FIGURES, rowsOf } from './columns.ts';
import { type Comparison, findingsOf, noticesOf } from './comparison.ts';
import { toCsv } from './csv.ts';

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, '_$&').toLowerCase();

export function runCsv(run: Run): string {
  const lines = rowsOf(run).map((row) => [row.name, row.kind, ...FIGURES.map((figure) => row[figure]), run.simulated]);
  return toCsv([['stage', 'kind', ...FIGURES.map(snakeCase), 'simulated'], ...lines]);
}

const COMPARISON_HEADER = [
  ...['stage', 'variant', 'figure', 'runs', 'mean', 'spread', 'difference_ratio', 'within_noise', 'simulated'],
  ...['verdict', 'p', 'note'],
];

/** What the other formats say in sentences comes last, in rows that have only a `note`. */
export function comparisonCsv(comparison: Comparison): string {
  const lines = comparison.rows.flatMap(({ stage = '(total)', cells }) =>
    comparison.variants.flatMap(({ name, runs }, at) =>
      Object.entries(cells[at] ?? {}).map(([figure, one]) => [
        ...[stage, name, snakeCase(figure), one.runs, one.mean, one.spread, one.difference, one.withinNoise],
        ...[runs.some(({ simulated }) => simulated), one.verdict, one.p, undefined],
      ]),
    ),
  );
  const blanks = COMPARISON_HEADER.slice(1).map(() => undefined);
  const notes = [...noticesOf(comparison), ...findingsOf(comparison)].map((note) => [...blanks, note]);
  return toCsv([COMPARISON_HEADER, ...lines, ...notes]);
}
