import type { Run } from '../../../recording/run.ts';
import { bandFigures, bandName, gpuName } from '../../charts/captions.ts';
import type { Curve } from '../../charts/curve.ts';
import { atLeast } from '../../charts/layer.ts';
import type { Band, Plot } from '../../charts/plot.ts';
import { tracesOf } from '../../charts/power-chart.ts';
import { formatNumber } from '../../columns.ts';
import { element } from './dom.ts';

const MAX_STAGES = 6;

function readingOf(curve: Curve, seconds: number, unit: string): string {
  const piece = curve.at(seconds);
  if (!piece) return curve.length > 0 ? 'no reading' : '';
  return `${[...new Set([piece.low, piece.high].map(formatNumber))].join(' to ')} ${unit}`;
}

/** One line for each band, or if they are many, for each name. */
function stageLines(open: Band[]): HTMLElement[] {
  const line = (name: string, figures: string[]) =>
    element('p', '', element('b', '', name), ` · ${figures.join(' · ')}`);
  if (open.length <= MAX_STAGES) return open.map((band) => line(bandName(band), bandFigures(band)));
  const counts = new Map<string, number>();
  for (const band of open) counts.set(bandName(band), (counts.get(bandName(band)) ?? 0) + 1);
  const lines = [...counts].slice(0, MAX_STAGES).map(([name, count]) => line(name, [`${count} here`]));
  return counts.size > MAX_STAGES ? [...lines, element('p', 'muted', `and ${counts.size - MAX_STAGES} more`)] : lines;
}

/** The stages that are drawn at a time, and every GPU's readings then. */
export function readoutAt(seconds: number, secondsPerPixel: number, run: Run, plot: Plot): HTMLElement[] {
  const { gpus, bands } = plot;
  const open = bands.filter((band) => {
    const { from, to } = atLeast(band, secondsPerPixel);
    return from <= seconds && seconds < to;
  });
  const stages = stageLines(open);
  // A phone has no room for every column.
  const brief = gpus.length > 1 && innerWidth < 600;
  const traces = tracesOf(run, plot).filter(({ panel }) => !brief || panel !== 1);
  const byGpu = [
    ['', ...traces.map(({ name }) => name)],
    ...gpus.map((gpu) => [gpuName(gpu), ...traces.map(({ curve, unit }) => readingOf(gpu[curve], seconds, unit))]),
  ];
  if (plot.totalWatts) byGpu.push(['all', readingOf(plot.totalWatts, seconds, 'W')]);
  const lines = gpus.length > 1 ? byGpu : traces.map((_, at) => byGpu.map((cells) => cells[at + 1] ?? ''));
  const rows = lines.map((cells, at) =>
    element('tr', '', ...cells.map((cell) => element(at === 0 && gpus.length > 1 ? 'th' : 'td', '', cell))),
  );
  const time = `${seconds.toFixed(secondsPerPixel < 0.01 ? 3 : 2)} s`;
  return [element('p', 'muted', time), ...stages, element('table', '', ...rows)];
}
