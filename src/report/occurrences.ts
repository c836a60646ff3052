import { isPost, modelOperation } from '../calls/conventions.ts';
import { SHORTEST_MILLIS } from '../calls/nesting.ts';
import type { SpanRecord } from '../calls/span.ts';
import { type Note, type Phase, recordOf } from '../recording/format.ts';
import type { Findings } from './findings.ts';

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
  /** The rest is found by the replay. */
  findings?: Findings;
  /** Its tokens repeat those of a call inside it. */
  repeatsTokens?: boolean;
  inference?: boolean;
  hasChildren?: boolean;
}

export type Phases = Partial<Record<Phase, number>>;

export function phasesOf(notes: readonly Note[]): Phases {
  return Object.fromEntries(notes.flatMap((note) => (note.type === 'phase' ? [[note.phase, note.time]] : [])));
}

/** A mark's name says nothing of whether it is GPU work. */
export const NO_RECORD: SpanRecord = { name: '', kind: 0, attributes: {} };

interface Span extends Occurrence {
  parentId: string | undefined;
  /** Version 1 told a call's own request by its role. */
  skipped: boolean;
  placed: boolean;
}

/** It has every field from the start, which keeps it small. */
function spanOf(kind: Span['kind'], name: string, start: number, end: number): Span {
  return {
    name,
    start,
    end,
    kind,
    record: NO_RECORD,
    marked: false,
    ended: kind === 'mark',
    parent: undefined,
    tokens: undefined,
    findings: undefined,
    repeatsTokens: false,
    inference: false,
    hasChildren: false,
    parentId: undefined,
    skipped: false,
    placed: false,
  };
}

/** The stages between `from` and `to`, in order of start with parents first. One that never ended runs until `to`. */
export function occurrencesOf(notes: Iterable<Note>, from: number, to: number): Occurrence[] {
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
      mark = spanOf('mark', String(note.name), time, to);
      mark.tokens = note.tokens;
      all.push(mark);
    } else if (note.type === 'span') {
      const span = spanOf('span', String(note.name), time, to);
      Object.assign(span, recordOf(note), { parentId: note.parent, skipped: note.role === 'request' });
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

  mark = undefined;
  for (const span of all) {
    span.end = Math.max(span.end, span.start + SHORTEST_MILLIS);
    if (span.kind === 'mark') mark = span;
    else {
      const given = spans.get(span.parentId);
      let parent: Occurrence | undefined = given?.placed ? given : undefined;
      while (parent && (parent.end <= span.start || (parent as Span).skipped)) parent = parent.parent;
      span.parent = parent ?? mark;
    }
    span.placed = true;
    span.parentId = undefined;
  }
  return all.filter(({ start, skipped }) => start < to && !skipped);
}
