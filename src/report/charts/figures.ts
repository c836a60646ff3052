import { readFile } from 'node:fs/promises';
import { initWasm, Resvg } from '@resvg/resvg-wasm';
import type { Run } from '../../recording/run.ts';
import type { Comparison } from '../comparison.ts';
import { runTitle } from './captions.ts';
import { comparisonChart } from './comparison-chart.ts';
import { init, setPlatformAPI } from './echarts.ts';
import { Fonts } from './fonts.ts';
import { type Curves, plotOf } from './plot.ts';
import { powerChart } from './power-chart.ts';
import { type Chart, PAPER } from './sheet.ts';
import { textWidth } from './text.ts';
import { LIGHT } from './theme.ts';

const SPELLED_OUT =
  'Characters that no installed font has are written as [U+code]; report.html shows them as they are.';

let resvgReady: Promise<void> | undefined;

function toSvg({ option, height }: Chart): string {
  // ECharts would otherwise assume Arial, which is narrower.
  setPlatformAPI({
    measureText: (text, font) => ({ width: textWidth(text, Number(/([\d.]+)px/.exec(font ?? '')?.[1] ?? 12)) }),
  });
  const chart = init(null, null, { renderer: 'svg', ssr: true, width: PAPER.width, height });
  try {
    chart.setOption(option);
    return chart.renderToSVGString();
  } finally {
    chart.dispose();
  }
}

export function powerSvg(run: Run, curves: Curves): string {
  return toSvg(powerChart(run, plotOf(run, curves), PAPER.width, LIGHT, { footnotes: [] }));
}

export function comparisonSvg(comparison: Comparison): string {
  return toSvg(comparisonChart(comparison, PAPER.width, LIGHT));
}

export async function powerPng(run: Run, curves: Curves): Promise<Uint8Array> {
  resvgReady ??= readFile(new URL('./resvg.wasm', import.meta.url)).then(initWasm);
  const [font] = await Promise.all([readFile(new URL('./DejaVuSans.ttf', import.meta.url)), resvgReady]);
  const fonts = new Fonts(font);
  const label = fonts.drawable(runTitle(run));
  const plot = plotOf(run, { ...curves, names: curves.names.map((name) => fonts.drawable(name)) });
  const footnotes = fonts.missing.size > 0 ? [SPELLED_OUT] : [];
  const svg = toSvg(powerChart({ ...run, label }, plot, PAPER.width, LIGHT, { footnotes }));
  const renderer = new Resvg(svg, {
    font: { fontBuffers: fonts.buffers, defaultFontFamily: 'DejaVu Sans' },
    fitTo: { mode: 'zoom', value: PAPER.zoom },
  });
  const image = renderer.render();
  try {
    return image.asPng();
  } finally {
    image.free();
    renderer.free();
  }
}
