import type { Usage } from '../ledger/usage.ts';
import { addToSubtree, type Pricing, type Subtree } from './attributes.ts';
import { httpStatusOf, inputTokensOf, modelOf, modelOperation, outputTokensOf } from './conventions.ts';
import { hasErrorStatus } from './span.ts';
import type { SpanNode, Work } from './span-node.ts';

/** A span around other measured spans counts as a call only if this much of their energy is its own. */
const OWN_WORK_SHARE = 0.1;
/** With less of their energy and time than this, it needs no record for the records to add up. */
const NEGLIGIBLE_SHARE = 0.01;

/** A call to a model or a piece of marked work, with the steps inside it. */
export interface FinishedCall {
  node: SpanNode;
  model: string | undefined;
  operation: string | undefined;
  succeeded: boolean;
  /** Absent for a span that only wraps other calls, whose little energy is still in its cost. */
  joules: number | undefined;
  gpuSeconds: number | undefined;
  cost: number | undefined;
  /** Its own, with the energy and time of its steps. */
  usage: Usage;
  /** It only wraps other calls, and used next to nothing itself. */
  negligible: boolean;
  /** Both are absent where they repeat those of a call inside it, or its share is not known. */
  inputTokens: number | undefined;
  outputTokens: number | undefined;
}

/** Gives nothing for a step inside a model call, which is added to that call instead. */
export function finishedCall(node: SpanNode, work: Work, usage: Usage, pricing: Pricing): FinishedCall | undefined {
  const { attributes } = node;
  const operation = modelOperation(attributes);
  const { request, reach } = node;
  const outerCall = operation ? undefined : work.outer;
  if (outerCall && !outerCall.counted && !outerCall.delegated) {
    outerCall.steps ??= {};
    addToSubtree(outerCall.steps, usage, pricing);
    return undefined;
  }

  const own: Subtree = work.steps ?? {};
  addToSubtree(own, usage, pricing);
  const described = request?.misplaced && request.owner ? request.owner.attributes : attributes;
  const tokens = outputTokensOf(described);
  // What lies inside a request is the same work, as its server saw it.
  const ownWork = work.kind !== 'request' && (own.joules ?? 0) > OWN_WORK_SHARE * (node.subtree?.joules ?? 0);
  // One that is outlived only started the work beneath it, unless it has tokens to show.
  const wrapsOnly = (work.outlived && tokens === undefined) || (work.hasMeasuredBelow && !ownWork);
  const ownsTokens = !wrapsOnly && usage.gpuSeconds !== undefined && !(work.tokensBelow && !work.steps);
  const isLittle = (key: 'joules' | 'gpuSeconds'): boolean =>
    (own[key] ?? 0) <= NEGLIGIBLE_SHARE * (node.subtree?.[key] ?? 0);
  const outcome = request ? request.witness.span : node.span;
  const energy = usage.energy && { ...usage.energy, joules: own.joules ?? 0 };
  return {
    node,
    model: modelOf((request?.owner ?? node).attributes),
    operation: operation ?? (request ? request.post : reach?.local ? reach.post : undefined)?.operation,
    succeeded: !hasErrorStatus(outcome) && httpStatusOf(outcome.attributes) < 400,
    joules: wrapsOnly ? undefined : own.joules,
    gpuSeconds: own.gpuSeconds,
    cost: own.cost,
    usage: work.steps ? { ...usage, energy, gpuSeconds: own.gpuSeconds } : usage,
    negligible: wrapsOnly && isLittle('joules') && isLittle('gpuSeconds'),
    inputTokens: ownsTokens ? inputTokensOf(described) : undefined,
    outputTokens: ownsTokens ? tokens : undefined,
  };
}
