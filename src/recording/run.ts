import type { Problem } from '../model/problems.ts';
import type { Device, EnergySource } from '../model/reading.ts';
import type { ActivitySource } from '../model/sensor-choice.ts';

export const RUN_FORMAT = 'otel-gpu-run';
export const RUN_VERSION = 1;

/** What a stage or a whole run used. A figure that the GPU cannot give is absent. Ratios run from 0 to 1. */
export interface Figures {
  /** Wall time. */
  seconds: number;
  /** Time in which any kernel ran. */
  busySeconds?: number;
  /** Its own share. The stages' shares and what lies outside them add up to the run's. */
  joules?: number;
  /** With the stages inside it. */
  subtreeJoules?: number;
  /** The part of `joules` above the idle baseline. */
  aboveIdleJoules?: number;
  /** The parts of `joules` that its calls used before and after their first tokens, where those were seen. */
  prefillJoules?: number;
  decodeJoules?: number;
  meanWatts?: number;
  peakWatts?: number;
  smUtilization?: number;
  memoryUtilization?: number;
  peakMemoryBytes?: number;
  tokens?: number;
  tokensPerSecond?: number;
  joulesPerToken?: number;
  memoryBytesPerToken?: number;
}

/** Every span or mark of one name. Its figures are sums, or means weighted by time. */
export interface Stage extends Figures {
  name: string;
  /** It is a call to a model, or was marked as GPU work. */
  inference: boolean;
  count: number;
  /** The share of the run's time in which it was open. */
  timeShare: number;
  medianSeconds: number;
  p95Seconds: number;
  medianJoules?: number;
  p95Joules?: number;
}

/** The content of run.json. */
export interface Run {
  format: typeof RUN_FORMAT;
  version: number;
  startedAt: string;
  command: string[];
  label?: string;
  parameters: Record<string, string>;
  simulated: boolean;
  /** False if the recording stops short, as when the profiler was killed. */
  complete: boolean;
  exitCode?: number;
  /** For how much of the command's time some GPU has no readings. 0.1.0 gave only the `partial` warning. */
  missingSeconds?: number;
  devices: (Device & { driverVersion?: string })[];
  energySource?: EnergySource;
  activitySource?: ActivitySource;
  baseline?: { seconds: number; watts?: number; utilization?: number };
  total: Figures;
  /** The command's time and energy that no stage had. */
  outside: { seconds: number; joules?: number };
  /** In order of first appearance. */
  stages: Stage[];
  warnings: Problem[];
}
