import type { Engine } from '../../engine/engine.ts';
import { type Claim, WORKING } from '../../ledger/claims.ts';
import { now } from '../../model/clock.ts';
import { parseJson } from '../../recording/file-error.ts';
import type { Note } from '../../recording/format.ts';
import { LineReader } from '../../recording/reader.ts';

const FOLLOW_MILLIS = 5;
const STAGELESS_AFTER_MILLIS = 1000;

/**
 * Has the simulated GPU work during inference spans and marked stages. For a command that has shown no stage after a
 * second, it works from then until one comes. Returns the function that stops it.
 */
export function simulateWork({ claims }: Engine, recordingPath: string): () => void {
  const reader = new LineReader(recordingPath);
  const open = new Map<string, Claim>();
  const begin = (id: string, time: number): void => {
    if (!open.has(id))
      open.set(
        id,
        claims.open(time, undefined, WORKING, () => {}),
      );
  };
  const end = (id: string, time: number): void => {
    const claim = open.get(id);
    if (claim) claims.close(claim, time);
    open.delete(id);
  };
  const stageless = setTimeout(() => begin('stageless', now()), STAGELESS_AFTER_MILLIS);
  const follow = (): void =>
    reader.read((line) => {
      const note = line.startsWith('{') ? (parseJson(line) as Note | undefined) : undefined;
      if (note?.type === 'span_end') end(note.id, note.time);
      if (note?.type !== 'mark' && note?.type !== 'span') return;
      clearTimeout(stageless);
      end('stageless', note.time);
      if (note.type === 'mark') begin('marks', note.time);
      else if (note.role !== 'other') begin(note.id, note.time);
    });
  const timer = setInterval(follow, FOLLOW_MILLIS);
  return () => {
    clearTimeout(stageless);
    clearInterval(timer);
    follow();
    reader.close();
    for (const id of open.keys()) end(id, now());
  };
}
