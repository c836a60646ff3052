import type { Usage } from '../ledger/usage.ts';
import { addToSubtree, type Pricing, type Subtree } from './attributes.ts';
import { httpFailed, modelOf, modelOperation, outputTokensOf, readPost } from './conventions.ts';
import { hasErrorStatus } from './span.ts';
import type { SpanNode, Work } from './span-node.ts';

/** A span around other measured spans counts as a call only if this much of their energy is its own. */
const OWN_WORK_SHARE = 0.1;

/** A call to a model or a piece of marked work, with the steps inside it. */
export interface FinishedCall {
  node: SpanNode;
  model: string | undefined;
  operation: string | undefined;
  succeeded: boolean;
  /** Absent for a span that only wraps other calls, whose little energy is still in its cost. */
  joules: number | undefined;
  cost: number | undefined;
  /** Absent where they repeat those of a call inside it, or its share is not known. */
  outputTokens: number | undefined;
}

/** Gives nothing for a step inside a model call, which is added to that call instead. */
export function finishedCall(node: SpanNode, work: Work, usage: Usage, pricing: Pricing): FinishedCall | undefined {
  const { attributes } = node;
  const operation = modelOperation(attributes);
  const outerCall = operation
    ? undefined
    : work.heirs?.find((heir) => heir.work?.local && modelOperation(heir.attributes))?.work;
  if (outerCall && !outerCall.settled) {
    outerCall.steps ??= {};
    addToSubtree(outerCall.steps, usage, pricing);
    return undefined;
  }

  const own: Subtree = work.steps ?? {};
  addToSubtree(own, usage, pricing);
  const tokens = outputTokensOf(attributes);
  // A request inside a request is the same one, seen by a second instrumentation.
  const ownWork = work.kind !== 'request' && (own.joules ?? 0) > OWN_WORK_SHARE * (node.subtree?.joules ?? 0);
  // One that is outlived only started the work beneath it, unless it has tokens to show.
  const wrapsOnly = (work.outlived && tokens === undefined) || (work.hasMeasuredBelow && !ownWork);
  const unknownShare = usage.gpuSeconds === undefined;
  return {
    node,
    model: modelOf(attributes),
    operation: operation ?? (work.kind === 'request' ? readPost(attributes) : work.post)?.operation,
    succeeded: !hasErrorStatus(node.span) && !httpFailed(attributes),
    joules: wrapsOnly ? undefined : own.joules,
    cost: own.cost,
    outputTokens: wrapsOnly || unknownShare || (work.tokensBelow && !work.steps) ? undefined : tokens,
  };
}
