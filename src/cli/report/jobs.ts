// What the command and its thread say to each other.
import type { ReportFlags } from '../report.ts';

export type Job =
  | { kind: 'report'; paths: string[]; flags: ReportFlags }
  /** The end of `profile`. `shown` is the folder as the user should read it. */
  | { kind: 'derive'; folder: string; shown: string };

export type Message =
  { kind: 'progress'; share: number } | { kind: 'draft'; path: string } | { kind: 'failure'; message: string };
