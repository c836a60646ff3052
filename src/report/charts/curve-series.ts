import type { CustomSeriesOption } from 'echarts';
import type { Curve, Interval, Piece } from './curve.ts';
import { type Frame, layer, placed } from './layer.ts';
import { box, type Dash, label, path, type Shape } from './shapes.ts';
import { textWidth } from './text.ts';
import type { Theme } from './theme.ts';

const BAND_OPACITY = 0.3;
export const MISSING = 'readings missing';
export const gapColour = ({ muted }: Theme): string => `${muted}50`;

interface Stroke {
  colour: string;
  width: number;
  dash: Dash;
}

/** Through the first and last time of each piece. A piece that runs far out of a zoomed panel is cut near its edge. */
function corners(stretch: Piece[], edge: 'low' | 'high', { x, y, left, right }: Frame): string[] {
  return stretch.flatMap(({ from, to, [edge]: value }) => {
    const [start, end] = [x(from), x(to)];
    const ends = from === to ? [start] : [Math.max(start, Math.min(end, left)), Math.min(end, Math.max(start, right))];
    return ends.map((at) => `${at.toFixed(1)} ${y(value).toFixed(1)}`);
  });
}

function outline(curve: Curve, { colour, width, dash }: Stroke, frame: Frame): Shape[] {
  let [lines, areas] = ['', ''];
  for (const stretch of curve.stretches(frame.view, frame.right - frame.left)) {
    const upper = corners(stretch, 'high', frame);
    // A lone reading is a dot.
    lines += `M${upper.join('L')}${upper.length === 1 ? 'h1' : ''}`;
    if (stretch.every(({ low, high }) => low === high)) continue;
    const lower = corners(stretch, 'low', frame);
    lines += `M${lower.join('L')}`;
    areas += `M${[...upper, ...lower.reverse()].join('L')}Z`;
  }
  return [
    ...(areas ? [path(areas, { fill: colour, opacity: BAND_OPACITY })] : []),
    ...(lines ? [path(lines, { stroke: colour, width: areas ? 0.6 * width : width, dash })] : []),
  ];
}

/** A line through the readings, which opens into a band from the least to the most where they are thinned. */
export function curveSeries(
  name: string,
  curve: Curve,
  panel: number,
  axis: number,
  stroke: Stroke,
): CustomSeriesOption {
  return {
    ...layer(panel, 3, (frame) => outline(curve, stroke, frame)),
    name,
    color: stroke.colour,
    yAxisIndex: axis,
    clip: true,
    // These set the range of its axis.
    data: [[0, curve.bounds.low, curve.bounds.high]],
    encode: { x: 0, y: [1, 2] },
  };
}

export function gapSeries(gaps: readonly Interval[], panel: number, theme: Theme): CustomSeriesOption {
  return layer(panel, 2, (frame) =>
    placed(gaps, frame, 2).flatMap(({ left, right }) => {
      const shade = box(left, frame.top, right - left, frame.height, gapColour(theme));
      if (right - left < textWidth(MISSING, 11) + 8) return [shade];
      return [shade, label(MISSING, (left + right) / 2, frame.top + frame.height / 2, theme.text, { align: 'center' })];
    }),
  );
}
