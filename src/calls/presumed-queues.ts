import type { Usage } from '../ledger/usage.ts';
import { httpStatusOf, outputTokensOf } from './conventions.ts';
import type { Review } from './requests.ts';
import type { Selector } from './selector.ts';
import { hasErrorStatus } from './span.ts';
import type { SpanNode, Work } from './span-node.ts';

/** Other processes' claims are known only to a millisecond or two, so a briefer wait proves nothing. */
const LEAST_WAIT_MILLIS = 20;

function hasAnswered({ request, attributes }: SpanNode): boolean {
  if (!request) return outputTokensOf(attributes) !== undefined;
  const { span } = request.witness;
  const status = httpStatusOf(span.attributes);
  if (status >= 200 && status < 300 && !hasErrorStatus(span)) return true;
  return request.owner !== undefined && outputTokensOf(request.owner.attributes) !== undefined;
}

/** Ollama's limit is only assumed, and a call that answers out of turn disproves it. */
export class PresumedQueues {
  readonly #selector: Selector;
  readonly #review: Review;
  /** The open calls in such queues, in order of arrival. */
  readonly #open = new Set<SpanNode>();

  constructor(selector: Selector, review: Review) {
    this.#selector = selector;
    this.#review = review;
  }

  note(node: SpanNode, inQueue: boolean): void {
    if (inQueue) this.#open.add(node);
    else if (this.#open.size > 0) this.#open.delete(node);
  }

  /** A call that answered did run. If it was given no time for that, its share is not known. */
  believable(node: SpanNode, work: Work, usage: Usage): Usage {
    if (work.overtaken && usage.quality === 'measured') usage.quality = 'shared';
    const neverRan =
      usage.waitedMillis > LEAST_WAIT_MILLIS && (usage.gpuSeconds ?? 0) * 1000 < 0.001 * usage.waitedMillis;
    if (!neverRan || work.hasMeasuredBelow || !hasAnswered(node)) return usage;
    this.#raiseLimit(node);
    return { ...usage, energy: undefined, gpuSeconds: undefined, quality: 'partial' };
  }

  /** Its server runs at least it and those before it at once. */
  #raiseLimit({ work, start, end = start }: SpanNode): void {
    const presumed = work?.route?.presumed;
    if (!presumed) return;
    const inQueue = [...this.#open].filter((node) => node.work?.route?.presumed === presumed && !node.work.settled);
    const before = inQueue.filter((node) => node.start <= start);
    for (const node of before) if (node.work) node.work.overtaken = true;
    this.#selector.raiseLimit(presumed, Math.max(before.length, work.route?.queue?.limit ?? 1) + 1);
    for (const node of inQueue) this.#review(node, end);
  }
}
