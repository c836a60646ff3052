import type { Run } from '../../recording/run.ts';
import { rowsWith } from '../charts/comparison-chart.ts';
import { COLUMNS, FIGURES, type Figure, formatDifference, formatEstimate, rowsOf } from '../columns.ts';
import { type Compared, type Comparison, type Estimate, HEADINGS } from '../comparison.ts';
import { html, type Markup } from './markup.ts';

/** A phone has room for about three columns of figures. */
const LEADING: Figure[] = ['joules', 'joulesPerToken', 'seconds'];
const OF_REPEATS: Figure[] = ['count', 'medianSeconds', 'p95Seconds', 'medianJoules', 'p95Joules'];
const BUSY_TITLES: Partial<Record<Figure, string>> = { smUtilization: 'time busy', memoryUtilization: 'memory busy' };
const DECISIVE: Compared[] = ['joulesPerToken', 'joules', 'seconds'];

interface Line {
  name: string;
  kind: string;
  /** `value` is what it sorts by. `of` names its column, for a phone, where a row's cells are stacked. */
  cells: { content: Markup | string; value?: number; of?: string }[];
}

function table(kind: string, headings: Markup[], lines: Line[]): Markup {
  const cell = ({ content, value, of }: Line['cells'][number]): Markup =>
    html`<td${value !== undefined && html` data-value="${value}"`}${of !== undefined && html` data-of="${of}"`}>${content}</td>`;
  const body = lines.map(
    ({ name, kind, cells }) => html`<tr class="${kind}"><th scope="row">${name}</th>${cells.map(cell)}</tr>\n`,
  );
  const head = ['stage', ...headings].map((heading) => html`<th scope="col"><button>${heading}</button></th>`);
  return html`<div class="scroll" tabindex="0"><table class="${kind}">
<thead><tr>${head}</tr></thead>
<tbody>${body}</tbody>
</table></div>`;
}

/** Without the columns that are empty or would only repeat another. */
export function stageTable(run: Run): Markup {
  const rows = rowsOf(run);
  const figures = [...new Set([...LEADING, ...FIGURES])].filter((figure) => {
    if (OF_REPEATS.includes(figure) && run.stages.every(({ count }) => count === 1)) return false;
    if (figure === 'subtreeJoules') return run.stages.some((stage) => (stage[figure] ?? stage.joules) !== stage.joules);
    return rows.some((row) => row[figure] !== undefined);
  });
  const titles = run.activitySource === 'gpm' ? {} : BUSY_TITLES;
  return table(
    'stages',
    figures.map(
      (figure) => html`${titles[figure] ?? COLUMNS[figure].title}<small>${COLUMNS[figure].unit || '\u00a0'}</small>`,
    ),
    rows.map((row) => ({
      ...row,
      cells: figures.map((figure) => {
        const value = row[figure];
        return { value, content: value === undefined ? '' : COLUMNS[figure].format(value) };
      }),
    })),
  );
}

export function comparisonTable({ variants, rows }: Comparison, figure: Compared): Markup {
  return table(
    'variants',
    variants.map(({ name, runs }) => html`${name}<small>${runs.length} ${runs.length === 1 ? 'run' : 'runs'}</small>`),
    rowsWith(rows, figure).map(({ stage, cells }) => ({
      name: stage ?? '(total)',
      kind: stage === undefined ? 'total' : 'stage',
      cells: cells.map(({ [figure]: estimate }, at) => ({
        content: estimate ? formatEstimate(figure, estimate) : '',
        value: estimate?.mean,
        of: variants[at]?.name,
      })),
    })),
  );
}

/** How each later variant's whole run compares with the first's: what a reader came for. */
export function verdicts({ variants, rows }: Comparison): Markup {
  const tile = (figure: Compared, { difference, verdict }: Estimate): Markup =>
    html`<div><dt>${HEADINGS[figure].replace(/ \(.*/, '')}</dt><dd>${difference !== undefined && formatDifference(difference)} <small>${verdict}</small></dd></div>`;
  const sections = variants.map(({ name }, at) => {
    const cell = rows.at(-1)?.cells[at];
    const tiles = DECISIVE.flatMap((figure) => (cell?.[figure]?.verdict ? [tile(figure, cell[figure])] : []));
    return (
      tiles.length > 0 &&
      html`<section><p><b>${name}</b> against <b>${variants[0]?.name}</b></p><dl class="tiles">${tiles}</dl></section>`
    );
  });
  return html`<div class="verdicts">${sections}</div>`;
}
