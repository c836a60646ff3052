// The format of recording.jsonl. docs/cli.md describes it for other programs.

import type { Problem } from '../model/problems.ts';
import type { DeviceInfo } from '../model/reading.ts';

export const RECORDING_FORMAT = 'otel-gpu-recording';
export const RECORDING_VERSION = 1;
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

/** `request` is an HTTP request made by a span that is GPU work. */
export type SpanRole = 'inference' | 'request' | 'other';

export type Note =
  | { type: 'device'; time: number; device: DeviceInfo }
  | { type: 'phase'; time: number; phase: Phase; exitCode?: number }
  | { type: 'warning'; time: number; warning: Problem }
  | { type: 'mark'; time: number; name: string }
  | { type: 'span'; time: number; id: string; parent?: string; name: string; role: SpanRole }
  | { type: 'span_end'; time: number; id: string; name: string; role: SpanRole; tokens?: number };

export function lineOf(record: Header | Note): string {
  return `${JSON.stringify(record)}\n`;
}
