import type { CustomSeriesOption } from 'echarts';
import { COLUMNS } from '../columns.ts';
import type { Compared, Comparison, ComparisonRow, Estimate } from '../comparison.ts';
import { cardNames, SIMULATED } from './captions.ts';
import { box, label, line, type Shape } from './shapes.ts';
import { type Chart, MARGIN, Sheet } from './sheet.ts';
import { fit, textWidth } from './text.ts';
import { colourAt, type Theme } from './theme.ts';

export const HEADINGS: Record<Compared, string> = {
  seconds: 'Time (s)',
  joules: 'Energy (J)',
  aboveIdleJoules: 'Energy above idle (J)',
  meanWatts: 'Mean power (W)',
  tokensPerSecond: 'Speed (tokens/s)',
  joulesPerToken: 'Energy per token (J)',
};

const MAX_STAGES = 10;
const [BAR, ROW_GAP, VALUE_ROOM] = [14, 10, 108];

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

function valueText(figure: Compared, { mean, difference, withinNoise }: Estimate): string {
  const value = COLUMNS[figure].format(mean);
  if (difference === undefined) return value;
  return `${value} (${difference < 0 ? '−' : '+'}${Math.abs(difference * 100).toFixed(1)} %${withinNoise ? '†' : ''})`;
}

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

function header(sheet: Sheet, { variants }: Comparison): void {
  const runs = variants.flatMap((variant) => variant.runs);
  sheet.note([...new Set(runs.map(({ devices }) => cardNames(devices)))].join('; '));
  if (runs.some(({ simulated }) => simulated)) sheet.note(SIMULATED, sheet.theme.warning);
  const entries = variants.map(({ name, runs: { length } }, at) => ({
    name: `${name} (${length} ${length === 1 ? 'run' : 'runs'})`,
    colour: colourAt(sheet.theme, at),
  }));
  sheet.key('', entries);
  sheet.take(8);
}

function footer(sheet: Sheet, { variants, rows }: Comparison, drawn: number): void {
  const repeated = variants.some(({ runs }) => runs.length > 1);
  const sentences = [
    repeated && 'Bars are means; whiskers are one standard deviation.',
    variants.length > 1 && 'Differences are against the first variant.',
    repeated && variants.length > 1 && '† Within noise (Welch’s test, 95 %).',
    variants.some(({ runs }) => runs.length === 1) && 'A single run has no spread, so a difference may be noise.',
    drawn < rows.length && `The ${drawn - 1} costliest of ${rows.length - 1} stages are shown.`,
  ];
  sheet.note(sentences.filter(Boolean).join(' '));
}

/** A panel for each figure, with a bar for each stage and variant. */
export function comparisonChart(comparison: Comparison, width: number, theme: Theme): Chart {
  const sheet = new Sheet(width, theme);
  const shown = mainRows(comparison.rows);
  const nameOf = ({ stage }: ComparisonRow) => stage ?? '(total)';
  const columns = width >= 760 ? 2 : 1;
  const columnWidth = (width - MARGIN) / columns;
  const nameWidth = Math.min(columnWidth * 0.28, Math.max(...shown.map((row) => textWidth(nameOf(row), 11))));
  const rowHeight = comparison.variants.length * BAR + ROW_GAP;
  const figures = (Object.keys(HEADINGS) as Compared[])
    .map((figure) => ({ figure, rows: rowsWith(shown, figure) }))
    .filter(({ rows }) => rows.length > 0);

  header(sheet, comparison);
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
    const size = { width: start + columnWidth - left - VALUE_ROOM, height: rows.length * rowHeight };
    return {
      grid: { left, top, ...size, outerBoundsMode: 'none' as const },
      series: barSeries(figure, rows, at, top, theme),
    };
  });
  footer(sheet, comparison, shown.length);
  return sheet.finish({
    grid: panels.map(({ grid }) => grid),
    xAxis: panels.map((_, gridIndex) => ({ ...sheet.axis(), gridIndex, min: 0, splitNumber: 3 })),
    yAxis: panels.map((_, gridIndex) => ({ type: 'value', gridIndex, show: false })),
    series: panels.map(({ series }) => series),
  });
}
