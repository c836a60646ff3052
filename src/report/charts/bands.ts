import type { CustomSeriesOption } from 'echarts';
import type { Band } from '../../recording/run.ts';
import { bandFigures } from './captions.ts';
import { box, label, line, type Shape } from './shapes.ts';
import { fit, textWidth, wrap } from './text.ts';
import { colourAt, type Theme } from './theme.ts';

export const LANE_HEIGHT = 18;
const MAX_LANES = 4;
/** A stage narrower than this has no room for a label. */
export const LINE_HEIGHT = 13;

/** A panel as it is zoomed now, in pixels. */
interface Frame {
  left: number;
  right: number;
  top: number;
  height: number;
  x(seconds: number): number;
  y(value: number): number;
}

interface Placed {
  band: Band;
  left: number;
  right: number;
  colour: string;
}

export function stageColours(bands: readonly Band[], theme: Theme): Map<string, string> {
  return new Map([...new Set(bands.map(({ name }) => name))].map((name, index) => [name, colourAt(theme, index)]));
}

/** Stages with others inside go in lanes above the power panel, as in a flame graph. */
export function outerLanes(bands: readonly Band[]): Band[][] {
  const lanes: Band[][] = [];
  for (const band of bands.filter(({ innermost }) => !innermost).sort((a, b) => a.from - b.from || b.to - a.to)) {
    const free = lanes.find((lane) => (lane.at(-1)?.to ?? 0) <= band.from);
    if (free) free.push(band);
    else if (lanes.length < MAX_LANES) lanes.push([band]);
  }
  return lanes;
}

/** Level if the figures fit, else upright. Widest first, since concurrent stages compete for the same room. */
function captions(placed: Placed[], { top, height, y }: Frame, theme: Theme): Shape[] {
  const taken: [number, number][] = [];
  return placed
    .filter(({ left, right }) => right - left >= LINE_HEIGHT)
    .sort((a, b) => b.right - b.left - (a.right - a.left))
    .flatMap(({ band, left, right }) => {
      const [middle, room] = [(left + right) / 2, right - left - 3];
      const figures = bandFigures(band);
      const needed = (lines: string[]) => Math.max(...lines.map((each) => textWidth(each, 11)));
      const wrapped = wrap(band.name, 11, room);
      const whole = wrapped.length <= 2 && wrapped.join(' ') === band.name;
      const name = whole ? wrapped : [fit(band.name, 11, room)];
      const level = [[figures.join(' · ')], figures].find((lines) => needed(lines) <= room);
      const lines = level && (room >= 70 || whole) ? [...name, ...level] : undefined;
      const half = lines ? needed(lines) / 2 : LINE_HEIGHT / 2 - 0.5;
      if (taken.some(([from, to]) => middle - half < to && middle + half > from)) return [];
      taken.push([middle - half, middle + half]);
      if (lines) {
        return lines.map((each, row) =>
          label(each, middle, top + 10 + row * LINE_HEIGHT, row < name.length ? theme.text : theme.muted, {
            align: 'center',
          }),
        );
      }
      // It goes on the roomier side of the mean line, to keep clear of the curve.
      const above = y(band.meanWatts ?? 0) - top;
      const low = above < height / 2;
      const tail = ` · ${figures.slice(0, 2).join(' · ')}`;
      const forName = Math.max(above, height - above) - 12 - textWidth(tail, 10);
      const text = fit(band.name, 10, Math.max(forName, 70)) + tail;
      const lettering = { size: 10, upright: true, backing: `${theme.background}b0` };
      return [
        label(text, middle, low ? top + height - 4 : top + 4, theme.text, {
          ...lettering,
          align: low ? 'left' : 'right',
        }),
      ];
    });
}

function laneBar({ band, left, right, colour }: Placed, top: number, theme: Theme): Shape[] {
  const room = right - left - 8;
  const bar = box(left, top, Math.max(right - left - 1, 0.5), LANE_HEIGHT - 2, colour, 0.28);
  if (room < 24) return [bar];
  const tail = ` · ${bandFigures(band).join(' · ')}`;
  const forName = room - textWidth(tail, 11);
  const whole = forName >= Math.min(70, textWidth(band.name, 11));
  const text = whole ? fit(band.name, 11, forName) + tail : fit(band.name, 11, room);
  return [bar, label(text, left + 4, top + LANE_HEIGHT / 2 - 1, theme.text)];
}

/** One item draws a whole layer, so that the labels are laid out together, and afresh at every zoom. */
function layer(panel: number, z: number, draw: (frame: Frame) => Shape[]): CustomSeriesOption {
  return {
    type: 'custom',
    xAxisIndex: panel,
    yAxisIndex: panel,
    z,
    silent: true,
    tooltip: { show: false },
    data: [[0, 0]],
    renderItem({ coordSys }, api) {
      const { x, y, width, height } = coordSys as typeof coordSys & Record<'x' | 'y' | 'width' | 'height', number>;
      const children = draw({
        left: x,
        right: x + width,
        top: y,
        height,
        x: (seconds) => api.coord([seconds, 0])[0] ?? 0,
        y: (value) => api.coord([0, value])[1] ?? 0,
      });
      return { type: 'group', children };
    },
  };
}

/** Shading behind each of the three panels, and over the first the mean lines, labels and lanes. */
export function bandSeries(bands: readonly Band[], theme: Theme): CustomSeriesOption[] {
  const colours = stageColours(bands, theme);
  const inner = bands.filter(({ innermost }) => innermost);
  const lanes = outerLanes(bands);
  const place = (some: Band[], frame: Frame): Placed[] =>
    some
      .map((band) => ({
        band,
        left: Math.max(frame.x(band.from), frame.left),
        right: Math.min(frame.x(band.to), frame.right),
        colour: colours.get(band.name) ?? theme.muted,
      }))
      .filter(({ left, right }) => right > left);
  const shading = (opacity: number) => (frame: Frame) =>
    place(inner, frame).map(({ left, right, colour }) => {
      // The gap parts two occurrences of one stage, which have one colour.
      const width = right - left > 8 ? right - left - 1 : right - left;
      return box(left, frame.top, width, frame.height, colour, opacity);
    });
  const marks = (frame: Frame): Shape[] => {
    const placed = place(inner, frame);
    const means = placed.flatMap(({ band: { meanWatts }, left, right }) =>
      meanWatts === undefined
        ? []
        : [line(left, frame.y(meanWatts), right, frame.y(meanWatts), theme.mean, 2, 'dashed')],
    );
    const bars = lanes.flatMap((lane, depth) =>
      place(lane, frame).flatMap((each) => laneBar(each, frame.top - (lanes.length - depth) * LANE_HEIGHT, theme)),
    );
    return [...means, ...bars, ...captions(placed, frame, theme)];
  };
  return [layer(0, 1, shading(0.14)), layer(1, 1, shading(0.07)), layer(2, 1, shading(0.07)), layer(0, 5, marks)];
}
