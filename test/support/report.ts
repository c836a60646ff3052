import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { vi } from 'vitest';
import { type ReportFlags, report } from '../../src/cli/report.ts';
import type { Run } from '../../src/recording/run.ts';
import { scratchFolder } from './recordings.ts';

/** What `otel-gpu report` prints, without the cost of a process. */
export async function runReport(
  paths: string[],
  format: ReportFlags['format'] = 'table',
  flags: Partial<ReportFlags> = {},
) {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  try {
    await report(paths, { format, ...flags });
    return write.mock.calls.map(([text]) => text).join('');
  } finally {
    write.mockRestore();
  }
}

/** A run.json of ten seconds and 100 tokens, in one stage. */
export function summaryOf(label: string | undefined, joules: number, more: Partial<Run> = {}): Run {
  const total = { seconds: 10, joules, tokens: 100, tokensPerSecond: 10, joulesPerToken: joules / 100 };
  return {
    format: 'otel-gpu-run',
    version: 1,
    startedAt: '2026-01-01T00:00:00.000Z',
    command: ['job'],
    label,
    parameters: {},
    simulated: false,
    complete: true,
    exitCode: 0,
    devices: [{ index: 0, uuid: 'GPU-0', name: 'H200' }],
    total,
    outside: { seconds: 0, joules: 0 },
    stages: [
      { name: 'generate', inference: true, count: 1, timeShare: 1, medianSeconds: 10, p95Seconds: 10, ...total },
    ],
    warnings: [],
    ...more,
  };
}

/** Writes each to a file, and gives their paths. */
export function saved(...runs: Run[]) {
  const folder = scratchFolder();
  return runs.map((run, at) => {
    writeFileSync(join(folder, `${at}.json`), JSON.stringify(run));
    return join(folder, `${at}.json`);
  });
}
