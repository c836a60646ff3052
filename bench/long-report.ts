// What `otel-gpu report` takes to rebuild the files of long runs.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RECORDING_FILE } from '../src/recording/format.ts';
import { plotOf } from '../src/report/charts/plot.ts';
import { fewCalls, type LongRun, manySpans, PEAK_WATTS, writeLongRecording } from './long-recordings.ts';
import { printTable, verdict } from './table.ts';

const COMMAND = fileURLToPath(new URL('../dist/cli/otel-gpu.mjs', import.meta.url));
const REPORT_USAGE = `data:text/javascript,process.on('exit',()=>console.error(JSON.stringify(process.resourceUsage())))`;
/** Node aborts if the work does not fit in this. */
const HEAP = '--max-old-space-size=500';

const TEN_HOURS = { gpus: 8, minutes: 600, notes: fewCalls, seconds: 20, megabytes: 500 };
const RUNS: Record<string, LongRun & { seconds?: number; megabytes: number }> = {
  '1 hour, 1 GPU, 100 spans a second': { gpus: 1, minutes: 60, sensors: 'gpm', notes: manySpans, megabytes: 400 },
  '10 hours, 8 GPUs': { ...TEN_HOURS, sensors: 'plain' },
  '10 hours, 8 GPUs with GPM': { ...TEN_HOURS, sensors: 'gpm' },
  '10 hours, 8 GPUs with GPM and rings': { ...TEN_HOURS, sensors: 'rings' },
};

function highestWatts(page: string): number {
  const { run, curves } = JSON.parse(/<script id="data"[^>]*>([^<]*)/.exec(readFileSync(page, 'utf8'))[1]);
  return Math.max(...plotOf(run, curves).gpus.map(({ watts }) => watts.bounds.high));
}

function measure([name, run]: [string, (typeof RUNS)[string]]): string[] {
  const folder = mkdtempSync(join(tmpdir(), 'otel-gpu-long-'));
  try {
    const readings = writeLongRecording(folder, run);
    const startedAt = performance.now();
    const args = [HEAP, '--import', REPORT_USAGE, COMMAND, 'report', folder];
    const { status, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
    const seconds = (performance.now() - startedAt) / 1000;
    if (status !== 0) throw new Error(`otel-gpu report failed: ${stderr}`);
    const usage: NodeJS.ResourceUsage = JSON.parse(stderr.trim().split('\n').at(-1));
    const megabytes = (usage.maxRSS * 1024) / 1e6;
    return [
      name,
      `${readings.toLocaleString('en-US')}, ${Math.round(statSync(join(folder, RECORDING_FILE)).size / 1e6)} MB`,
      `${((usage.userCPUTime + usage.systemCPUTime) / 1e6).toFixed(1)} s`,
      `${seconds.toFixed(1)} s${run.seconds ? ` (${run.seconds}: ${verdict(seconds, run.seconds)})` : ''}`,
      `${Math.round(megabytes)} MB (${run.megabytes}: ${verdict(megabytes, run.megabytes)})`,
      highestWatts(join(folder, 'report.html')) === PEAK_WATTS ? 'kept' : 'LOST',
    ];
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export function reportLongRun(): void {
  printTable(
    '`otel-gpu report` rebuilding all four files of simulated runs.',
    ['run', 'readings', 'CPU time', 'wall time', 'peak memory', 'one-reading peak'],
    Object.entries(RUNS).map(measure),
  );
}
