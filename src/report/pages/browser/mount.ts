import type { EChartsType } from 'echarts/core';
import { init } from '../../charts/echarts.ts';
import type { Chart } from '../../charts/sheet.ts';
import { DARK, LIGHT, type Theme } from '../../charts/theme.ts';

export interface Mounted {
  chart: EChartsType;
  redraw(): void;
  remove(): void;
}

/** Keeps a chart drawn for its container's width and the reader's colour scheme. */
export function mount(container: HTMLElement, draw: (width: number, theme: Theme) => Chart): Mounted {
  const dark = matchMedia('(prefers-color-scheme: dark)');
  const chart = init(container, null, { renderer: 'svg', width: 1, height: 1 });
  const redraw = () => {
    const width = container.clientWidth;
    if (width === 0) return;
    const { option, height } = draw(width, dark.matches ? DARK : LIGHT);
    if (width !== chart.getWidth() || height !== chart.getHeight()) {
      chart.clear();
      chart.resize({ width, height });
    }
    chart.setOption(option, { notMerge: true });
  };
  // Drawing changes the height, which an observer may not do within its own callback.
  const observer = new ResizeObserver(() =>
    requestAnimationFrame(() => container.clientWidth !== chart.getWidth() && redraw()),
  );
  observer.observe(container);
  dark.addEventListener('change', redraw);
  const remove = () => {
    observer.disconnect();
    dark.removeEventListener('change', redraw);
    chart.dispose();
  };
  return { chart, redraw, remove };
}
