import type { Usage } from '../ledger/usage.ts';
import { messageOf, type Problem, problem } from '../model/problems.ts';
import { addToSubtree, type Pricing } from './attributes.ts';
import { outputTokensOf } from './conventions.ts';
import { type FinishedCall, finishedCall } from './counting.ts';
import type { Activity, NestedClaim, Nesting } from './nesting.ts';
import type { SpanNode, Work } from './span-node.ts';

/** Other processes' claims are known only to a millisecond or two, so a briefer wait proves nothing. */
const LEAST_WAIT_MILLIS = 20;

export interface RollUpListener {
  warn(warning: Problem): void;
  onCall?(call: FinishedCall): void;
  onFigures?(node: SpanNode): void;
  /** The call gave tokens although it was presumed to be waiting throughout. */
  onOvertaking(node: SpanNode): void;
}

/** Opens and closes spans' claims, and adds their shares to their ancestors' totals. */
export class RollUp {
  readonly #nesting: Nesting;
  readonly #pricing: Pricing;
  readonly #listener: RollUpListener;

  constructor(nesting: Nesting, pricing: Pricing, listener: RollUpListener) {
    this.#nesting = nesting;
    this.#pricing = pricing;
    this.#listener = listener;
  }

  open(node: SpanNode, work: Work, activity: Activity): void {
    let parent: NestedClaim | undefined;
    for (let above = node.parent; above; above = above.parent) {
      if (above.end !== undefined) continue;
      parent ??= above.work?.claim;
      above.below ??= new Set();
      above.below.add(node);
    }
    const receive = (usage: Usage | undefined): void => this.#settle(node, work, usage);
    work.claim = this.#nesting.open(node.start, parent, activity, receive, node.ends);
  }

  end(node: SpanNode, time: number): void {
    const { work, below } = node;
    node.awaited++;
    if (work?.claim && !work.settled) {
      work.heirs = this.#detach(node, work);
      if (work.measured) node.awaited++;
      this.#nesting.close(work.claim, time, work.measured ? 'close' : 'forfeit');
    }
    node.below = undefined;
    for (const descendant of below ?? []) {
      if (!descendant.work?.claim || !descendant.work.measured) continue;
      if (work) work.outlived = true;
      node.awaited++;
      this.#nesting.look(descendant.work.claim, time, (usage) => this.#receive(node, usage));
    }
    this.#release(node);
  }

  /** Takes a claim out of its open ancestors' care, and returns those that will await its share. */
  #detach(node: SpanNode, work: Work): SpanNode[] {
    const heirs: SpanNode[] = [];
    for (let above = node.parent; above; above = above.parent) {
      if (!above.below?.delete(node) || !work.measured) continue;
      above.awaited++;
      heirs.push(above);
      if (!above.work) continue;
      above.work.hasMeasuredBelow = true;
      above.work.tokensBelow ||= outputTokensOf(node.attributes) !== undefined;
    }
    return heirs;
  }

  #settle(node: SpanNode, work: Work, given: Usage | undefined): void {
    const ended = work.heirs !== undefined;
    work.heirs ??= this.#detach(node, work);
    work.settled = true;
    if (!work.measured) return;
    const usage = given && this.#believable(node, work, given);
    work.usage = usage;
    node.subtree ??= {};
    addToSubtree(node.subtree, usage, this.#pricing);
    // A span that was cut short with no request to show for it has most likely leaked, and is billed to nobody.
    if (usage && (ended || work.openPosts !== undefined)) this.#count(node, work, usage);
    for (const heir of work.heirs) this.#receive(heir, usage);
    work.heirs = [];
    if (ended) this.#release(node);
  }

  /** A call that gave tokens did run. If it was given no time for that, its share is not known. */
  #believable(node: SpanNode, work: Work, usage: Usage): Usage {
    if (work.overtaken && usage.quality === 'measured') usage.quality = 'shared';
    const neverRan =
      usage.waitedMillis > LEAST_WAIT_MILLIS && (usage.gpuSeconds ?? 0) * 1000 < 0.001 * usage.waitedMillis;
    if (!neverRan || work.hasMeasuredBelow || outputTokensOf(node.attributes) === undefined) return usage;
    this.#listener.onOvertaking(node);
    return { ...usage, energy: undefined, gpuSeconds: undefined, quality: 'partial' };
  }

  #count(node: SpanNode, work: Work, usage: Usage): void {
    try {
      const call = this.#listener.onCall && finishedCall(node, work, usage, this.#pricing);
      if (call) this.#listener.onCall?.(call);
    } catch (error) {
      this.#report(error);
    }
  }

  #receive(node: SpanNode, usage: Usage | undefined): void {
    node.subtree ??= {};
    addToSubtree(node.subtree, usage, this.#pricing);
    this.#release(node);
  }

  #release(node: SpanNode): void {
    node.awaited--;
    if (!node.done) return;
    try {
      if (node.work || node.subtree) this.#listener.onFigures?.(node);
    } catch (error) {
      this.#report(error);
    }
    node.onDone?.();
    node.onDone = undefined;
  }

  /** A failure with one span must not strand those behind it. */
  #report(error: unknown): void {
    this.#listener.warn(problem('internal_error', `A span could not be given its figures: ${messageOf(error)}`));
  }
}
