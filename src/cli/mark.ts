import { existsSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { now } from '../model/clock.ts';
import { appendLine } from '../recording/append-line.ts';
import { lineOf, RECORDING_FILE, RUN_DIR_VARIABLE } from '../recording/format.ts';
import { flagLoss } from '../recording/loss.ts';
import { causeOf, Failure } from './failure.ts';

export function mark(name: string, { tokens }: { tokens?: number }): void {
  if (name.trim() === '') throw new Failure('a mark needs a name');
  const folder = process.env[RUN_DIR_VARIABLE];
  if (!folder) return;
  const path = join(folder, RECORDING_FILE);
  if (!existsSync(path)) throw new Failure(`${RUN_DIR_VARIABLE} names ${folder}, which holds no run`);
  try {
    appendLine(openSync(path, 'a'), lineOf({ type: 'mark', time: now(), name, tokens }));
  } catch (error) {
    flagLoss(path);
    throw new Failure(`cannot write the mark to ${path}: ${causeOf(error)}`);
  }
}
