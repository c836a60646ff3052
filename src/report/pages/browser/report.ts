import type { DataZoomComponentOption, GridComponentOption } from 'echarts';
import { DataZoomComponent } from 'echarts/components';
import { use } from 'echarts/core';
import type { Run } from '../../../recording/run.ts';
import { LANE_HEIGHT, outerLanes } from '../../charts/bands.ts';
import type { Interval } from '../../charts/curve.ts';
import type { Plot } from '../../charts/plot.ts';
import { LEFT, powerChart, RIGHT, type Standalone } from '../../charts/power-chart.ts';
import type { Chart } from '../../charts/sheet.ts';
import type { Theme } from '../../charts/theme.ts';
import { Cursor } from './cursor.ts';
import { byId } from './dom.ts';
import { afterKey, SHORTEST_VIEW_SECONDS } from './keys.ts';
import { mount } from './mount.ts';
import { readoutAt } from './readout.ts';
import { offerSaving } from './save.ts';

use([DataZoomComponent]);

const SLIDER_HEIGHT = 36;

export function showReport(run: Run, plot: Plot): void {
  const { range } = plot;
  const percentOf = (seconds: number): number => (100 * (seconds - range.from)) / (range.to - range.from);
  const secondsOf = (percent: number): number => range.from + (percent * (range.to - range.from)) / 100;
  // What the reader chose outlives a redraw, and is what gets saved.
  let view = range;
  let selected: Record<string, boolean> = {};
  let panels = { top: 0, bottom: 0 };
  const zoomed = () => ({
    start: percentOf(view.from),
    end: percentOf(view.to),
    minValueSpan: SHORTEST_VIEW_SECONDS,
    xAxisIndex: [0, 1, 2],
    filterMode: 'none' as const,
  });

  const picture = (width: number, theme: Theme, standalone?: Standalone): Chart => {
    const { option, height } = powerChart(run, plot, width, theme, standalone);
    const dataZoom = [{ type: 'slider', show: false, ...zoomed() }];
    return { option: { ...option, legend: { ...option.legend, selected }, dataZoom }, height };
  };

  const controls = (theme: Theme): DataZoomComponentOption[] => [
    { type: 'inside', ...zoomed(), preventDefaultMouseMove: false },
    {
      type: 'slider',
      ...zoomed(),
      left: LEFT,
      right: RIGHT,
      bottom: 14,
      height: 24,
      showDetail: false,
      showDataShadow: false,
      brushSelect: false,
      borderColor: theme.rule,
      fillerColor: `${theme.muted}28`,
    },
  ];

  const container = byId('chart');
  // ECharts would take every turn of the wheel, and the page could not be scrolled past the chart.
  for (const type of ['wheel', 'mousewheel']) {
    container.addEventListener(type, (event) => (event as WheelEvent).ctrlKey || event.stopPropagation(), {
      capture: true,
      passive: true,
    });
  }
  const cursor = new Cursor(
    container,
    () => ({ ...panels, left: LEFT, width: container.clientWidth - LEFT - RIGHT, view }),
    (seconds, perPixel) => readoutAt(seconds, perPixel, run, plot),
  );
  const lanesHeight = outerLanes(plot.bands).length * LANE_HEIGHT;
  const { chart, redraw } = mount(container, (width, theme) => {
    const { option, height } = picture(width, theme);
    const [first, , last] = option.grid as GridComponentOption[];
    panels = { top: Number(first?.top) - lanesHeight, bottom: Number(last?.top) + Number(last?.height) };
    cursor.refresh();
    return { option: { ...option, dataZoom: controls(theme) }, height: height + SLIDER_HEIGHT };
  });
  const zoomTo = (wanted: Interval): void => {
    chart.dispatchAction(
      { type: 'dataZoom', start: percentOf(wanted.from), end: percentOf(wanted.to) },
      { silent: true },
    );
    view = wanted;
  };
  chart.on('datazoom', (event) => {
    type Zoom = { start: number; end: number };
    const change = event as Zoom & { batch?: Zoom[] };
    const { start, end } = change.batch?.[0] ?? change;
    view = { from: secondsOf(start), to: secondsOf(end) };
    cursor.refresh();
  });
  chart.on('legendselectchanged', (event) => {
    ({ selected } = event as { selected: typeof selected });
  });
  container.addEventListener('keydown', (event) => {
    if (event.key === 'Escape') cursor.moveTo(undefined);
    // With these, the keys are the browser's.
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const seconds = cursor.seconds ?? (view.from + view.to) / 2;
    const place = afterKey(event.key, event.shiftKey, { view, seconds }, plot);
    if (!place) return;
    event.preventDefault();
    if (place.view !== view) zoomTo(place.view);
    cursor.moveTo(place.seconds);
  });
  byId('reset').onclick = () => zoomTo(range);
  offerSaving('power', (width, theme) => picture(width, theme, { footnotes: [] }));
  redraw();
}
