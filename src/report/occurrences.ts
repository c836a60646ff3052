import { firstIndex } from '../model/numbers.ts';
import type { Note, Phase } from '../recording/format.ts';

/** One span, or the time from one mark to the next. */
export interface Occurrence {
  name: string;
  start: number;
  end: number;
  kind: 'span' | 'mark';
  inference: boolean;
  parent?: Occurrence;
  tokens?: number;
  hasChildren?: boolean;
}

export type Phases = Partial<Record<Phase, number>>;

export function phasesOf(notes: readonly Note[]): Phases {
  return Object.fromEntries(notes.flatMap((note) => (note.type === 'phase' ? [[note.phase, note.time]] : [])));
}

/** The stages between `from` and `to`, in order of start with parents first. One that never ended runs until `to`. */
export function occurrencesOf(notes: readonly Note[], from: number, to: number): Occurrence[] {
  const marks: Occurrence[] = [];
  const spans = new Map<string, Occurrence & { parentId?: string; request: boolean }>();
  for (const note of notes) {
    const time = Math.min(to, Math.max(from, note.time));
    if (note.type === 'mark') {
      const previous = marks.at(-1);
      if (previous) previous.end = time;
      marks.push({ name: String(note.name), start: time, end: to, kind: 'mark', inference: false });
    } else if (note.type === 'span') {
      const facts = { name: String(note.name), inference: note.role === 'inference', request: note.role === 'request' };
      spans.set(note.id, { ...facts, start: time, end: to, kind: 'span', parentId: note.parent });
    } else if (note.type === 'span_end') {
      const span = spans.get(note.id);
      if (span)
        Object.assign(span, {
          name: String(note.name),
          end: time,
          tokens: note.tokens,
          inference: note.role === 'inference',
        });
    }
  }

  const kept: Occurrence[] = [...marks];
  const ended = new Set(notes.flatMap((note) => (note.type === 'span_end' ? [note.id] : [])));
  for (const span of spans.values()) {
    let parent = spans.get(span.parentId ?? '');
    // The request is the model call's own work. It also shows when a call whose span was abandoned really ended.
    if (span.request && parent && span.parentId !== undefined && !ended.has(span.parentId)) parent.end = span.end;
    while (parent?.request) parent = spans.get(parent.parentId ?? '');
    if (span.request) continue;
    span.parent =
      parent && parent.start <= span.start
        ? parent
        : marks[firstIndex(marks.length, (at) => (marks[at]?.start ?? 0) > span.start) - 1];
    if (span.parent) span.parent.hasChildren = true;
    kept.push(span);
  }
  return kept.filter(({ start }) => start < to).sort((a, b) => a.start - b.start);
}
