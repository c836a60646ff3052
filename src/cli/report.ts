import { comparisonSvg, powerSvg } from '../report/charts/figures.ts';
import { type Comparison, compare } from '../report/comparison.ts';
import { comparisonHtml, reportHtml } from '../report/pages/html.ts';
import { type OpenedRun, openRun } from '../report/run-folder.ts';
import { comparisonCsv, comparisonText, runCsv, runText } from '../report/text-report.ts';
import { Failure, say } from './failure.ts';

const json = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

const FORMATS = {
  table: { one: ({ run }) => runText(run), several: comparisonText },
  csv: { one: ({ run }) => runCsv(run), several: comparisonCsv },
  json: { one: ({ run }) => json(run), several: json },
  html: { one: ({ run, curves }) => reportHtml(run, curves()), several: comparisonHtml },
  svg: { one: ({ run, curves }) => powerSvg(run, curves()), several: comparisonSvg },
} satisfies Record<string, { one(opened: OpenedRun): string; several(comparison: Comparison): string }>;

export async function report(paths: string[], { format }: { format: keyof typeof FORMATS }): Promise<void> {
  const runs: OpenedRun[] = [];
  for (const path of paths) {
    const opened = await openRun(path);
    // Counted twice, a run would pass for a repeat with no spread.
    if (runs.some(({ run }) => json(run) === json(opened.run)))
      throw new Failure(`${path} is the same run as one before it`);
    if (opened.rebuilt) say(`rebuilt the files in ${path} from its recording`);
    runs.push(opened);
  }
  const [first] = runs;
  process.stdout.write(
    first && runs.length === 1 ? FORMATS[format].one(first) : FORMATS[format].several(compare(runs)),
  );
}
