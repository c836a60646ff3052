import type { Run } from '../../recording/run.ts';
import { bandSeries, LANE_HEIGHT, LINE_HEIGHT, outerLanes, stageColours } from './bands.ts';
import { activityNames, cardNames, gpuName, INCOMPLETE, quantity, runTitle, SIMULATED } from './captions.ts';
import { type Curve, union } from './curve.ts';
import { curveSeries, gapColour, gapSeries, MISSING } from './curve-series.ts';
import type { CurveName, Plot } from './plot.ts';
import { type Dash, label } from './shapes.ts';
import { type Chart, MARGIN, Sheet } from './sheet.ts';
import { textWidth } from './text.ts';
import { colourAt, type Theme } from './theme.ts';

export interface Trace {
  curve: CurveName;
  name: string;
  unit: string;
  panel: number;
  /** With one GPU a colour tells the traces apart. With more, colours are GPUs and the dash does. */
  colour: number;
  dash: Dash;
}

/** Given for a figure that stands alone, which must name its run as the page around a chart does. */
export interface Standalone {
  footnotes: string[];
}

const ALL_GPUS = 'all GPUs';
const CELSIUS_AXIS = 3;
export const [LEFT, RIGHT] = [58, 48];

/** Those that some GPU has. */
export function tracesOf({ activitySource }: Run, { gpus }: Plot): Trace[] {
  const { sm, memory } = activityNames(activitySource);
  const traces: Trace[] = [
    { curve: 'watts', name: 'power', unit: 'W', panel: 0, colour: 0, dash: 'solid' },
    { curve: 'smMegahertz', name: 'SM clock', unit: 'MHz', panel: 1, colour: 0, dash: 'solid' },
    { curve: 'memoryMegahertz', name: 'memory clock', unit: 'MHz', panel: 1, colour: 2, dash: 'dotted' },
    { curve: 'celsius', name: 'temperature', unit: '°C', panel: 1, colour: 1, dash: 'dashed' },
    { curve: 'smUtilization', name: sm, unit: '%', panel: 2, colour: 0, dash: 'solid' },
    { curve: 'memoryUtilization', name: memory, unit: '%', panel: 2, colour: 2, dash: 'dotted' },
  ];
  return traces.filter(({ curve }) => gpus.some((gpu) => gpu[curve].length > 0));
}

function header(sheet: Sheet, run: Run): void {
  const { seconds, joules, meanWatts } = run.total;
  sheet.title(runTitle(run));
  const figures = [...quantity(seconds, 's'), ...quantity(joules, 'J'), ...quantity(meanWatts, 'W mean')];
  sheet.note([cardNames(run.devices), ...figures, ...quantity(run.baseline?.watts, 'W idle')].join(' · '));
  if (run.simulated) sheet.note(SIMULATED, sheet.theme.warning);
  if (!run.complete) sheet.note(INCOMPLETE, sheet.theme.warning);
  sheet.take(6);
}

/** ECharts' own legend, since on a page a click on it hides a GPU. */
function gpuLegend(sheet: Sheet, names: string[]) {
  const width = sheet.width - 2 * MARGIN;
  let [rows, used] = [1, 0];
  for (const entry of names.map((name) => textWidth(name, 11) + 33)) {
    [rows, used] = used + entry > width ? [rows + 1, entry] : [rows, used + entry];
  }
  const top = sheet.take(rows * 20 + 2);
  const { muted, rule } = sheet.theme;
  const marks = { icon: 'rect', itemWidth: 16, itemHeight: 4, itemGap: 11, inactiveColor: rule };
  return { data: names, top, left: MARGIN, width, padding: 0, textStyle: { color: muted, fontSize: 11 }, ...marks };
}

/** What the chart leaves out or joins, which a reader must be told. */
function caveats(curves: readonly Curve[], { bands }: Plot, pixels: number): string[] {
  const thinned = curves.some((curve) => curve.thinned);
  return [
    (thinned || curves.some(({ length }) => length > pixels)) &&
      'Where readings are thinned to fit, a band runs from the least to the most of them.',
    thinned && 'In a run this long some bands stay at any zoom; samples.csv has every reading.',
    bands.some(({ count }) => count > 1) && 'There are too many stages to keep apart, so neighbours are grouped.',
  ].filter((caveat) => caveat !== false);
}

/** Power with the stages, clocks with temperature, and utilisation, on one time axis. */
export function powerChart(run: Run, plot: Plot, width: number, theme: Theme, standalone?: Standalone): Chart {
  const { gpus, bands, range, totalWatts } = plot;
  const several = gpus.length > 1;
  const sheet = new Sheet(width, theme);
  const traces = tracesOf(run, plot).map((trace): Trace => (several ? trace : { ...trace, dash: 'solid' }));
  const lines = traces.flatMap(({ curve, panel, colour, dash }) => {
    const each = gpus.map((gpu, at) => ({
      name: gpuName(gpu),
      curve: gpu[curve],
      stroke: { colour: colourAt(theme, several ? at : colour), width: several ? 0.9 : 1.3, dash },
    }));
    if (totalWatts && curve === 'watts')
      each.push({ name: ALL_GPUS, curve: totalWatts, stroke: { colour: theme.text, width: 1.1, dash } });
    const axis = curve === 'celsius' ? CELSIUS_AXIS : panel;
    return each.filter((line) => line.curve.length > 0).map((line) => ({ ...line, panel, axis }));
  });
  const gaps = [0, 1, 2].map((panel) =>
    union(lines.filter((line) => line.panel === panel).flatMap(({ curve }) => curve.gaps(range, plot.gapSeconds))),
  );

  const pixels = width - LEFT - RIGHT;
  const crowded = bands.some(({ from, to }) => ((to - from) * pixels) / (range.to - range.from) < LINE_HEIGHT);
  const colours = [...stageColours(plot.names, theme)].map(([name, colour]) => ({ name, colour: `${colour}48` }));
  const stageKey = crowded && colours.length <= theme.colours.length ? colours : [];

  if (standalone) header(sheet, run);
  const legend = several
    ? gpuLegend(sheet, [...(totalWatts ? [ALL_GPUS] : []), ...gpus.map(gpuName)])
    : { show: false };
  const panels = [
    { heading: 'Power (W)', height: 270 },
    { heading: 'Clocks (MHz) and temperature', height: 130 },
    { heading: activityNames(run.activitySource).axis, height: 110 },
  ];
  const grid = panels.map(({ heading, height }, panel) => {
    const own = traces.filter((trace) => trace.panel === panel);
    const key = own.map(({ name, colour, dash }) => ({
      name,
      dash,
      colour: several ? theme.muted : colourAt(theme, colour),
    }));
    const means =
      bands.length > 0 && own.length > 0
        ? [{ name: 'mean of a stage', colour: theme.mean, dash: 'dashed' as const }]
        : [];
    const missing = gaps[panel]?.length ? [{ name: MISSING, colour: gapColour(theme) }] : [];
    sheet.key(heading, [...(panel === 0 ? [...means, ...stageKey] : key), ...missing]);
    sheet.take(8 + (panel === 0 ? outerLanes(bands).length * LANE_HEIGHT : 0));
    const top = sheet.take(height + 14);
    if (own.length === 0)
      sheet.add(label('no readings', width / 2, top + height / 2, theme.muted, { align: 'center' }));
    return { top, height, left: LEFT, right: RIGHT, outerBoundsMode: 'none' as const };
  });
  const axisName = 'Time since the command started (s)';
  sheet.add(label(axisName, width / 2, sheet.take(30) + 20, theme.text, { size: 12, align: 'center' }));
  for (const caveat of caveats(
    lines.map(({ curve }) => curve),
    plot,
    pixels,
  ))
    sheet.note(caveat);
  if (standalone && crowded) sheet.note('Stages too short to label here are in the table of report.html.');
  for (const note of standalone?.footnotes ?? []) sheet.note(note);

  const axis = sheet.axis();
  const measured = (index: number) => ({ ...axis, show: lines.some((line) => line.axis === index) });
  // The room above the curve is for the stages' labels.
  const headroom = bands.length > 0 ? '26%' : '4%';
  return sheet.finish({
    legend,
    grid,
    xAxis: panels.map((_, gridIndex) => ({
      ...axis,
      min: range.from,
      max: range.to,
      gridIndex,
      splitNumber: Math.max(3, Math.round(width / 110)),
      axisLine: { ...axis.axisLine, show: true },
      axisTick: { show: true },
      axisLabel: { ...axis.axisLabel, show: gridIndex === 2, showMinLabel: false, showMaxLabel: false },
      splitLine: { show: false },
    })),
    yAxis: [
      { ...measured(0), gridIndex: 0, min: 0, boundaryGap: [0, headroom] },
      { ...measured(1), gridIndex: 1, min: 0, splitNumber: 3 },
      { ...measured(2), gridIndex: 2, min: 0, max: 100, interval: 25 },
      {
        ...measured(CELSIUS_AXIS),
        gridIndex: 1,
        scale: true,
        splitNumber: 3,
        minInterval: 1,
        splitLine: { show: false },
        axisLabel: { ...axis.axisLabel, formatter: '{value} °C' },
      },
    ],
    series: [
      ...lines.map(({ name, curve, panel, axis, stroke }) => curveSeries(name, curve, panel, axis, stroke)),
      ...gaps.map((own, panel) => gapSeries(own, panel, theme)),
      ...bandSeries(plot, gaps[0] ?? [], theme),
    ],
  });
}
