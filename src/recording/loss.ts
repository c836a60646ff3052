// How a process of the profiled command tells the profiler that it could not write a span or a mark. An empty file
// can still be made past a limit on the size of files, and on most full disks.
import { existsSync, rmSync, writeFileSync } from 'node:fs';

const flagOf = (recordingPath: string): string => `${recordingPath}.lost`;

export function flagLoss(recordingPath: string): void {
  try {
    writeFileSync(flagOf(recordingPath), '');
  } catch {
    // Where not even this can be written, the profiler's own writes fail too.
  }
}

/** Whether anything was lost. It removes the flag. */
export function takeLoss(recordingPath: string): boolean {
  const flagged = existsSync(flagOf(recordingPath));
  if (flagged) rmSync(flagOf(recordingPath));
  return flagged;
}
