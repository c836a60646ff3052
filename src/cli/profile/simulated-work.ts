import { Calls } from '../../calls/calls.ts';
import type { Rules } from '../../calls/rules.ts';
import type { SpanRecord } from '../../calls/span.ts';
import type { SpanNode } from '../../calls/span-node.ts';
import type { Engine } from '../../engine/engine.ts';
import { now } from '../../model/clock.ts';
import { parseJson } from '../../recording/file-error.ts';
import { type Note, recordOf } from '../../recording/format.ts';
import { LineReader } from '../../recording/lines.ts';

const FOLLOW_MILLIS = 5;
const STAGELESS_AFTER_MILLIS = 1000;

/**
 * Has the simulated GPU work during inference spans and marked stages. For a command that has shown no stage after a
 * second, it works from then until one comes. Returns the function that stops it.
 */
export function simulateWork(engine: Engine, rules: Rules, recordingPath: string): () => void {
  const reader = new LineReader(recordingPath);
  const calls = new Calls(engine, { ...rules, spans: 'inference' }, { warn() {} });
  const open = new Map<string | undefined, SpanNode>();
  const work = (id: string, time: number): void => {
    const record: SpanRecord = { name: id, kind: 0, attributes: {} };
    if (!open.has(id)) open.set(id, calls.start(record, undefined, time, true, true));
  };
  const end = (id: string | undefined, time: number): void => {
    const node = open.get(id);
    if (node) calls.end(node, time);
    open.delete(id);
  };
  const stageless = setTimeout(() => work('stageless', now()), STAGELESS_AFTER_MILLIS);
  const follow = (): void =>
    reader.read((line) => {
      const note = line.startsWith('{') ? (parseJson(line) as Note | undefined) : undefined;
      if (note?.type === 'span_end') end(note.id, note.time);
      if (note?.type !== 'mark' && note?.type !== 'span') return;
      clearTimeout(stageless);
      end('stageless', note.time);
      if (note.type === 'mark') return work('marks', note.time);
      const { record, marked } = recordOf(note);
      open.set(note.id, calls.start(record, open.get(note.parent), note.time, marked, true));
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
