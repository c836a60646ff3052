import type { CustomSeriesOption } from 'echarts';
import { bandFigures, bandName } from './captions.ts';
import type { Interval } from './curve.ts';
import { type Frame, layer, placed } from './layer.ts';
import type { Band, Plot } from './plot.ts';
import { box, label, line, type Shape } from './shapes.ts';
import { fit, textWidth, wrap } from './text.ts';
import { colourAt, type Theme } from './theme.ts';

export const LANE_HEIGHT = 18;
const MAX_LANES = 4;
/** A stage narrower than this has no room for a label. */
export const LINE_HEIGHT = 13;
/** With more stages in view, a page would be slow to zoom, and they could not be told apart. */
const MAX_DRAWN = 1000;
const MAX_MARKED = 300;

interface Shade {
  left: number;
  right: number;
  colour: string;
}

interface Placed extends Shade {
  band: Band;
}

export function stageColours(names: readonly string[], theme: Theme): Map<string, string> {
  return new Map(names.map((name, index) => [name, colourAt(theme, index)]));
}

/** Stages with others inside go in lanes above the power panel, as in a flame graph. The last takes all that are left. */
export function outerLanes(bands: readonly Band[]): Band[][] {
  const lanes: Band[][] = [];
  for (const band of bands.filter(({ innermost }) => !innermost).sort((a, b) => a.from - b.from || b.to - a.to)) {
    const free = lanes.find((lane, depth) => depth === MAX_LANES - 1 || (lane.at(-1)?.to ?? 0) <= band.from);
    if (free) free.push(band);
    else lanes.push([band]);
  }
  return lanes;
}

/** The stages themselves if they are few. Otherwise each pixel has the colour that covers most of it. */
function shades(stages: Placed[], { left, right, x }: Frame): Shade[] {
  if (stages.length <= MAX_DRAWN) return stages;
  const width = Math.ceil(right - left);
  const changes = new Map<string, Float64Array>();
  for (const { band, colour, ...drawn } of stages) {
    const change = changes.get(colour) ?? new Float64Array(width + 2);
    changes.set(colour, change);
    const [first, end] = [Math.floor(drawn.left - left), Math.ceil(drawn.right - left)];
    const cover = Math.ceil(1000 * Math.min(1, x(band.to) - x(band.from)));
    change[first] = (change[first] ?? 0) + cover;
    change[end] = (change[end] ?? 0) - cover;
  }
  const covers = [...changes].map(([colour, change]) => ({ colour, change, cover: 0 }));
  const found: Shade[] = [];
  for (let pixel = 0; pixel < width; pixel++) {
    for (const each of covers) each.cover += each.change[pixel] ?? 0;
    const { colour, cover } = covers.reduce((most, each) => (each.cover > most.cover ? each : most));
    const last = found.at(-1);
    if (cover === 0) continue;
    if (last?.colour === colour && last.right === left + pixel) last.right++;
    else found.push({ left: left + pixel, right: left + pixel + 1, colour });
  }
  return found;
}

const widest = (stages: Placed[], leastPixels: number): Placed[] =>
  stages
    .filter(({ left, right }) => right - left >= leastPixels)
    .sort((a, b) => b.right - b.left - (a.right - a.left))
    .slice(0, MAX_MARKED);

/** A mean is of the time that was read, so its line leaves out the gaps. */
function meanLine({ band, left, right }: Placed, gaps: readonly Interval[], { x, y }: Frame, theme: Theme): Shape[] {
  if (band.meanWatts === undefined) return [];
  const level = y(band.meanWatts);
  const inside = gaps.filter(({ from, to }) => x(to) > left && x(from) < right);
  return [left, ...inside.map(({ to }) => x(to))].flatMap((start, at) => {
    const next = inside[at];
    const end = next ? x(next.from) : right;
    return end > start ? [line(start, level, end, level, theme.mean, 2, 'dashed')] : [];
  });
}

/** Level if the figures fit, else upright. Widest first, since concurrent stages compete for the same room. */
function captions(stages: Placed[], { top, height, y }: Frame, theme: Theme): Shape[] {
  const taken: [number, number][] = [];
  return widest(stages, LINE_HEIGHT).flatMap(({ band, left, right }) => {
    const [middle, room] = [(left + right) / 2, right - left - 3];
    const [title, figures] = [bandName(band), bandFigures(band)];
    const needed = (lines: string[]) => Math.max(...lines.map((each) => textWidth(each, 11)));
    const wrapped = wrap(title, 11, room);
    const whole = wrapped.length <= 2 && wrapped.join(' ') === title;
    const name = whole ? wrapped : [fit(title, 11, room)];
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
    const text = fit(title, 10, Math.max(forName, 70)) + tail;
    const lettering = { size: 10, upright: true, backing: `${theme.background}b0` };
    return [
      label(text, middle, low ? top + height - 4 : top + 4, theme.text, {
        ...lettering,
        align: low ? 'left' : 'right',
      }),
    ];
  });
}

function laneBars(stages: Placed[], top: number, frame: Frame, theme: Theme): Shape[] {
  const bars = shades(stages, frame).map(({ left, right, colour }) =>
    box(left, top, Math.max(right - left - 1, 1), LANE_HEIGHT - 2, colour, 0.28),
  );
  let taken = -Infinity;
  const labels = stages.flatMap(({ band, left, right }) => {
    const room = right - left - 8;
    if (room < 24 || left < taken) return [];
    taken = right;
    const [title, tail] = [bandName(band), ` · ${bandFigures(band).join(' · ')}`];
    const forName = room - textWidth(tail, 11);
    const whole = forName >= Math.min(70, textWidth(title, 11));
    const text = whole ? fit(title, 11, forName) + tail : fit(title, 11, room);
    return [label(text, left + 4, top + LANE_HEIGHT / 2 - 1, theme.text)];
  });
  return [...bars, ...labels];
}

/** Shading behind each of the three panels, and over the first the mean lines, labels and lanes. */
export function bandSeries({ names, bands }: Plot, gaps: readonly Interval[], theme: Theme): CustomSeriesOption[] {
  const colours = stageColours(names, theme);
  const inner = bands.filter(({ innermost }) => innermost);
  const lanes = outerLanes(bands);
  const place = (some: Band[], frame: Frame): Placed[] =>
    placed(some, frame, 1).map(({ item, left, right }) => ({
      band: item,
      left,
      right,
      colour: colours.get(item.name) ?? theme.muted,
    }));
  const shading = (opacity: number) => (frame: Frame) =>
    shades(place(inner, frame), frame).map(({ left, right, colour }) => {
      // The gap parts two occurrences of one stage, which have one colour.
      const width = right - left > 8 ? right - left - 1 : right - left;
      return box(left, frame.top, width, frame.height, colour, opacity);
    });
  const marks = (frame: Frame): Shape[] => {
    const stages = place(inner, frame);
    const means = widest(stages, 4).flatMap((stage) => meanLine(stage, gaps, frame, theme));
    const bars = lanes.flatMap((lane, depth) =>
      laneBars(place(lane, frame), frame.top - (lanes.length - depth) * LANE_HEIGHT, frame, theme),
    );
    return [...means, ...bars, ...captions(stages, frame, theme)];
  };
  return [layer(0, 1, shading(0.14)), layer(1, 1, shading(0.07)), layer(2, 1, shading(0.07)), layer(0, 5, marks)];
}
