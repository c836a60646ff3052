// The format of recording.jsonl. README.md describes it for other programs.

import type { Server } from '../calls/router.ts';
import type { Attributes, SpanRecord, Wire } from '../calls/span.ts';
import type { Problem } from '../model/problems.ts';
import type { DeviceInfo } from '../model/reading.ts';

export const RECORDING_FORMAT = 'otel-gpu-recording';
export const RECORDING_VERSION = 2;
export const RECORDING_FILE = 'recording.jsonl';
/** Names the run's folder to the command and all its children. */
export const RUN_DIR_VARIABLE = 'OTEL_GPU_RUN_DIR';

export interface Header {
  format: typeof RECORDING_FORMAT;
  version: number;
  startedAt: string;
  /** On the monotonic clock, as every time in the file is. */
  time: number;
  command: string[];
  label?: string;
  parameters: Record<string, string>;
  simulated: boolean;
  pollIntervalMillis: number;
}

export type Phase = 'baseline' | 'command' | 'cooldown' | 'end';

/** What version 1 kept in place of a span's kind and attributes. `request` is an HTTP request of GPU work. */
export type SpanRole = 'inference' | 'request' | 'other';

interface SpanFacts {
  time: number;
  id: string;
  name: string;
  attributes?: Attributes;
  role?: SpanRole;
  /** It is no span, but a request as the program itself saw it. */
  wire?: Wire;
}

type SpanNote =
  | ({ type: 'span'; parent?: string; kind?: number; marked?: boolean } & SpanFacts)
  | ({ type: 'span_end'; tokens?: number } & SpanFacts);

export type Note =
  | { type: 'device'; time: number; device: DeviceInfo }
  | { type: 'phase'; time: number; phase: Phase; exitCode?: number }
  | { type: 'warning'; time: number; warning: Problem }
  | { type: 'mark'; time: number; name: string; tokens?: number }
  | { type: 'servers'; time: number; servers: Server[] }
  | SpanNote;

const NO_ATTRIBUTES: Attributes = {};

/** A span as the calls read it, from the note of its start, or from that of its end and what its start gave. */
export function recordOf(
  note: SpanNote,
  started?: { record: SpanRecord; marked: boolean },
): { record: SpanRecord; marked: boolean } {
  const {
    kind = started?.record.kind ?? 0,
    marked = started?.marked ?? false,
    tokens,
  } = note as { kind?: number; marked?: boolean; tokens?: number };
  const attributes =
    tokens === undefined
      ? (note.attributes ?? NO_ATTRIBUTES)
      : { ...note.attributes, 'gen_ai.usage.output_tokens': tokens };
  // A role has already taken the name into account.
  return {
    record: { name: note.role ? '' : String(note.name), kind, attributes, wire: note.wire },
    marked: note.role ? note.role === 'inference' : marked,
  };
}

export function lineOf(record: Header | Note): string {
  return `${JSON.stringify(record)}\n`;
}
