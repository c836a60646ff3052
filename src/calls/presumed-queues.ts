import type { Usage } from '../ledger/usage.ts';
import { httpStatusOf, outputTokensOf } from './conventions.ts';
import type { Deadlines } from './deadlines.ts';
import type { Review } from './requests.ts';
import type { Selector } from './selector.ts';
import { hasErrorStatus } from './span.ts';
import { SLACK_MILLIS, type SpanNode, type Work } from './span-node.ts';

/** Other processes' claims are known only to a millisecond or two, so a briefer wait proves nothing. */
const LEAST_WAIT_MILLIS = 20;
/** No model at Ollama writes a token in less. */
const TOKEN_MILLIS = 0.2;

/** When its answer began to stream, unless that has stopped. */
function streamsSince({ request, end }: SpanNode): number | undefined {
  const { wire, attributes = {} } = request?.witness.span ?? {};
  const streaming = end === undefined && !wire?.sized && !wire?.silent && httpStatusOf(attributes) < 300;
  return streaming ? wire?.firstByteAt : undefined;
}

function hasAnswered({ request, attributes }: SpanNode): boolean {
  if (!request) return outputTokensOf(attributes) !== undefined;
  const { span } = request.witness;
  const status = httpStatusOf(span.attributes);
  if (status >= 200 && status < 300 && !hasErrorStatus(span)) return true;
  return request.owner !== undefined && outputTokensOf(request.owner.attributes) !== undefined;
}

/** Ollama's limit is only assumed, and calls that answer out of turn, or side by side, disprove it. */
export class PresumedQueues {
  readonly #selector: Selector;
  readonly #deadlines: Deadlines;
  readonly #review: Review;
  /** The open calls in such queues, in order of arrival. */
  readonly #open = new Set<SpanNode>();
  readonly #heard = new Set<SpanNode>();

  constructor(selector: Selector, deadlines: Deadlines, review: Review) {
    this.#selector = selector;
    this.#deadlines = deadlines;
    this.#review = review;
  }

  note(node: SpanNode, inQueue: boolean): void {
    if (!inQueue) {
      if (this.#open.size > 0 && this.#open.delete(node)) this.#heard.delete(node);
      return;
    }
    this.#open.add(node);
    const since = this.#heard.has(node) ? undefined : streamsSince(node);
    if (since === undefined) return;
    // The end of the answer before it may be seen a little after the start of this one.
    if (this.#heard.add(node).size > 1)
      this.#deadlines.add(since + SLACK_MILLIS, () => this.#countStreams(node, since));
  }

  /** A call that answered did run. If it was given no time for that, its share is not known. */
  believable(node: SpanNode, work: Work, usage: Usage): Usage {
    if (work.overtaken && usage.quality === 'measured') usage.quality = 'shared';
    if (usage.waitedMillis <= LEAST_WAIT_MILLIS || work.hasMeasuredBelow || !hasAnswered(node)) return usage;
    const tokens = outputTokensOf((node.request?.owner ?? node).attributes) ?? 0;
    const needed = Math.max(0.001 * usage.waitedMillis, Math.min(TOKEN_MILLIS * tokens, LEAST_WAIT_MILLIS));
    if ((usage.gpuSeconds ?? 0) * 1000 >= needed) return usage;
    // Its server runs at least it and those before it at once.
    const before = this.#beside(node).filter(({ start }) => start <= node.start);
    for (const other of before) if (other.work) other.work.overtaken = true;
    this.#raiseLimit(node, Math.max(before.length, work.route?.queue?.limit ?? 1) + 1, node.end ?? node.start);
    return { ...usage, energy: undefined, gpuSeconds: undefined, quality: 'partial' };
  }

  #countStreams(node: SpanNode, time: number): void {
    const { presumed, queue } = node.work?.route ?? {};
    if (streamsSince(node) === undefined) return;
    const streams = [...this.#heard].filter(
      (other) => other.work?.route?.presumed === presumed && (streamsSince(other) ?? Infinity) <= time,
    );
    if (streams.length > (queue?.limit ?? 1)) this.#raiseLimit(node, streams.length, time);
  }

  #raiseLimit(node: SpanNode, limit: number, time: number): void {
    const presumed = node.work?.route?.presumed;
    if (!presumed) return;
    this.#selector.raiseLimit(presumed, limit);
    for (const other of this.#beside(node)) this.#review(other, time);
  }

  #beside({ work }: SpanNode): SpanNode[] {
    const presumed = work?.route?.presumed;
    return [...this.#open].filter((node) => presumed && node.work?.route?.presumed === presumed && !node.work.settled);
  }
}
