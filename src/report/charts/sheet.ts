import type { EChartsOption } from 'echarts';
import { formatNumber } from '../columns.ts';
import { box, type Dash, label, line, type Shape } from './shapes.ts';
import { fit, textWidth, wrap } from './text.ts';
import { FONT, type Theme } from './theme.ts';

export interface Chart {
  option: EChartsOption;
  height: number;
}

export interface KeyEntry {
  name: string;
  colour: string;
  /** Without it, the mark is a swatch. */
  dash?: Dash;
}

export const MARGIN = 12;
/** A PNG is 2,400 pixels wide: over 300 dots an inch across a two-column page. */
export const PAPER = { width: 960, zoom: 2.5 };

/** Lays a figure out from the top down, so that captions can wrap on a narrow page without covering a panel. */
export class Sheet {
  readonly width: number;
  readonly theme: Theme;
  readonly #shapes: Shape[] = [];
  #y = MARGIN;

  constructor(width: number, theme: Theme) {
    this.width = width;
    this.theme = theme;
  }

  /** Reserves a row. Returns its top. */
  take(height: number): number {
    this.#y += height;
    return this.#y - height;
  }

  add(shape: Shape): void {
    this.#shapes.push(shape);
  }

  title(text: string): void {
    this.add(label(fit(text, 16, this.width - 2 * MARGIN), MARGIN, this.take(26) + 11, this.theme.text, { size: 16 }));
  }

  note(text: string, colour = this.theme.muted): void {
    for (const each of wrap(text, 12, this.width - 2 * MARGIN)) {
      this.add(label(each, MARGIN, this.take(18) + 8, colour, { size: 12 }));
    }
  }

  /** A panel's heading with the key to its marks. */
  key(heading: string, entries: readonly KeyEntry[]): void {
    let y = this.take(20) + 10;
    let x = heading ? MARGIN + textWidth(heading, 13) + 22 : MARGIN;
    this.add(label(heading, MARGIN, y, this.theme.text, { size: 13 }));
    for (const { name, colour, dash } of entries) {
      const text = fit(name, 11, this.width - 2 * MARGIN - 26);
      const width = 26 + textWidth(text, 11);
      if (x + width > this.width - MARGIN) [x, y] = [MARGIN, this.take(17) + 8];
      this.add(dash ? line(x, y, x + 20, y, colour, 2, dash) : box(x, y - 5, 20, 10, colour));
      this.add(label(text, x + 26, y, this.theme.muted));
      x += width + 16;
    }
  }

  axis() {
    const { muted, rule } = this.theme;
    return {
      type: 'value' as const,
      axisLine: { show: false, onZero: false, lineStyle: { color: muted } },
      axisTick: { show: false },
      axisLabel: { color: muted, fontSize: 11, hideOverlap: true, formatter: tick },
      splitLine: { lineStyle: { color: rule } },
    };
  }

  finish(option: EChartsOption): Chart {
    const common = { animation: false, backgroundColor: this.theme.background, textStyle: { fontFamily: FONT } };
    return { option: { ...common, graphic: this.#shapes, ...option }, height: this.#y + MARGIN };
  }
}

/** Three figures cannot tell apart the ticks of an axis that is zoomed in. */
function tick(value: number): string {
  return Math.abs(value) < 1 ? formatNumber(value) : value.toLocaleString('en-US', { maximumFractionDigits: 3 });
}
