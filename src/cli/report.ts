import { comparisonSvg, powerSvg } from '../report/charts/figures.ts';
import { compare } from '../report/compare.ts';
import type { Comparison } from '../report/comparison.ts';
import { comparisonCsv, runCsv } from '../report/csv-report.ts';
import { parseLimit } from '../report/limits.ts';
import { asMarkdown } from '../report/markdown.ts';
import { comparisonOutline, runOutline } from '../report/outline.ts';
import { comparisonHtml, reportHtml } from '../report/pages/html.ts';
import { type OpenedRun, openRun, type Watcher } from '../report/run-folder.ts';
import { asText } from '../report/text-report.ts';
import { Failure, say } from './failure.ts';

const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

const FORMATS = {
  table: { one: ({ run }) => asText(runOutline(run)), several: (all) => asText(comparisonOutline(all)) },
  markdown: { one: ({ run }) => asMarkdown(runOutline(run)), several: (all) => asMarkdown(comparisonOutline(all)) },
  csv: { one: ({ run }) => runCsv(run), several: comparisonCsv },
  json: { one: ({ run }) => json(run), several: json },
  html: { one: ({ run, curves }) => reportHtml(run, curves()), several: comparisonHtml },
  svg: { one: ({ run, curves }) => powerSvg(run, curves()), several: comparisonSvg },
} satisfies Record<string, { one(opened: OpenedRun): string; several(comparison: Comparison): string }>;

export interface ReportFlags {
  format: keyof typeof FORMATS;
  by?: string;
  failAbove?: string[];
}

export async function report(
  paths: string[],
  { format, by, failAbove = [] }: ReportFlags,
  watcher: Watcher = { say },
): Promise<void> {
  const limits = failAbove.map(parseLimit);
  const runs: (OpenedRun & { path: string })[] = [];
  const seen = new Set<string>();
  for (const path of paths) {
    const opened = await openRun(path, watcher);
    // Counted twice, a run would pass for a repeat with no spread.
    if (seen.size === seen.add(json(opened.run)).size) throw new Failure(`${path} is the same run as one before it`);
    runs.push({ ...opened, path });
  }
  const [first] = runs;
  if (first && runs.length === 1 && by === undefined && limits.length === 0) {
    process.stdout.write(FORMATS[format].one(first));
    return;
  }
  const comparison = compare(runs, { by: by?.trim(), limits });
  process.stdout.write(FORMATS[format].several(comparison));
  const failed = comparison.checks?.filter(({ passed }) => !passed) ?? [];
  if (failed.length > 0) throw new Failure(failed.map(({ message }) => message).join(' '));
}
