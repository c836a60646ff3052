import { type GpuUsage, type Pricing, subtreeAttributes, usageAttributes } from './attributes.ts';
import { outputTokensOf } from './conventions.ts';
import type { FinishedCall } from './counting.ts';
import type { SpanNode } from './span-node.ts';

/** What a measured span gets, as `measure()` returns it. */
export function usageOfNode(
  { usage, subtree = {}, attributes }: SpanNode,
  pricing: Pricing,
  into: object = {},
): GpuUsage | undefined {
  if (!usage) return undefined;
  return subtreeAttributes(subtree, outputTokensOf(attributes), pricing, usageAttributes(usage, pricing, into));
}

/** What a call is billed for, as `onCall` gives it. */
export function usageOfCall({ node, usage, outputTokens }: FinishedCall, pricing: Pricing): GpuUsage {
  const own = usageAttributes({ ...usage, uuids: [...usage.uuids] }, pricing, {});
  return subtreeAttributes(node.subtree ?? {}, outputTokens, pricing, own);
}

/**
 * Adds to `into` the attributes of a span that is done, if it has any.
 * @param causeOfGapAt the code of what left a span that ended then without readings.
 */
export function writeFigures(
  node: SpanNode,
  pricing: Pricing,
  causeOfGapAt: (time: number) => string | undefined,
  into: object,
): void {
  const { request, subtree, shares, end = 0 } = node;
  if (usageOfNode(node, pricing, into)) return;
  if (subtree && (subtree.joules ?? subtree.cost) !== undefined) {
    // A span that only wraps model calls repeats their tokens or sums them; either way they are its subtree's.
    subtreeAttributes(subtree, outputTokensOf(node.attributes), pricing, into);
    return;
  }
  const work = node.work ?? (request && !request.owner ? request.node.work : undefined);
  const skipped = work?.local || shares ? causeOfGapAt(end) : work?.skipped;
  if (skipped) Object.assign(into, { 'gpu.skipped': skipped });
}
