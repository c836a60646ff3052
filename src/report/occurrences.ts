import { isPost, modelOperation } from '../calls/conventions.ts';
import { SHORTEST_MILLIS } from '../calls/nesting.ts';
import type { SpanRecord } from '../calls/span.ts';
import { type Note, type Phase, recordOf } from '../recording/format.ts';

/** One span, or the time from one mark to the next. */
export interface Occurrence {
  name: string;
  start: number;
  end: number;
  kind: 'span' | 'mark';
  record: SpanRecord;
  marked: boolean;
  /** The recording shows its end. */
  ended: boolean;
  /** The nearest stage that was open at its start. */
  parent?: Occurrence;
  tokens?: number;
  /** These two are found by the replay. */
  inference?: boolean;
  hasChildren?: boolean;
}

export type Phases = Partial<Record<Phase, number>>;

export function phasesOf(notes: readonly Note[]): Phases {
  return Object.fromEntries(notes.flatMap((note) => (note.type === 'phase' ? [[note.phase, note.time]] : [])));
}

type Span = Occurrence & {
  parentId?: string /** Version 1 told a call's own request by its role. */;
  skipped: boolean;
};

/** The stages between `from` and `to`, in order of start with parents first. One that never ended runs until `to`. */
export function occurrencesOf(notes: readonly Note[], from: number, to: number): Occurrence[] {
  const all: Span[] = [];
  const spans = new Map<string | undefined, Span>();
  let mark: Span | undefined;
  for (const note of notes) {
    const time = Math.min(to, Math.max(from, note.time));
    if (note.type === 'mark' && mark?.name === note.name && mark.tokens === undefined && note.tokens !== undefined) {
      // A script may learn the count only once the work is done.
      mark.tokens = note.tokens;
    } else if (note.type === 'mark') {
      if (mark) mark.end = time;
      const name = String(note.name);
      // A mark's name says nothing of whether it is GPU work.
      const record = { name: '', kind: 0, attributes: {} };
      mark = { name, start: time, end: to, kind: 'mark', record, marked: false, ended: true, skipped: false };
      mark.tokens = note.tokens;
      all.push(mark);
    } else if (note.type === 'span') {
      const { record, marked } = recordOf(note);
      const facts = { record, marked, ended: false, parentId: note.parent, skipped: note.role === 'request' };
      const span: Span = { name: String(note.name), start: time, end: to, kind: 'span', ...facts };
      spans.set(note.id, span);
      all.push(span);
    } else if (note.type === 'span_end') {
      const span = spans.get(note.id);
      if (!span) continue;
      Object.assign(span, recordOf(note, span), {
        name: String(note.name),
        end: time,
        ended: true,
        tokens: note.tokens,
      });
      // A request shows when a call whose span was abandoned really ended.
      const caller = spans.get(span.parentId);
      const isCall = caller && !caller.ended && (caller.marked || modelOperation(caller.record.attributes));
      if (isCall && (span.skipped || isPost(span.record.kind, span.record.attributes))) caller.end = time;
    }
  }

  const placed = new Set<Occurrence>();
  mark = undefined;
  for (const span of all) {
    span.end = Math.max(span.end, span.start + SHORTEST_MILLIS);
    if (span.kind === 'mark') mark = span;
    else {
      const given = spans.get(span.parentId);
      let parent: Occurrence | undefined = given && placed.has(given) ? given : undefined;
      while (parent && (parent.end <= span.start || (parent as Span).skipped)) parent = parent.parent;
      span.parent = parent ?? mark;
    }
    placed.add(span);
  }
  return all.filter(({ start, skipped }) => start < to && !skipped);
}
