import type { ProcessShare } from '../ledger/process-shares.ts';
import type { Problem } from '../model/problems.ts';
import type { Device } from '../model/reading.ts';

/** How much the live page shows, and so how much `otel-gpu serve` remembers. */
export const LIVE_MILLIS = 120_000;

/** One raw reading. Ratios run from 0 to 1. */
export interface LiveSample {
  /** Milliseconds since the epoch. */
  time: number;
  watts?: number;
  smUtilization?: number;
  memoryUtilization?: number;
}

export type LiveProcess = Omit<ProcessShare, 'since' | 'startedAt' | 'joules'>;

export interface LiveGpu extends Device {
  /** False while it cannot be read. */
  up: boolean;
  /** Measured spans that hold a share of it now, in every process. */
  claims: number;
  activitySource?: 'gpm' | 'busy_time';
  celsius?: number;
  memoryUsedBytes?: number;
  memoryTotalBytes?: number;
  powerLimitWatts?: number;
  throttleReasons: string[];
  /** It is asleep, or is being let fall asleep. */
  dormant?: boolean;
  /** The busiest first. Absent while nothing says who is on it. */
  processes?: LiveProcess[];
  omittedProcesses?: number;
  /** The time of its last reading, however old. */
  readAt?: number;
  /** Those after `since`, oldest first. */
  samples: LiveSample[];
}

/** The answer to `GET /live.json?since=TIME`. */
export interface Live {
  state: 'starting' | 'running' | 'unavailable' | 'stopped';
  reason?: Problem;
  warnings: Problem[];
  simulated: boolean;
  /** The host's time now, as in a sample. */
  time: number;
  /** Samples further apart than this say nothing of the time between them. */
  gapMillis: number;
  gpus: LiveGpu[];
}
