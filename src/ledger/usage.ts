import { clamp } from '../model/numbers.ts';
import { ENERGY_SOURCES, type EnergySource, THROTTLE_REASONS, type ThrottleReason } from '../model/reading.ts';
import type { ActivitySource } from '../model/sensor-choice.ts';
import type { Statement } from './account.ts';
import { QUIET } from './integrals.ts';
import { Column, growth } from './totals.ts';

export type Quality = 'partial' | 'estimated' | 'shared' | 'measured';

export interface Energy {
  joules: number;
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
  gpuSeconds: number;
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
  quality: Quality;
}

export interface ClaimFacts {
  millis: number;
  queuedMillis: number;
  /** It was closed before its span ended. */
  cutShort: boolean;
}

/** For a card with no power sensor to take the period from. */
const ASSUMED_PERIOD_MILLIS = 200;

type Figure = (statement: Statement) => number | undefined;

const grown = ({ from, to }: Statement, column: number): number => growth(from, to, column);
const energyMillis = (statement: Statement): number =>
  grown(statement, Column.sourceMillis) +
  grown(statement, Column.sourceMillis + 1) +
  grown(statement, Column.sourceMillis + 2);
const coveredMillis = (statement: Statement): number =>
  Math.max(grown(statement, Column.seenMillis), energyMillis(statement));

function ratio(column: number): Figure {
  return (statement) => {
    const known = grown(statement, column + 1);
    return known > 0 ? clamp(grown(statement, column) / known, 0, 1) : undefined;
  };
}

const busy = ratio(Column.busy);
const memoryBusy = ratio(Column.memoryBusy);
const sm = ratio(Column.sm);
const dram = ratio(Column.dram);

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

/**
 * Chooses the GPUs whose shares a claim keeps: those it was `told`, else the busy ones, else all.
 * `complete` is false if its work may have run on one that was not read.
 */
export function keep(statements: readonly Statement[], told: boolean): { kept: Statement[]; complete: boolean } {
  const read = statements.filter((statement) => coveredMillis(statement) > 0);
  const working = told ? [] : read.filter((one) => (busy(one) ?? sm(one) ?? 1) > QUIET);
  // A card that is busy only in the intervals across the claim's edges was most likely doing the work next to it.
  const throughout = working.length > 1 ? working.filter(({ peakBusy }) => (peakBusy ?? 1) > QUIET) : [];
  if (working.length > 0) return { kept: throughout.length > 0 ? throughout : working, complete: true };
  return { kept: read, complete: read.length === statements.length };
}

function hasGpm(statement: Statement): boolean {
  const known = grown(statement, Column.smKnown);
  if (known === 0 || known < 0.9 * grown(statement, Column.busyKnown)) return false;
  return grown(statement, Column.sm) > 0 || (busy(statement) ?? 0) <= QUIET;
}

/** The source that covers most of the span, on the GPU where that is the weakest. */
function sourceOf(statements: readonly Statement[]): EnergySource {
  let weakest = 0;
  for (const statement of statements) {
    let main = 0;
    for (let index = 1; index < ENERGY_SOURCES.length; index++) {
      if (grown(statement, Column.sourceMillis + index) > grown(statement, Column.sourceMillis + main)) main = index;
    }
    weakest = Math.max(weakest, main);
  }
  return ENERGY_SOURCES[weakest] ?? 'average_power';
}

const meanWatts: Figure = (statement) => {
  const millis = energyMillis(statement);
  return millis > 0 ? (grown(statement, Column.joules) * 1000) / millis : undefined;
};

function energyOf(kept: readonly Statement[]): Energy | undefined {
  const watts = sum(kept, meanWatts);
  if (watts === undefined) return undefined;
  return {
    joules: sum(kept, ({ joules }) => joules) ?? 0,
    aboveIdleJoules: sum(kept, ({ joules, millis, idleWatts }) =>
      idleWatts === undefined ? undefined : Math.max(0, joules - (idleWatts * millis) / 1000),
    ),
    windowJoules: sum(kept, (statement) => grown(statement, Column.joules)) ?? 0,
    meanWatts: watts,
    peakWatts: sum(kept, (one) =>
      one.peakWatts === undefined ? undefined : Math.max(one.peakWatts, meanWatts(one) ?? 0),
    ),
    source: sourceOf(kept),
  };
}

function qualityOf(kept: readonly Statement[], complete: boolean, claim: ClaimFacts, energy?: Energy): Quality {
  const whole = claim.millis - Math.min(2, 0.01 * claim.millis);
  const lacking = (one: Statement): boolean =>
    one.late || grown(one, Column.seenMillis) < whole || (one.account.joules > 0 && energyMillis(one) < whole);
  if (!complete || claim.cutShort || kept.some(lacking)) return 'partial';
  const brief = (one: Statement): boolean => claim.millis < 2 * (one.periodMillis || ASSUMED_PERIOD_MILLIS);
  if (energy?.source === 'average_power' || kept.some(brief)) return 'estimated';
  return claim.queuedMillis > 0.01 * claim.millis || kept.some((one) => one.shared) ? 'shared' : 'measured';
}

/** Over several GPUs, energy, power and bytes add up and ratios are averaged. `kept` must not be empty. */
export function combine(kept: readonly Statement[], complete: boolean, claim: ClaimFacts): Usage {
  const energy = energyOf(kept);
  const gpm = kept.every(hasGpm);
  const smUtilization = mean(kept, gpm ? sm : busy);
  const bytesPerSecond: Figure = (statement) => {
    const share = dram(statement);
    const peak = statement.account.device.peakBytesPerSecond;
    return share === undefined || peak === undefined ? undefined : share * peak;
  };
  return {
    uuids: kept.map(({ account }) => account.device.uuid),
    energy,
    gpuSeconds: (sum(kept, ({ millis }) => millis) ?? 0) / 1000,
    activitySource: smUtilization === undefined ? undefined : gpm ? 'gpm' : 'busy_time',
    smUtilization,
    memoryUtilization: mean(kept, gpm ? dram : memoryBusy),
    memoryBytesPerSecond: gpm ? sum(kept, bytesPerSecond) : undefined,
    utilization: mean(kept, busy),
    peakBytes: sum(kept, ({ peakBytes }) => peakBytes),
    leastFreeBytes: extreme(kept, Math.min, ({ leastFreeBytes }) => leastFreeBytes),
    peakCelsius: extreme(kept, Math.max, ({ peakCelsius }) => peakCelsius),
    throttleReasons: kept.some(({ throttleReasons }) => throttleReasons.length > 0)
      ? THROTTLE_REASONS.filter((reason) => kept.some(({ throttleReasons }) => throttleReasons.includes(reason)))
      : [],
    concurrency: 1 + (mean(kept, (one) => grown(one, Column.otherClaims) / coveredMillis(one)) ?? 0),
    quality: qualityOf(kept, complete, claim, energy),
  };
}
