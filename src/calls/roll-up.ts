import type { Usage } from '../ledger/usage.ts';
import { messageOf, type Problem, problem } from '../model/problems.ts';
import { addToSubtree } from './attributes.ts';
import { isTool, modelOperation, outputTokensOf } from './conventions.ts';
import { type FinishedCall, finishedCall } from './counting.ts';
import type { Deadlines } from './deadlines.ts';
import type { Activity, NestedClaim, Nesting } from './nesting.ts';
import type { Rules } from './rules.ts';
import { mergeShares, type Share } from './shares.ts';
import { isUnder, type Request, SLACK_MILLIS, type SpanNode, type Work } from './span-node.ts';

export interface RollUpListener {
  warn(warning: Problem): void;
  onCall?(call: FinishedCall): void;
  onFigures?(node: SpanNode): void;
  /** What can be said of a claim's usage, now that all is known of its span. `false`: it was not GPU work after all. */
  judge(node: SpanNode, work: Work, usage: Usage | undefined): Usage | undefined | false;
}

/** Opens and closes claims, adds their shares to their ancestors' totals, and gives a request's share to its owner. */
export class RollUp {
  readonly #nesting: Nesting;
  readonly #deadlines: Deadlines;
  readonly #rules: Rules;
  readonly #listener: RollUpListener;

  constructor(nesting: Nesting, deadlines: Deadlines, rules: Rules, listener: RollUpListener) {
    this.#nesting = nesting;
    this.#deadlines = deadlines;
    this.#rules = rules;
    this.#listener = listener;
  }

  open(node: SpanNode, work: Work, activity: Activity, start: number): void {
    let parent: NestedClaim | undefined;
    for (let above = node.parent; above; above = above.parent) {
      if (above.closed) continue;
      parent ??= above.work?.claim;
      above.below ??= new Set();
      above.below.add(node);
    }
    const receive = (usage: Usage | undefined, disown?: () => void): void => {
      work.heirs ??= this.#detach(node, work);
      work.settled = true;
      work.usage = usage;
      if (!this.#settle(node, work)) disown?.();
    };
    work.claim = this.#nesting.open(start, parent, activity, receive, node.ends);
  }

  end(node: SpanNode, time: number): void {
    const { work, below } = node;
    node.awaited++;
    if (work?.claim && !work.settled) {
      work.heirs = this.#detach(node, work);
      const { request } = node;
      const ending = request?.witness.span.wire || request?.owner || !request?.post.endsEarly ? 'close' : 'cut';
      this.#nesting.close(work.claim, time, work.measured && !work.delegated ? ending : 'forfeit');
    }
    if (below && mayAddToTotal(below)) {
      const waits = this.#rules.awaitStreamsMillis ?? 0;
      node.awaited++;
      node.stopWaiting = this.#deadlines.add(time + Math.max(waits, SLACK_MILLIS), (until) =>
        this.#giveUp(node, Math.min(until, time + waits)),
      );
    } else node.below = undefined;
    this.#release(node);
  }

  /** A request that has ended is to be added to this span's total too, and to those of the spans around it. */
  extend(request: Request, span: SpanNode): void {
    this.#addHeirs(request, [span, ...openAround(span, request)]);
  }

  /** The span is one of several that may own the request, so only what lies around them all gets its share. */
  tie(request: Request, span: SpanNode): void {
    const around = openAround(span, request);
    const { common } = request;
    request.common = common?.filter((node) => around.includes(node)) ?? around;
    if (!common) for (const node of around) node.awaited++;
    else for (const node of common) if (!around.includes(node)) this.#release(node);
  }

  /** It is known whose the request is, or that this will never be known. */
  decided(request: Request): void {
    const { node, common = [] } = request;
    this.#addHeirs(request, common);
    for (const held of common) this.#release(held);
    if (node.work?.settled && node.work.heirs) this.#settle(node, node.work);
  }

  #addHeirs({ node: { work } }: Request, nodes: readonly SpanNode[]): void {
    if (!work?.measured || !work.heirs) return;
    const added = nodes.filter((node) => !work.heirs?.includes(node));
    for (const node of added) node.awaited++;
    work.heirs.unshift(...added);
  }

  /** Takes a claim out of its ancestors' care, and returns those that will await its share. */
  #detach(node: SpanNode, work: Work): SpanNode[] {
    const heirs: SpanNode[] = [];
    if (work.measured) node.awaited++;
    for (let above = node.parent; above; above = above.parent) {
      if (!above.below?.delete(node)) continue;
      if (work.measured) {
        above.awaited++;
        heirs.push(above);
      }
      if (above.stopWaiting && !mayAddToTotal(above.below)) this.#stopWaiting(above);
    }
    return heirs;
  }

  #stopWaiting(node: SpanNode): void {
    node.stopWaiting?.();
    node.stopWaiting = node.below = undefined;
    this.#release(node);
  }

  /** Work beneath it goes on, so it gets what that has used until `time`. */
  #giveUp(node: SpanNode, time: number): void {
    for (const { work, request, start } of node.below ?? []) {
      if (!work?.claim || !work.measured || work.delegated) continue;
      const own = request && request.owner === node;
      if (request && node.request && request.owner) continue;
      if (own) request.shown = true;
      if (node.work) node.work.outlived = true;
      node.awaited++;
      this.#nesting.look(work.claim, time, (found) => {
        const usage: Usage | undefined = found && { ...found, quality: 'partial' };
        if (own) this.#show(node, { usage, start, end: time, counted: true });
        this.#receive(node, usage);
      });
    }
    this.#stopWaiting(node);
  }

  /** Returns whether its share is billed to somebody, or may yet be. */
  #settle(node: SpanNode, work: Work): boolean {
    const { request } = node;
    const { heirs = [] } = work;
    if (!work.measured || request?.undecided) return true;
    if (request) request.owner ??= lateOwnerAmong(heirs);
    const judged = work.delegated ? false : this.#listener.judge(node, work, work.usage);
    const usage = judged || undefined;
    work.usage = usage;
    work.heirs = undefined;
    const owner = request ? this.#handOver(request, heirs, judged) : undefined;
    if (!request) work.outer = heirs.find((heir) => heir.work?.local && modelOperation(heir.attributes))?.work;
    for (const { work: outer } of request && judged === false ? [] : heirs) {
      if (!outer || outer === owner?.work) continue;
      outer.hasMeasuredBelow = true;
      outer.tokensBelow ||= outputTokensOf(node.attributes) !== undefined;
    }
    if (judged !== false) this.#add(node, usage);
    // A span that was cut short with no request to show for it has most likely leaked, and is billed to nobody.
    const leaked = node.end === undefined && !request;
    if (node.end === undefined) this.#count(node, work, leaked && !node.shares ? undefined : usage);
    this.#release(node);
    for (const heir of heirs) {
      if (judged === false || (owner && heir.request)) this.#release(heir);
      else this.#receive(heir, usage);
    }
    return !request || judged !== false;
  }

  /** Gives a request's share to its owner, which is returned. With none it is a call, which the nearest span shows. */
  #handOver(request: Request, heirs: readonly SpanNode[], usage: Usage | undefined | false): SpanNode | undefined {
    const { node, owner } = request;
    if (usage === false || !node.work) return undefined;
    const waits = owner?.work && !owner.work.counted && heirs.includes(owner);
    const keeps = waits && !request.misplaced;
    const shows = waits ? owner : !request.shown && (heirs.find((heir) => heir.request) ?? heirs[0]);
    if (shows) this.#show(shows, { usage, start: node.start, end: node.end ?? node.start, counted: !keeps });
    if (shows) request.shown = true;
    if (!keeps) return undefined;
    node.work.counted = true;
    if (owner.work && node.work.hasMeasuredBelow) owner.work.hasMeasuredBelow = true;
    return owner;
  }

  #show(node: SpanNode, share: Share): void {
    node.shares ??= [];
    node.shares.push(share);
  }

  #count(node: SpanNode, work: Work, own: Usage | undefined): void {
    if (work.counted) return;
    work.counted = true;
    const uncounted = node.shares?.filter(({ counted }) => !counted);
    const usage = uncounted?.length ? usageWith(node, own, uncounted) : own;
    try {
      const call = usage && this.#listener.onCall && finishedCall(node, work, usage, this.#rules);
      if (call) this.#listener.onCall?.(call);
    } catch (error) {
      this.#report(error);
    }
  }

  #add(node: SpanNode, usage: Usage | undefined): void {
    node.subtree ??= {};
    addToSubtree(node.subtree, usage, this.#rules);
  }

  #receive(node: SpanNode, usage: Usage | undefined): void {
    this.#add(node, usage);
    this.#release(node);
  }

  #release(node: SpanNode): void {
    node.awaited--;
    if (!node.done) return;
    const { work, shares, request } = node;
    const own = work?.measured ? work.usage : undefined;
    if (work) this.#count(node, work, own);
    try {
      node.usage = shares ? usageWith(node, own, shares) : own;
      const isSpan = !request || (request.node !== node && !node.span.wire);
      if (isSpan && (work || request || node.subtree)) this.#listener.onFigures?.(node);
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

function usageWith({ start, end = start }: SpanNode, own: Usage | undefined, shares: Share[]): Usage | undefined {
  return mergeShares(own ? [{ usage: own, start, end }, ...shares] : shares);
}

function mayAddToTotal(below: Set<SpanNode>): boolean {
  for (const { work } of below) if (work?.measured || (work?.kind === 'model' && !work.delegated)) return true;
  return false;
}

/** A span that was started beneath another caller's takes nothing into that caller's total. */
function openAround(span: SpanNode, { context }: Request): SpanNode[] {
  const around: SpanNode[] = [];
  const other = isUnder(span, context) ? undefined : span.sender;
  for (let above = span.parent; above && above !== other; above = above.parent) if (!above.closed) around.push(above);
  return around;
}

/** Some spans say that they are model calls only as they end. */
function lateOwnerAmong(heirs: readonly SpanNode[]): SpanNode | undefined {
  const found = heirs.find(({ work, attributes }) => isTool(attributes) || (work?.kind === 'model' && work.local));
  return found?.work?.kind === 'model' ? found : undefined;
}
