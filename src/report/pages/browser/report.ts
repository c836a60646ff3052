import type { EChartsOption } from 'echarts';
import { DataZoomComponent, TooltipComponent } from 'echarts/components';
import { use } from 'echarts/core';
import type { Curves, Run } from '../../../recording/run.ts';
import { LEFT, powerChart, RIGHT, type Standalone } from '../../charts/power-chart.ts';
import type { Chart } from '../../charts/sheet.ts';
import type { Theme } from '../../charts/theme.ts';
import { byId } from './dom.ts';
import { mount } from './mount.ts';
import { offerSaving } from './save.ts';
import { tooltipAt } from './tooltip.ts';

use([DataZoomComponent, TooltipComponent]);

const SLIDER_HEIGHT = 36;

export function showReport(run: Run, curves: Curves): void {
  // What the reader chose outlives a redraw, and is what gets saved.
  let zoom = { start: 0, end: 100 };
  let selected: Record<string, boolean> = {};
  const zoomed = () => ({ ...zoom, xAxisIndex: [0, 1, 2], filterMode: 'none' as const });

  const picture = (width: number, theme: Theme, standalone?: Standalone): Chart => {
    const { option, height } = powerChart(run, curves, width, theme, standalone);
    const dataZoom = [{ type: 'slider', show: false, ...zoomed() }];
    return { option: { ...option, legend: { ...option.legend, selected }, dataZoom }, height };
  };

  const controls = (theme: Theme): EChartsOption => ({
    axisPointer: { link: [{ xAxisIndex: 'all' }] },
    tooltip: {
      trigger: 'axis',
      confine: true,
      transitionDuration: 0,
      backgroundColor: theme.background,
      borderColor: theme.muted,
      textStyle: { color: theme.text },
      formatter: (items) =>
        tooltipAt(Number([items].flat().map((item) => Reflect.get(item, 'axisValue'))[0]), run, curves),
    },
    dataZoom: [
      { type: 'inside', ...zoomed(), preventDefaultMouseMove: false },
      {
        type: 'slider',
        ...zoomed(),
        left: LEFT,
        right: RIGHT,
        bottom: 14,
        height: 24,
        showDetail: false,
        brushSelect: false,
        borderColor: theme.rule,
        fillerColor: `${theme.muted}28`,
      },
    ],
  });

  const container = byId('chart');
  // ECharts would take every turn of the wheel, and the page could not be scrolled past the chart.
  for (const type of ['wheel', 'mousewheel']) {
    container.addEventListener(type, (event) => (event as WheelEvent).ctrlKey || event.stopPropagation(), {
      capture: true,
      passive: true,
    });
  }
  const { chart, redraw } = mount(container, (width, theme) => {
    const { option, height } = picture(width, theme);
    return { option: { ...option, ...controls(theme) }, height: height + SLIDER_HEIGHT };
  });
  chart.on('datazoom', (event) => {
    const change = event as typeof zoom & { batch?: (typeof zoom)[] };
    const { start, end } = change.batch?.[0] ?? change;
    zoom = { start, end };
  });
  chart.on('legendselectchanged', (event) => {
    ({ selected } = event as { selected: typeof selected });
  });
  byId('reset').onclick = () => chart.dispatchAction({ type: 'dataZoom', start: 0, end: 100 });
  offerSaving('power', (width, theme) => picture(width, theme, { footnotes: [] }));
  redraw();
}
