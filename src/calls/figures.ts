import { type GpuUsage, type Pricing, subtreeAttributes, usageAttributes } from './attributes.ts';
import { outputTokensOf } from './conventions.ts';
import type { SpanNode } from './span-node.ts';

/** What a measured span gets, as `measure()` returns it. */
export function usageOfNode({ work, subtree = {}, attributes }: SpanNode, pricing: Pricing): GpuUsage | undefined {
  if (!work?.usage) return undefined;
  return subtreeAttributes(subtree, outputTokensOf(attributes), pricing, usageAttributes(work.usage, pricing));
}

/**
 * The attributes to put on a span that is done, if there are any.
 * @param causeOfGapAt the code of what left a span that ended then without readings.
 */
export function figuresOf(
  node: SpanNode,
  pricing: Pricing,
  causeOfGapAt: (time: number) => string | undefined,
): Partial<GpuUsage> | { 'gpu.skipped': string } | undefined {
  const { work, subtree, end = 0 } = node;
  if (work?.usage) return usageOfNode(node, pricing);
  // A span that only wraps model calls repeats their tokens or sums them; either way they are its subtree's.
  if (subtree && (subtree.joules ?? subtree.cost) !== undefined) {
    return subtreeAttributes(subtree, outputTokensOf(node.attributes), pricing, {});
  }
  const skipped = work?.local ? causeOfGapAt(end) : work?.skipped;
  return skipped ? { 'gpu.skipped': skipped } : undefined;
}
