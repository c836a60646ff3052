import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { printTable, verdict } from '../table.ts';
import { FIGURES, H200_WORKLOADS, scoreH200 } from './h200.ts';
import { ABOVE_IDLE_PEERS, PEERS } from './peers.ts';
import { readRecording, scoreRecording } from './recorded.ts';
import { reportReplayed } from './replayed.ts';
import { OURS, OURS_ABOVE_IDLE, score } from './simulated.ts';
import { WORKLOADS } from './workloads.ts';

export function reportSimulated(seeds: number): void {
  const methods = [OURS, ...Object.keys(PEERS), OURS_ABOVE_IDLE, ...Object.keys(ABOVE_IDLE_PEERS)];
  const rows = WORKLOADS.map((workload) => {
    const errors = score(workload, seeds);
    const { name, target } = workload;
    const goal = target ? `${Math.round(target * 100)} %: ${verdict(errors.mean(OURS), target)}` : '';
    return [name, goal, ...methods.map((method) => errors.format(method))];
  });
  const title = `Energy, mean absolute error. Simulated, in virtual time, ${seeds} seeds. A peer's column is "the method of".`;
  printTable(title, ['work', 'target', ...methods], rows);
  reportH200(seeds);
}

export function reportH200(seeds: number): void {
  const rows = H200_WORKLOADS.flatMap((workload) =>
    (workload.targets.activity ? (['late', 'stepped'] as const) : [undefined]).map((gpm) => {
      const errors = scoreH200(workload, seeds, { gpm });
      const cells = FIGURES.map((figure) => {
        const target = figure === 'energy' ? workload.targets.energy : workload.targets.activity;
        return `${errors.format(figure)}${target ? ` (${Math.round(target * 100)} %: ${verdict(errors.mean(figure), target)})` : ''}`;
      });
      return [workload.name, gpm ?? 'either', ...cells];
    }),
  );
  printTable(
    `Mean absolute error on a simulated H200, in virtual time, ${seeds} seeds.`,
    ['work', 'GPM', ...FIGURES],
    rows,
  );
}

export function reportRecorded(folder: string, seeds: number): void {
  const files = readdirSync(folder).filter((file) => /\.csv$/i.test(file));
  const replayed = reportReplayed(folder);
  if (files.length + replayed === 0) throw new Error(`${folder} holds no .csv or .jsonl recording`);
  if (files.length === 0) return;
  const rows = files.sort().map((file) => {
    const recording = readRecording(join(folder, file));
    const errors = scoreRecording(recording, seeds);
    const judged = (method: string, target: number, unit?: string) =>
      `${errors.format(method, unit)}${recording.step ? `: ${verdict(errors.mean(method), target)}` : ''}`;
    return [
      file,
      judged('energy', 0.07),
      errors.format('average only'),
      errors.format('trapezoid'),
      judged('utilisation', 0.08, 'points'),
      errors.format('mean of polls', 'points'),
    ];
  });
  printTable(
    `Mean absolute error against an external meter. Recorded on real cards, replayed with ${seeds} seeds.`,
    ['recording', 'energy (7 %)', 'from PowerUsage alone', 'trapezoid', 'utilisation (8 points)', 'mean of polls'],
    rows,
  );
}
