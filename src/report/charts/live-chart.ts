import type { LineSeriesOption } from 'echarts';
import { LIVE_MILLIS, type Live, type LiveGpu, type LiveSample } from '../live.ts';
import { activityNames } from './captions.ts';
import { type Point, rollingMean } from './points.ts';
import { type Chart, Sheet } from './sheet.ts';
import { colourAt, type Theme } from './theme.ts';

export const MEAN_SECONDS = 5;

/** The moment that is drawn, and the silence that counts as a gap. */
export type Moment = Pick<Live, 'time' | 'gapMillis'>;

function unbroken(points: Point[], gapSeconds: number): Point[][] {
  const stretches: Point[][] = [];
  for (const point of points) {
    const last = stretches.at(-1);
    if (last && point[0] - (last.at(-1)?.[0] ?? 0) <= gapSeconds) last.push(point);
    else stretches.push([point]);
  }
  return stretches;
}

/** One GPU's power and utilisation: the raw readings, faint, under their rolling mean. */
export function liveChart(gpu: LiveGpu, now: Moment, width: number, theme: Theme): Chart {
  const sheet = new Sheet(width, theme);
  const names = activityNames(gpu.activitySource);
  const [first, second] = [colourAt(theme, 0), colourAt(theme, 2)];
  const pair = (field: keyof LiveSample, scale: number, panel: number, color: string): LineSeriesOption[] => {
    const stretches = unbroken(
      gpu.samples.flatMap(({ time, [field]: value }): Point[] =>
        value === undefined ? [] : [[(time - now.time) / 1000, value * scale]],
      ),
      now.gapMillis / 1000,
    );
    const common = { type: 'line', xAxisIndex: panel, yAxisIndex: panel, color, symbol: 'none', silent: true } as const;
    const joined = (parts: Point[][]) => parts.flatMap((part) => [...part, [0, Number.NaN]]);
    const means = stretches.map((stretch) => rollingMean(stretch, MEAN_SECONDS));
    return [
      { ...common, data: joined(stretches), lineStyle: { width: 1, opacity: 0.35 } },
      { ...common, data: joined(means), lineStyle: { width: 2 }, z: 4 },
    ];
  };
  const panel = (height: number) => ({
    top: sheet.take(height + 20) + 8,
    height,
    left: 48,
    right: 20,
    outerBoundsMode: 'none' as const,
  });

  sheet.key('Power (W)', []);
  const power = panel(110);
  sheet.key(names.axis, [
    { name: names.sm, colour: first, dash: 'solid' },
    { name: names.memory, colour: second, dash: 'solid' },
  ]);
  const activity = panel(80);
  sheet.take(4);
  const axis = sheet.axis();
  const formatter = (seconds: number) => (seconds === 0 ? 'now' : `−${-seconds} s`);
  const time = { ...axis, min: -LIVE_MILLIS / 1000, max: 0, interval: 30 };
  return sheet.finish({
    grid: [power, activity],
    xAxis: [0, 1].map((gridIndex) => ({
      ...time,
      gridIndex,
      axisLabel: { ...axis.axisLabel, show: gridIndex === 1, formatter },
    })),
    yAxis: [
      { ...axis, gridIndex: 0, min: 0, splitNumber: 3 },
      { ...axis, gridIndex: 1, min: 0, max: 100, interval: 50 },
    ],
    series: [
      ...pair('watts', 1, 0, first),
      ...pair('smUtilization', 100, 1, first),
      ...pair('memoryUtilization', 100, 1, second),
    ],
  });
}
