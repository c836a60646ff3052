import type { Run } from '../../recording/run.ts';
import { rowsWith } from '../charts/comparison-chart.ts';
import { COLUMNS, FIGURES, type Figure, formatEstimate, rowsOf } from '../columns.ts';
import type { Compared, Comparison } from '../comparison.ts';
import { html, type Markup } from './markup.ts';

const OF_REPEATS: Figure[] = ['count', 'medianSeconds', 'p95Seconds', 'medianJoules', 'p95Joules'];
const BUSY_TITLES: Partial<Record<Figure, string>> = { smUtilization: 'time busy', memoryUtilization: 'memory busy' };

function table(headings: Markup[], rows: { name: string; kind: string; cells: string[] }[]): Markup {
  const body = rows.map(
    ({ name, kind, cells }) =>
      html`<tr class="${kind}"><th scope="row">${name}</th>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>\n`,
  );
  const head = headings.map((heading) => html`<th scope="col">${heading}</th>`);
  return html`<div class="scroll" tabindex="0"><table>
<thead><tr><th scope="col">stage</th>${head}</tr></thead>
<tbody>${body}</tbody>
</table></div>`;
}

/** Without the columns that are empty or would only repeat another. */
export function stageTable(run: Run): Markup {
  const rows = rowsOf(run);
  const figures = FIGURES.filter((figure) => {
    if (OF_REPEATS.includes(figure) && run.stages.every(({ count }) => count === 1)) return false;
    if (figure === 'subtreeJoules') return run.stages.some((stage) => (stage[figure] ?? stage.joules) !== stage.joules);
    return rows.some((row) => row[figure] !== undefined);
  });
  const titles = run.activitySource === 'gpm' ? {} : BUSY_TITLES;
  return table(
    figures.map(
      (figure) => html`${titles[figure] ?? COLUMNS[figure].title}<small>${COLUMNS[figure].unit || '\u00a0'}</small>`,
    ),
    rows.map((row) => ({
      ...row,
      cells: figures.map((figure) => (row[figure] === undefined ? '' : COLUMNS[figure].format(row[figure]))),
    })),
  );
}

export function comparisonTable({ variants, rows }: Comparison, figure: Compared): Markup {
  return table(
    variants.map(({ name, runs }) => html`${name}<small>${runs.length} ${runs.length === 1 ? 'run' : 'runs'}</small>`),
    rowsWith(rows, figure).map(({ stage, cells }) => ({
      name: stage ?? '(total)',
      kind: stage === undefined ? 'total' : 'stage',
      cells: cells.map(({ [figure]: estimate }) => (estimate ? formatEstimate(figure, estimate) : '')),
    })),
  );
}
