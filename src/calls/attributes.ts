import type { Allocation, Quality, Usage } from '../ledger/usage.ts';
import { roundTo } from '../model/numbers.ts';
import type { EnergySource, ThrottleReason } from '../model/reading.ts';
import type { ActivitySource } from '../model/sensor-choice.ts';

/**
 * What a piece of work cost the GPU, under the keys that a span gets. A figure that the GPU cannot give is absent.
 *
 * **The totals are `gpu.energy.subtree_joules` and `gpu.cost.subtree_amount`.** The other figures of energy, time and
 * cost are the work's own share, which is about 0 where it only wraps a model call, since that call took them.
 */
export type GpuUsage = {
  'gpu.sm.utilization'?: number;
  'gpu.memory.bandwidth.utilization'?: number;
  'gpu.activity.source'?: ActivitySource;
  'gpu.memory.bandwidth.bytes_per_second'?: number;
  'gpu.utilization'?: number;
  /** Its own share, less what calls inside it took: summed over any spans, nothing counts twice. */
  'gpu.energy.joules'?: number;
  'gpu.energy.above_idle_joules'?: number;
  /** Its share before its first token, and after it. */
  'gpu.energy.prefill_joules'?: number;
  'gpu.energy.decode_joules'?: number;
  'gpu.energy.allocation'?: Allocation;
  /** The total: its own share and those of the calls inside it. */
  'gpu.energy.subtree_joules'?: number;
  'gpu.energy.joules_per_token'?: number;
  /** All that its GPUs drew while it was open. */
  'gpu.energy.window_joules'?: number;
  'gpu.energy.source'?: EnergySource;
  'gpu.power.mean_watts'?: number;
  'gpu.power.peak_watts'?: number;
  'gpu.memory.peak_bytes'?: number;
  'gpu.memory.min_free_bytes'?: number;
  'gpu.temperature.peak_celsius'?: number;
  'gpu.throttle.reasons'?: ThrottleReason[];
  'gpu.concurrency': number;
  /** Its own share of GPU time, which `pricePerGpuHour` prices. */
  'gpu.time.seconds'?: number;
  /** The price of its own share: about 0 around a model call. */
  'gpu.cost.amount'?: number;
  /** The total: its own cost and that of the calls inside it. */
  'gpu.cost.subtree_amount'?: number;
  'gpu.carbon.grams'?: number;
  'gpu.measurement.quality': Quality;
  'gpu.ids': string[];
  'gpu.simulated'?: true;
};

export interface Pricing {
  pricePerKwh?: number;
  pricePerGpuHour?: number;
  gramsCo2PerKwh?: number;
  simulate: boolean;
}

/** The shares of a span and its descendants. */
export interface Subtree {
  joules?: number;
  gpuSeconds?: number;
  cost?: number;
  /** Some of that work was not measured. */
  partial?: boolean;
}

const JOULES_PER_KWH = 3.6e6;

const joules = (value: number): number => roundTo(value, 1e6);
const ratio = (value: number): number => roundTo(value, 1e4);

/** A cost that lacks one of its parts would pass for the whole, so there is none. */
export function priceOf(
  joules: number | undefined,
  gpuSeconds: number | undefined,
  { pricePerKwh, pricePerGpuHour }: Pricing,
): number | undefined {
  if (gpuSeconds === undefined) return undefined;
  if (pricePerKwh === undefined ? pricePerGpuHour === undefined : joules === undefined) return undefined;
  return ((joules ?? 0) / JOULES_PER_KWH) * (pricePerKwh ?? 0) + (gpuSeconds / 3600) * (pricePerGpuHour ?? 0);
}

export function costOf({ energy, gpuSeconds }: Usage, pricing: Pricing): number | undefined {
  return priceOf(energy?.joules, gpuSeconds, pricing);
}

export function addToSubtree(subtree: Subtree, usage: Usage | undefined, pricing: Pricing): void {
  const cost = usage && costOf(usage, pricing);
  if (usage?.energy) subtree.joules = (subtree.joules ?? 0) + usage.energy.joules;
  if (usage?.gpuSeconds !== undefined) subtree.gpuSeconds = (subtree.gpuSeconds ?? 0) + usage.gpuSeconds;
  if (cost !== undefined) subtree.cost = (subtree.cost ?? 0) + cost;
  if (!usage || usage.quality === 'partial') subtree.partial = true;
}

/** Adds to `out` what a span gets whether it is measured itself or only the ancestor of some. */
export function subtreeAttributes<Out extends Partial<GpuUsage>>(
  subtree: Subtree,
  tokens: number | undefined,
  pricing: Pricing,
  out: Out,
): Out {
  if (subtree.joules === undefined && subtree.cost === undefined) return out;
  if (subtree.joules !== undefined) {
    out['gpu.energy.subtree_joules'] = joules(subtree.joules);
    // No token is free, so a span that has some and no energy had its work counted elsewhere.
    if (tokens !== undefined && subtree.joules > 0)
      out['gpu.energy.joules_per_token'] = roundTo(subtree.joules / tokens, 1e9);
  }
  if (subtree.cost !== undefined) out['gpu.cost.subtree_amount'] = subtree.cost;
  if (subtree.partial) out['gpu.measurement.quality'] = 'partial';
  if (pricing.simulate) out['gpu.simulated'] = true;
  return out;
}

/** Writes straight into `into`, since copying twenty attributes costs as much as a bare span does. */
export function usageAttributes(usage: Usage, pricing: Pricing, into: object): GpuUsage {
  const out = into as GpuUsage;
  out['gpu.ids'] = usage.uuids;
  out['gpu.measurement.quality'] = usage.quality;
  out['gpu.concurrency'] = ratio(usage.concurrency);
  if (usage.allocation) out['gpu.energy.allocation'] = usage.allocation;
  const { energy } = usage;
  if (usage.smUtilization !== undefined) out['gpu.sm.utilization'] = ratio(usage.smUtilization);
  if (usage.memoryUtilization !== undefined) out['gpu.memory.bandwidth.utilization'] = ratio(usage.memoryUtilization);
  if (usage.activitySource) out['gpu.activity.source'] = usage.activitySource;
  if (usage.memoryBytesPerSecond !== undefined) {
    out['gpu.memory.bandwidth.bytes_per_second'] = Math.round(usage.memoryBytesPerSecond);
  }
  if (usage.utilization !== undefined) out['gpu.utilization'] = ratio(usage.utilization);
  if (energy) {
    out['gpu.energy.joules'] = joules(energy.joules);
    if (energy.aboveIdleJoules !== undefined) out['gpu.energy.above_idle_joules'] = joules(energy.aboveIdleJoules);
    if (energy.prefillJoules !== undefined) out['gpu.energy.prefill_joules'] = joules(energy.prefillJoules);
    if (energy.decodeJoules !== undefined) out['gpu.energy.decode_joules'] = joules(energy.decodeJoules);
    out['gpu.energy.window_joules'] = joules(energy.windowJoules);
    out['gpu.energy.source'] = energy.source;
    out['gpu.power.mean_watts'] = roundTo(energy.meanWatts, 100);
    if (energy.peakWatts !== undefined) out['gpu.power.peak_watts'] = roundTo(energy.peakWatts, 100);
    if (pricing.gramsCo2PerKwh !== undefined) {
      out['gpu.carbon.grams'] = (energy.joules / JOULES_PER_KWH) * pricing.gramsCo2PerKwh;
    }
  }
  if (usage.peakBytes !== undefined) out['gpu.memory.peak_bytes'] = usage.peakBytes;
  if (usage.leastFreeBytes !== undefined) out['gpu.memory.min_free_bytes'] = usage.leastFreeBytes;
  if (usage.peakCelsius !== undefined) out['gpu.temperature.peak_celsius'] = usage.peakCelsius;
  if (usage.throttleReasons.length > 0) out['gpu.throttle.reasons'] = usage.throttleReasons;
  if (usage.gpuSeconds !== undefined) out['gpu.time.seconds'] = roundTo(usage.gpuSeconds, 1e9);
  const cost = costOf(usage, pricing);
  if (cost !== undefined) out['gpu.cost.amount'] = cost;
  if (pricing.simulate) out['gpu.simulated'] = true;
  return out;
}
