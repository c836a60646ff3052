import type { CustomSeriesOption } from 'echarts';
import { formatEstimate } from '../columns.ts';
import {
  type Compared,
  type Comparison,
  type ComparisonRow,
  type Estimate,
  findingsOf,
  HEADINGS,
  noticesOf,
} from '../comparison.ts';
import { cardNames, SIMULATED } from './captions.ts';
import { box, label, line, type Shape } from './shapes.ts';
import { type Chart, MARGIN, Sheet } from './sheet.ts';
import { sweepPanels } from './sweep-chart.ts';
import { fit, textWidth } from './text.ts';
import { colourAt, type Theme } from './theme.ts';

const MAX_STAGES = 10;
const [BAR, ROW_GAP] = [14, 10];

export function rowsWith(rows: readonly ComparisonRow[], figure: Compared): ComparisonRow[] {
  return rows.filter(({ cells }) => cells.some((cell) => cell[figure]));
}

/** The whole run, and the stages that cost most in any variant, in their own order. */
function mainRows(rows: readonly ComparisonRow[]): ComparisonRow[] {
  const cost = ({ cells }: ComparisonRow) => Math.max(...cells.map((cell) => (cell.joules ?? cell.seconds)?.mean ?? 0));
  const stages = rows.filter(({ stage }) => stage !== undefined).sort((a, b) => cost(b) - cost(a));
  const kept = new Set(stages.slice(0, MAX_STAGES));
  return rows.filter((row) => row.stage === undefined || kept.has(row));
}

const valueText = (figure: Compared, estimate: Estimate): string =>
  formatEstimate(figure, { ...estimate, spread: undefined }).replace('(-', '(−');

function barSeries(
  figure: Compared,
  rows: ComparisonRow[],
  panel: number,
  top: number,
  theme: Theme,
): CustomSeriesOption {
  const reach = rows.flatMap(({ cells }) =>
    cells.map((cell) => (cell[figure]?.mean ?? 0) + (cell[figure]?.spread ?? 0)),
  );
  return {
    type: 'custom',
    xAxisIndex: panel,
    yAxisIndex: panel,
    silent: true,
    data: [[Math.max(...reach), 0]],
    renderItem(_, api) {
      const x = (value: number) => api.coord([Math.max(value, 0), 0])[0] ?? 0;
      const children = rows.flatMap(({ cells }, row) =>
        cells.flatMap((cell, variant): Shape[] => {
          const y = top + ROW_GAP / 2 + row * (cells.length * BAR + ROW_GAP) + (variant + 0.5) * BAR;
          const estimate = cell[figure];
          if (!estimate) return [label('none', x(0) + 5, y, theme.muted, { size: 10 })];
          const { mean, spread } = estimate;
          const [low, high] = [x(mean - (spread ?? 0)), x(mean + (spread ?? 0))];
          const whisker = [
            line(low, y, high, y, theme.text),
            ...[low, high].map((at) => line(at, y - 3, at, y + 3, theme.text)),
          ];
          return [
            box(x(0), y - BAR / 2 + 1, x(mean) - x(0), BAR - 2, colourAt(theme, variant)),
            ...(spread === undefined ? [] : whisker),
            label(valueText(figure, estimate), high + 5, y, theme.text, { size: 10, backing: theme.background }),
          ];
        }),
      );
      return { type: 'group', children };
    },
  };
}

function header(sheet: Sheet, comparison: Comparison): void {
  const runs = comparison.variants.flatMap((variant) => variant.runs);
  sheet.note([...new Set(runs.map(({ devices }) => cardNames(devices)))].join('; '));
  if (runs.some(({ simulated }) => simulated)) sheet.note(SIMULATED, sheet.theme.warning);
}

function footer(sheet: Sheet, { variants, rows, by }: Comparison): void {
  const sentences = [
    variants.some(({ runs }) => runs.length > 1) &&
      `${by ? 'Points' : 'Bars'} are means; whiskers are one standard deviation.`,
    !by && variants.length > 1 && 'Differences are against the first variant, by Welch’s test at 95 %.',
    variants.some(({ runs }) => runs.length === 1) && 'A single run has no spread, so a difference may be noise.',
    !by && rows.length - 1 > MAX_STAGES && `The ${MAX_STAGES} costliest of ${rows.length - 1} stages are shown.`,
  ];
  sheet.note(sentences.filter(Boolean).join(' '));
}

/** A panel for each figure, with a bar for each stage and variant. */
function barPanels(sheet: Sheet, comparison: Comparison): Chart['option'] {
  const { width, theme } = sheet;
  const shown = mainRows(comparison.rows);
  const nameOf = ({ stage }: ComparisonRow) => stage ?? '(total)';
  const columns = width >= 760 ? 2 : 1;
  const columnWidth = (width - MARGIN) / columns;
  const nameWidth = Math.min(columnWidth * 0.22, Math.max(...shown.map((row) => textWidth(nameOf(row), 11))));
  const rowHeight = comparison.variants.length * BAR + ROW_GAP;
  const figures = (Object.keys(HEADINGS) as Compared[])
    .map((figure) => ({ figure, rows: rowsWith(shown, figure) }))
    .filter(({ rows }) => rows.length > 0);
  const values = figures.flatMap(({ figure, rows }) =>
    rows.flatMap(({ cells }) => cells.flatMap((cell) => (cell[figure] ? valueText(figure, cell[figure]) : []))),
  );
  const valueRoom = values.reduce((most, text) => Math.max(most, textWidth(text, 10)), 0) + MARGIN;

  const entries = comparison.variants.map(({ name, runs: { length } }, at) => ({
    name: `${name} (${length} ${length === 1 ? 'run' : 'runs'})`,
    colour: colourAt(theme, at),
  }));
  sheet.key('', entries);
  sheet.take(8);
  let top = 0;
  const panels = figures.map(({ figure, rows }, at) => {
    if (at % columns === 0) {
      const tallest = Math.max(...figures.slice(at, at + columns).map((each) => each.rows.length));
      top = sheet.take(tallest * rowHeight + 60) + 24;
    }
    const start = MARGIN + (at % columns) * columnWidth;
    const left = start + nameWidth + 8;
    sheet.add(label(HEADINGS[figure], start, top - 14, theme.text, { size: 13 }));
    for (const [index, row] of rows.entries()) {
      const y = top + (index + 0.5) * rowHeight;
      sheet.add(label(fit(nameOf(row), 11, nameWidth), left - 8, y, theme.text, { align: 'right' }));
    }
    const size = { width: start + columnWidth - left - valueRoom, height: rows.length * rowHeight };
    return {
      grid: { left, top, ...size, outerBoundsMode: 'none' as const },
      series: barSeries(figure, rows, at, top, theme),
    };
  });
  return {
    grid: panels.map(({ grid }) => grid),
    xAxis: panels.map((_, gridIndex) => ({ ...sheet.axis(), gridIndex, min: 0, splitNumber: 3 })),
    yAxis: panels.map((_, gridIndex) => ({ type: 'value', gridIndex, show: false })),
    series: panels.map(({ series }) => series),
  };
}

/** @param standalone it must carry the sentences that a page has above it. */
export function comparisonChart(comparison: Comparison, width: number, theme: Theme, standalone = true): Chart {
  const sheet = new Sheet(width, theme);
  header(sheet, comparison);
  if (standalone) {
    for (const notice of noticesOf(comparison)) sheet.note(notice, theme.warning);
    for (const finding of findingsOf(comparison)) sheet.note(finding, theme.text);
  }
  const option = comparison.by ? sweepPanels(sheet, comparison, comparison.by) : barPanels(sheet, comparison);
  footer(sheet, comparison);
  return sheet.finish(option);
}
