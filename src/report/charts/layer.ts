import type { CustomSeriesOption } from 'echarts';
import type { Interval } from './curve.ts';
import type { Shape } from './shapes.ts';

/** A panel as it is zoomed now, in pixels. */
export interface Frame {
  left: number;
  right: number;
  top: number;
  height: number;
  view: Interval;
  x(seconds: number): number;
  y(value: number): number;
}

/** One item draws a whole layer, so that it is laid out together, and afresh at every zoom. */
export function layer(panel: number, z: number, draw: (frame: Frame) => Shape[]): CustomSeriesOption {
  return {
    type: 'custom',
    xAxisIndex: panel,
    yAxisIndex: panel,
    z,
    silent: true,
    data: [[0, 0]],
    renderItem({ coordSys }, api) {
      const { x, y, width, height } = coordSys as typeof coordSys & Record<'x' | 'y' | 'width' | 'height', number>;
      // Both axes are linear, and asking ECharts for each of thousands of points is slow.
      const [[x0 = 0, y0 = 0], [x1 = 0, y1 = 0]] = [api.coord([0, 0]), api.coord([1, 1])];
      const children = draw({
        left: x,
        right: x + width,
        top: y,
        height,
        view: { from: (x - x0) / (x1 - x0), to: (x + width - x0) / (x1 - x0) },
        x: (seconds) => x0 + seconds * (x1 - x0),
        y: (value) => y0 + value * (y1 - y0),
      });
      return { type: 'group', children };
    },
  };
}

/** What is shorter than `least` is widened about its middle, so that it does not vanish. */
export function atLeast({ from, to }: Interval, least: number): Interval {
  const extra = Math.max(0, least - (to - from)) / 2;
  return { from: from - extra, to: to + extra };
}

/** The part of each interval that is in the panel, at least `pixels` wide. */
export function placed<T extends Interval>(items: readonly T[], frame: Frame, pixels: number) {
  const { view } = frame;
  const least = (pixels * (view.to - view.from)) / (frame.right - frame.left);
  return items
    .filter(({ from, to }) => to > view.from && from < view.to)
    .map((item) => {
      const { from, to } = atLeast(item, least);
      return { item, left: Math.max(frame.x(from), frame.left), right: Math.min(frame.x(to), frame.right) };
    });
}
