import type { Usage } from '../ledger/usage.ts';

/** What the ledger gave for one stretch of a run. */
export interface Measured {
  /** Over all the GPUs. */
  usage?: Usage;
  /** Over the GPUs that were busy, so that idle ones do not dilute its activity. */
  activity?: Usage;
  /** With the stages inside it. */
  subtreeJoules?: number;
  memoryAtStart?: number;
}

/** What a report needs of that. */
const FINDINGS = {
  joules: ({ usage }) => usage?.energy?.joules,
  subtreeJoules: ({ subtreeJoules }) => subtreeJoules,
  aboveIdleJoules: ({ usage }) => usage?.energy?.aboveIdleJoules,
  prefillJoules: ({ usage }) => usage?.energy?.prefillJoules,
  decodeJoules: ({ usage }) => usage?.energy?.decodeJoules,
  meanWatts: ({ usage }) => usage?.energy?.meanWatts,
  peakWatts: ({ usage }) => usage?.energy?.peakWatts,
  /** Its share of time, on each GPU. */
  heldSeconds: ({ usage }) => usage && (usage.gpuSeconds ?? 0) / usage.uuids.length,
  busySeconds: ({ activity }) => activity?.utilization && (activity.utilization * (activity.coveredMillis ?? 0)) / 1000,
  smUtilization: ({ activity }) => activity?.smUtilization,
  memoryUtilization: ({ activity }) => activity?.memoryUtilization,
  peakBytes: ({ usage }) => usage?.peakBytes,
  grownBytes: ({ usage, memoryAtStart = NaN }) => Math.max(0, (usage?.peakBytes ?? NaN) - memoryAtStart),
} satisfies Record<string, (measured: Measured) => number | undefined>;

type Finding = keyof typeof FINDINGS;

/** In the order above, with NaN for what is absent. A run may have millions, and objects take four times the room. */
export type Findings = readonly number[];

const PLACES = Object.fromEntries(Object.keys(FINDINGS).map((name, at) => [name, at])) as Record<Finding, number>;
const READERS = Object.values(FINDINGS);

export function findingsOf(measured: Measured): Findings {
  const findings = READERS.map(() => NaN);
  for (const [at, read] of READERS.entries()) findings[at] = read(measured) ?? NaN;
  return findings;
}

export function found(findings: Findings | undefined, name: Finding): number | undefined {
  const value = findings?.[PLACES[name]];
  return Number.isNaN(value) ? undefined : value;
}
