import type { CustomSeriesOption } from 'echarts';
import { COLUMNS } from '../columns.ts';
import { type Compared, type Comparison, type Estimate, HEADINGS, type Sweep } from '../comparison.ts';
import { box, label, line, type Shape } from './shapes.ts';
import { type Chart, MARGIN, type Sheet } from './sheet.ts';
import { fit, textWidth } from './text.ts';
import { colourAt, type Theme } from './theme.ts';

const [LEFT, RIGHT, PANEL_HEIGHT] = [64, 24, 190];
/** Values that span more than this factor, as 1, 2, 4 … 64 do, go on a logarithmic axis. */
const LINEAR_RANGE = 10;

interface Dot {
  /** In pixels. */
  x: number;
  estimate: Estimate;
  series: number;
  cheapest: boolean;
}

/** Where each value lies, from 0 to 1. */
function scaleOf({ numeric, points }: Sweep): { places: Map<string, number>; logarithmic: boolean } {
  const values = [...new Set(points.map(({ value }) => value))];
  const numbers = values.map((value, at) => (numeric ? Number(value) : at));
  const logarithmic = Math.min(...numbers) > 0 && Math.max(...numbers) > LINEAR_RANGE * Math.min(...numbers);
  const scaled = logarithmic ? numbers.map(Math.log) : numbers;
  const [low, high] = [Math.min(...scaled), Math.max(...scaled)];
  const place = (at: number): number => (high > low ? ((scaled[at] ?? low) - low) / (high - low) : 0.5);
  return { places: new Map(values.map((value, at) => [value, place(at)])), logarithmic };
}

function dotSeries(figure: Compared, dots: Dot[], panel: number, joined: boolean, theme: Theme): CustomSeriesOption {
  return {
    type: 'custom',
    xAxisIndex: panel,
    yAxisIndex: panel,
    silent: true,
    // The room above the highest is for its label.
    data: [[0, 1.1 * Math.max(0, ...dots.map(({ estimate: { mean, spread = 0 } }) => mean + spread))]],
    renderItem(_, api) {
      const y = (value: number): number => api.coord([0, Math.max(0, value)])[1] ?? 0;
      const children = dots.flatMap(({ x, estimate: { mean, spread = 0 }, series, cheapest }, at): Shape[] => {
        const colour = colourAt(theme, series);
        const before = dots[at - 1];
        const shapes: Shape[] = [box(x - 4, y(mean) - 4, 8, 8, colour)];
        if (spread > 0) shapes.push(line(x, y(mean - spread), x, y(mean + spread), theme.text));
        if (joined && before?.series === series)
          shapes.push(line(before.x, y(before.estimate.mean), x, y(mean), colour, 2));
        if (!cheapest) return shapes;
        const lettering = { align: 'center', backing: theme.background } as const;
        return [
          box(x - 7, y(mean) - 7, 14, 14, theme.mean),
          ...shapes,
          label('cheapest', x, y(mean + spread) - 30, theme.mean, lettering),
          label(COLUMNS[figure].format(mean), x, y(mean + spread) - 17, theme.mean, lettering),
        ];
      });
      return { type: 'group', children };
    },
  };
}

/** Draws energy and speed against a parameter. Returns what finishes the sheet. */
export function sweepPanels(sheet: Sheet, { rows }: Comparison, by: Sweep): Chart['option'] {
  const { theme } = sheet;
  const { places, logarithmic } = scaleOf(by);
  const width = sheet.width - LEFT - RIGHT;
  const xOf = (value: string): number => LEFT + width * (0.07 + 0.86 * (places.get(value) ?? 0));
  const names = [...new Set(by.points.map(({ series }) => series))];
  const key = names.flatMap((name, at) => (name === undefined ? [] : { name, colour: colourAt(theme, at) }));
  const panels = [by.energy, by.speed].map((figure, panel) => {
    sheet.key(HEADINGS[figure], key);
    const top = sheet.take(PANEL_HEIGHT + 60) + 16;
    let taken = -Infinity;
    for (const value of [...places.keys()].sort((a, b) => xOf(a) - xOf(b))) {
      const text = fit(value, 11, Math.max(48, Math.min(0.14 * width + 2 * RIGHT, width / places.size)));
      const half = textWidth(text, 11) / 2;
      if (xOf(value) - half < taken + 4) continue;
      sheet.add(label(text, xOf(value), top + PANEL_HEIGHT + 12, theme.muted, { align: 'center' }));
      taken = xOf(value) + half;
    }
    const title = fit(`${by.parameter}${logarithmic ? ' (logarithmic)' : ''}`, 11, width - MARGIN);
    sheet.add(label(title, LEFT + width / 2, top + PANEL_HEIGHT + 28, theme.text, { align: 'center' }));
    const dots = by.points.flatMap(({ value, series }, variant): Dot[] => {
      const estimate = rows.at(-1)?.cells[variant]?.[figure];
      const cheapest = variant === by.cheapest?.variant;
      return estimate ? [{ x: xOf(value), estimate, series: names.indexOf(series), cheapest }] : [];
    });
    return {
      grid: { left: LEFT, top, width, height: PANEL_HEIGHT, outerBoundsMode: 'none' as const },
      series: dotSeries(figure, dots, panel, by.numeric, theme),
    };
  });
  return {
    grid: panels.map(({ grid }) => grid),
    xAxis: panels.map((_, gridIndex) => ({ type: 'value', gridIndex, show: false })),
    yAxis: panels.map((_, gridIndex) => ({ ...sheet.axis(), gridIndex, min: 0, splitNumber: 4 })),
    series: panels.map(({ series }) => series),
  };
}
