// Apps and tests talk through files of JSON lines: that works from a blocked or dying process, leaves the app's
// output clean, and keeps nothing alive.
import { appendFileSync, readFileSync, statSync } from 'node:fs';

export function appendNote(file, key, value) {
  appendFileSync(file, `${JSON.stringify({ key, value })}\n`);
}

/** By file, what has been parsed of it. Both sides poll, and most looks find nothing new. */
const parsed = new Map();

/** The latest value under each key. */
export function readNotes(file) {
  const { size = 0, notes = {} } = parsed.get(file) ?? {};
  if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) <= size) return notes;
  const bytes = readFileSync(file);
  const whole = bytes.lastIndexOf('\n') + 1;
  const lines = bytes.toString('utf8', size, whole).split('\n').slice(0, -1);
  const added = Object.fromEntries(lines.map((line) => JSON.parse(line)).map(({ key, value }) => [key, value]));
  parsed.set(file, { size: whole, notes: { ...notes, ...added } });
  return parsed.get(file).notes;
}
