import { FONT } from './theme.ts';

export type Dash = 'solid' | 'dashed' | 'dotted';
export type Shape = ReturnType<typeof label | typeof box | typeof line | typeof path>;

interface Lettering {
  size?: number;
  align?: 'left' | 'center' | 'right';
  /** It reads upwards. */
  upright?: boolean;
  /** The colour of a patch behind it, for text over curves. */
  backing?: string;
}

/**
 * `y` is the middle of the line. ECharts reads `{a|b}` as markup only in a style with `rich`, which this never has.
 * Every property is always set, since ECharts merges a shape into the one drawn in its place before.
 */
export function label(text: string, x: number, y: number, fill: string, lettering: Lettering = {}) {
  const { size = 11, align = 'left', upright = false, backing = '' } = lettering;
  const font = { fontSize: size, fontFamily: FONT };
  const style = { text, fill, align, verticalAlign: 'middle' as const, backgroundColor: backing, ...font };
  return { type: 'text' as const, x, y, rotation: upright ? Math.PI / 2 : 0, silent: true, z2: 20, style };
}

/** ECharts gives a new shape the position of the label that it replaces. */
const UNMOVED = { x: 0, y: 0, rotation: 0, silent: true };

export function box(x: number, y: number, width: number, height: number, fill: string, opacity = 1) {
  return { type: 'rect' as const, ...UNMOVED, shape: { x, y, width, height }, style: { fill, opacity } };
}

export function line(x1: number, y1: number, x2: number, y2: number, stroke: string, width = 1, dash: Dash = 'solid') {
  const style = { stroke, lineWidth: width, lineDash: DASHES[dash] };
  return { type: 'line' as const, ...UNMOVED, z2: 10, shape: { x1, y1, x2, y2 }, style };
}

interface Paint {
  fill?: string;
  stroke?: string;
  opacity?: number;
  width?: number;
  dash?: Dash;
}

/** `pathData` is as in SVG. */
export function path(
  pathData: string,
  { fill = 'none', stroke = 'none', opacity = 1, width = 0, dash = 'solid' }: Paint,
) {
  const style = { fill, stroke, opacity, lineWidth: width, lineDash: DASHES[dash], lineJoin: 'bevel' as const };
  return { type: 'path' as const, ...UNMOVED, shape: { pathData }, style };
}

const DASHES: Record<Dash, number[]> = { solid: [], dashed: [5, 3], dotted: [1.5, 2.5] };
