import tCdf from '@stdlib/stats-base-dists-t-cdf';
import type { Estimate } from './comparison.ts';

const SIGNIFICANCE = 0.05;
/** Means that agree this closely differ only by the rounding of their sums. */
const ROUNDING = 1e-12;

export function estimate(values: readonly number[]): Estimate | undefined {
  const runs = values.length;
  if (runs === 0) return undefined;
  const mean = values.reduce((sum, value) => sum + value, 0) / runs;
  const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  return { mean, runs, spread: runs > 1 ? Math.sqrt(squares / (runs - 1)) : undefined };
}

/** The two-sided p of Welch's test. */
function chanceOf(first: Estimate, other: Estimate): number | undefined {
  if (first.spread === undefined || other.spread === undefined) return undefined;
  const gap = Math.abs(other.mean - first.mean);
  if (gap <= ROUNDING * Math.abs(first.mean)) return 1;
  const [a, b] = [first.spread ** 2 / first.runs, other.spread ** 2 / other.runs];
  if (a + b === 0) return 0;
  const freedom = (a + b) ** 2 / (a ** 2 / (first.runs - 1) + b ** 2 / (other.runs - 1));
  return 2 * tCdf(-gap / Math.sqrt(a + b), freedom);
}

/** `other`, with how it differs from `first`. */
export function against(first: Estimate, other: Estimate): Estimate {
  const difference = first.mean === 0 ? undefined : other.mean / first.mean - 1;
  const p = chanceOf(first, other);
  if (p === undefined) return { ...other, difference, verdict: 'untested' };
  const withinNoise = p >= SIGNIFICANCE;
  return { ...other, difference, verdict: withinNoise ? 'within noise' : 'beyond noise', p, withinNoise };
}
