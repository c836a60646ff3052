import type { Energy, Quality, Usage } from '../ledger/usage.ts';

/** What one claim used, as a part of a span's own figures. */
export interface Share {
  usage: Usage | undefined;
  start: number;
  end: number;
  /** It is a call by itself in the metrics, and the span only shows it. */
  counted?: boolean;
}

const WORST_FIRST: readonly Quality[] = ['partial', 'estimated', 'shared', 'measured'];
/** The moments around a request are too short to measure well, and do not spoil its quality. */
const TELLING_PART = 0.05;

function total<T>(parts: readonly T[], figure: (part: T) => number | undefined): number | undefined {
  const known = parts.map(figure).filter((value) => value !== undefined);
  return known.length > 0 ? known.reduce((sum, value) => sum + value) : undefined;
}

function energyOf(main: Energy, all: readonly Energy[], seconds: number): Energy {
  const joules = total(all, (energy) => energy.joules) ?? 0;
  // Their windows may overlap.
  const window = Math.min(total(all, (energy) => energy.windowJoules) ?? 0, main.meanWatts * seconds);
  return {
    ...main,
    joules,
    prefillJoules: total(all, (energy) => energy.prefillJoules),
    decodeJoules: total(all, (energy) => energy.decodeJoules),
    aboveIdleJoules: total(all, (energy) => energy.aboveIdleJoules),
    windowJoules: Math.max(joules, main.windowJoules, window),
    peakWatts: main.peakWatts && all.reduce((peak, { peakWatts = 0 }) => Math.max(peak, peakWatts), 0),
  };
}

/** Shares add up. The GPU's state is that during the longest, and how it was shared is as for the largest. */
export function mergeShares(shares: readonly Share[]): Usage | undefined {
  if (shares.length === 1) return shares[0]?.usage;
  const usages = shares.flatMap(({ usage }) => usage ?? []);
  const read = shares.filter(({ usage }) => usage);
  const longest = read.toSorted((a, b) => b.end - b.start - (a.end - a.start))[0]?.usage;
  if (!longest) return undefined;
  const gpuSeconds = total(usages, (usage) => usage.gpuSeconds);
  const telling = usages.filter((usage) => (usage.gpuSeconds ?? Infinity) >= TELLING_PART * (gpuSeconds ?? 0));
  const [largest = longest] = usages.toSorted((a, b) => (b.gpuSeconds ?? 0) - (a.gpuSeconds ?? 0));
  const judged = [largest, ...telling];
  const energies = usages.flatMap(({ energy }) => energy ?? []);
  const main = longest.energy ?? energies[0];
  const from = read.reduce((first, { start }) => Math.min(first, start), Infinity);
  const to = read.reduce((last, { end }) => Math.max(last, end), from);
  const worst = WORST_FIRST.find((quality) => judged.some((usage) => usage.quality === quality));
  return {
    ...longest,
    uuids: [...new Set([longest, ...judged].flatMap(({ uuids }) => uuids))],
    energy: main && energyOf(main, energies, (to - from) / 1000),
    gpuSeconds,
    concurrency: largest.concurrency,
    allocation: largest.allocation,
    quality: read.length < shares.length ? 'partial' : (worst ?? largest.quality),
  };
}
