import type { Run } from '../../../recording/run.ts';
import { bandFigures, bandName, gpuName } from '../../charts/captions.ts';
import type { Curve } from '../../charts/curve.ts';
import { atLeast } from '../../charts/layer.ts';
import type { Plot } from '../../charts/plot.ts';
import { tracesOf } from '../../charts/power-chart.ts';
import { formatNumber } from '../../columns.ts';
import { element } from './dom.ts';

const MAX_STAGES = 6;

function readingOf(curve: Curve, seconds: number, unit: string): string {
  const piece = curve.at(seconds);
  if (!piece) return curve.length > 0 ? 'no reading' : '';
  return `${[...new Set([piece.low, piece.high].map(formatNumber))].join(' to ')} ${unit}`;
}

/** The stages that are drawn at a time, and every GPU's readings then. */
export function readoutAt(seconds: number, secondsPerPixel: number, run: Run, plot: Plot): HTMLElement[] {
  const { gpus, bands } = plot;
  const open = bands.filter((band) => {
    const { from, to } = atLeast(band, secondsPerPixel);
    return from <= seconds && seconds < to;
  });
  // The short ones are the hardest to find out about in any other way.
  const shortest = new Set(open.toSorted((a, b) => a.to - a.from - (b.to - b.from)).slice(0, MAX_STAGES));
  const stages = open
    .filter((band) => shortest.has(band))
    .map((band) => element('p', '', element('b', '', bandName(band)), ` · ${bandFigures(band).join(' · ')}`));
  if (open.length > MAX_STAGES) stages.push(element('p', 'muted', `and ${open.length - MAX_STAGES} more`));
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
