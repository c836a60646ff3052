import type { Curves, Run } from '../../../recording/run.ts';
import { bandFigures, gpuName, quantity } from '../../charts/captions.ts';
import { valueAt } from '../../charts/points.ts';
import { tracesOf } from '../../charts/power-chart.ts';
import { element } from './dom.ts';

const MAX_STAGES = 6;

/** The stages that are open at a time, and every GPU's readings then. */
export function tooltipAt(seconds: number, run: Run, { gpus, bands }: Curves): HTMLElement {
  const open = bands.filter(({ from, to }) => from <= seconds && seconds < to);
  const stages = open
    .slice(-MAX_STAGES)
    .map((band) => element('p', '', element('b', '', band.name), ` · ${bandFigures(band).join(' · ')}`));
  if (open.length > MAX_STAGES) stages.push(element('p', 'muted', `and ${open.length - MAX_STAGES} more`));
  // A phone has no room for every column.
  const brief = gpus.length > 1 && innerWidth < 600;
  const traces = tracesOf(run)
    .filter(({ panel }) => !brief || panel !== 1)
    .filter(({ curve }) => gpus.some((gpu) => gpu[curve].length > 0));
  const byGpu = [
    ['', ...traces.map(({ name }) => name)],
    ...gpus.map((gpu) => [
      gpuName(gpu),
      ...traces.map(({ curve, unit }) => quantity(valueAt(gpu[curve], seconds), unit)[0] ?? ''),
    ]),
  ];
  const lines = gpus.length > 1 ? byGpu : traces.map((_, at) => byGpu.map((cells) => cells[at + 1] ?? ''));
  const rows = lines.map((cells, at) =>
    element('tr', '', ...cells.map((cell) => element(at === 0 && gpus.length > 1 ? 'th' : 'td', '', cell))),
  );
  return element(
    'div',
    'tooltip',
    element('p', 'muted', `${seconds.toFixed(2)} s`),
    ...stages,
    element('table', '', ...rows),
  );
}
