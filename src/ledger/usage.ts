import { ENERGY_SOURCES, type EnergySource, THROTTLE_REASONS, type ThrottleReason } from '../model/reading.ts';
import type { ActivitySource } from '../model/sensor-choice.ts';
import type { Window } from '../sensing/window.ts';
import type { Statement } from './account.ts';
import type { Amount } from './terms.ts';

export type Quality = 'partial' | 'estimated' | 'shared' | 'measured';
export type Allocation = 'work' | 'time';

export interface Energy {
  joules: number;
  /** The parts of `joules` before and after a first token, where one was seen. */
  prefillJoules?: number;
  decodeJoules?: number;
  aboveIdleJoules: number | undefined;
  windowJoules: number;
  meanWatts: number;
  peakWatts: number | undefined;
  source: EnergySource;
}

/** What a claim used, over all the GPUs that it keeps. */
export interface Usage {
  uuids: string[];
  energy: Energy | undefined;
  /** Its share of GPU time. */
  gpuSeconds: number | undefined;
  /** For how long readings cover it, on the GPU where that is least. */
  coveredMillis?: number;
  /** For how long it was presumed to be waiting in a queue. */
  waitedMillis: number;
  activitySource: ActivitySource | undefined;
  smUtilization: number | undefined;
  memoryUtilization: number | undefined;
  memoryBytesPerSecond: number | undefined;
  utilization: number | undefined;
  peakBytes: number | undefined;
  leastFreeBytes: number | undefined;
  peakCelsius: number | undefined;
  throttleReasons: ThrottleReason[];
  concurrency: number;
  /** If it shared its GPUs: whether weights had a part in that. */
  allocation?: Allocation;
  quality: Quality;
}

export interface ClaimFacts {
  millis: number;
  waitedMillis: number;
  /** It was closed before its span ended. */
  cutShort: boolean;
  /** It was told its GPUs. */
  keepsIdleGpus: boolean;
}

type Figure = (statement: Statement) => number | undefined;

const joulesOf = ({ joules, stake, window }: Statement): number =>
  Math.min(window.joules, joules + (stake.late?.joules ?? 0));
const millisOf = ({ millis, stake }: Statement): number => millis + (stake.late?.millis ?? 0);

/** A sum that misses a GPU would pass for the whole, so there is none unless each GPU has the figure. */
function sum(statements: readonly Statement[], figure: Figure): number | undefined {
  let total = 0;
  for (const statement of statements) {
    const value = figure(statement);
    if (value === undefined) return undefined;
    total += value;
  }
  return total;
}

function mean(statements: readonly Statement[], figure: Figure): number | undefined {
  const total = sum(statements, figure);
  return total === undefined ? undefined : total / statements.length;
}

function extreme(statements: readonly Statement[], pick: typeof Math.max, figure: Figure): number | undefined {
  let found: number | undefined;
  for (const statement of statements) {
    const value = figure(statement);
    if (value !== undefined) found = pick(found ?? value, value);
  }
  return found;
}

/** From the surest sign that a GPU did a claim's work to the least sure. */
const SIGNS_OF_WORK: readonly ((window: Window) => boolean)[] = [
  // A card that is busy only in the intervals across the claim's edges was most likely doing the work next to it.
  ({ worked, meanWatts }) => worked === 'inside' || (worked === 'unknown' && meanWatts !== undefined),
  ({ worked }) => worked === 'at_edges',
  ({ worked }) => worked === 'unknown',
];

function working(read: Statement[]): Statement[] {
  for (const sign of SIGNS_OF_WORK) {
    const found = read.filter(({ window }) => sign(window));
    if (found.length > 0) return found;
  }
  return [];
}

function energyOf(powered: readonly Statement[]): Energy {
  const weakest = extreme(powered, Math.max, ({ window }) => ENERGY_SOURCES.indexOf(window.source));
  return {
    joules: sum(powered, joulesOf) ?? 0,
    prefillJoules: sum(powered, (one) =>
      one.decodeJoules === undefined ? undefined : Math.max(0, joulesOf(one) - one.decodeJoules),
    ),
    decodeJoules: sum(powered, ({ decodeJoules }) => decodeJoules),
    aboveIdleJoules: sum(powered, (one) =>
      one.window.idleWatts === undefined
        ? undefined
        : Math.max(0, joulesOf(one) - (one.window.idleWatts * millisOf(one)) / 1000),
    ),
    windowJoules: sum(powered, ({ window }) => window.joules) ?? 0,
    meanWatts: sum(powered, ({ window }) => window.meanWatts) ?? 0,
    peakWatts: sum(powered, ({ window }) => window.peakWatts),
    source: ENERGY_SOURCES[weakest ?? 0] ?? 'average_power',
  };
}

function qualityOf(kept: readonly Statement[], complete: boolean, claim: ClaimFacts): Quality {
  const lacking = ({ window, stake, cededJoules }: Statement): boolean =>
    window.partial || cededJoules + (stake.late?.contestedJoules ?? 0) > 0.05 * window.joules;
  if (!complete || claim.cutShort || kept.some(lacking)) return 'partial';
  if (kept.some(({ window }) => window.coarse)) return 'estimated';
  const shared = ({ window, stake, yieldedMillis }: Statement): boolean =>
    window.busyBefore || yieldedMillis + (stake.late?.contendedMillis ?? 0) > 0.01 * claim.millis;
  return claim.waitedMillis > 0.01 * claim.millis || kept.some(shared) ? 'shared' : 'measured';
}

/**
 * A claim keeps its shares of the GPUs that it was told, else of those that worked, else of all. Over several, energy,
 * power and bytes add up and ratios are averaged.
 */
export function usageOf(
  all: readonly Statement[],
  claim: ClaimFacts,
): { usage?: Usage; keptOf: (one: Statement) => Amount } {
  const read = all.filter(({ window }) => window.coveredMillis > 0);
  const chosen = claim.keepsIdleGpus ? [] : working(read);
  const kept = chosen.length > 0 ? chosen : read;
  const powered = kept.filter(({ window }) => window.meanWatts !== undefined);
  const keptOf = (one: Statement): Amount => ({
    joules: powered.includes(one) ? joulesOf(one) : 0,
    millis: kept.includes(one) ? millisOf(one) : 0,
  });
  if (kept.length === 0) return { keptOf };
  if (kept.length > 1) kept.sort((a, b) => a.window.device.index - b.window.device.index);
  // Its work may have run on a GPU that was not read, or on one that has no energy to add.
  const complete = (chosen.length > 0 || read.length === all.length) && [0, kept.length].includes(powered.length);
  const gpm = kept.every(({ window }) => window.sm !== undefined);
  const smUtilization = mean(kept, ({ window }) => (gpm ? window.sm : window.busy));
  const throttled = kept.some(({ window }) => window.throttleReasons.length > 0);
  const usage: Usage = {
    uuids: kept.map(({ window }) => window.device.uuid),
    energy: powered.length > 0 ? energyOf(powered) : undefined,
    gpuSeconds: (sum(kept, millisOf) ?? 0) / 1000,
    coveredMillis: extreme(kept, Math.min, ({ window }) => window.coveredMillis),
    waitedMillis: claim.waitedMillis,
    activitySource: smUtilization === undefined ? undefined : gpm ? 'gpm' : 'busy_time',
    smUtilization,
    memoryUtilization: mean(kept, ({ window }) => (gpm ? window.dram : window.memoryBusy)),
    memoryBytesPerSecond: gpm ? sum(kept, ({ window }) => window.dramBytesPerSecond) : undefined,
    utilization: mean(kept, ({ window }) => window.busy),
    peakBytes: sum(kept, ({ window }) => window.peakBytes),
    leastFreeBytes: extreme(kept, Math.min, ({ window }) => window.leastFreeBytes),
    peakCelsius: extreme(kept, Math.max, ({ window }) => window.peakCelsius),
    throttleReasons: throttled
      ? THROTTLE_REASONS.filter((reason) => kept.some(({ window }) => window.throttleReasons.includes(reason)))
      : [],
    concurrency:
      1 + (mean(kept, (one) => (one.otherClaims + (one.stake.late?.otherClaims ?? 0)) / one.window.coveredMillis) ?? 0),
    quality: qualityOf(kept, complete, claim),
  };
  if (usage.concurrency > 1.01) usage.allocation = kept.some(({ stake }) => stake.weighed) ? 'work' : 'time';
  return { usage, keptOf };
}
