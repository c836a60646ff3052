import { fstatSync, ftruncateSync, writeSync } from 'node:fs';

/** Appends a whole line or none of it: the half that fits on a full disk would spoil whichever line came next. */
export function appendLine(descriptor: number, line: string): void {
  const bytes = Buffer.from(line);
  let written = 0;
  try {
    while (written < bytes.length) written += writeSync(descriptor, bytes, written);
  } catch (error) {
    if (written > 0) ftruncateSync(descriptor, fstatSync(descriptor).size - written);
    throw error;
  }
}
