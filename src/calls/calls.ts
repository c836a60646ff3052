import { type Problem, problem } from '../model/problems.ts';
import { isPost, isTool, modelOperation, readPost } from './conventions.ts';
import type { FinishedCall } from './counting.ts';
import { type Activity, type Book, Nesting } from './nesting.ts';
import { RollUp } from './roll-up.ts';
import type { Rules } from './rules.ts';
import { Selector } from './selector.ts';
import type { Served, SpanRecord } from './span.ts';
import { SpanNode, Work } from './span-node.ts';

/** Spans beyond this many in one poll are looked at again only when they end. */
const MAX_YOUNG = 20_000;
/** These are looked at on every poll, so only the newest are followed. */
const MAX_UNPLACED = 100;

export interface CallsListener {
  warn(warning: Problem): void;
  /** Each call once, whatever spans wrap it or lie inside it. */
  onCall?(call: FinishedCall): void;
  /** A span that has ended has all its figures, and may have some. It comes before the node's own `onDone`. */
  onFigures?(node: SpanNode): void;
}

/** Follows spans from start to end, and keeps their claims in step with what becomes known of them. */
export class Calls {
  readonly #rules: Rules;
  readonly #nesting: Nesting;
  readonly #selector: Selector;
  readonly #rollUp: RollUp;
  /** Open model calls that have named no server. */
  readonly #unplaced = new Set<SpanNode>();
  /** Open calls in queues whose limit is only assumed, in order of arrival. */
  readonly #presumed = new Set<SpanNode>();
  #young: SpanNode[] = [];
  #lookedAtOnce: SpanNode[] = [];

  constructor(book: Book, rules: Rules, listener: CallsListener) {
    this.#rules = rules;
    this.#nesting = new Nesting(book, (what) => listener.warn(problem('limit_reached', what)));
    this.#selector = new Selector(rules, (warning) => listener.warn(warning));
    this.#rollUp = new RollUp(this.#nesting, rules, { ...listener, onOvertaking: (node) => this.#raiseLimit(node) });
  }

  /** Measured calls that are running or queued. */
  get active(): number {
    return this.#nesting.active;
  }

  /** Whether a span is GPU work, or lies inside some and so may say where that runs. */
  concerns(span: SpanRecord, parent: SpanNode | undefined): boolean {
    for (let above = parent; above; above = above.parent) if (above.work) return true;
    return this.#selector.kindOf(span, false) !== undefined;
  }

  /** @param ends the span is already over, so `span` is final and `end` will be called. */
  start(span: SpanRecord, parent: SpanNode | undefined, time: number, marked = false, ends = false): SpanNode {
    const node = new SpanNode(span, this.#strayedFrom(span, parent) ?? parent, time, marked, ends);
    if (!ends && this.#young.length < MAX_YOUNG) this.#young.push(node);
    this.#review(node, time, false);
    return node;
  }

  /** Returns whether it asked anything of the ledger. The node is `done` once that has been answered. */
  end(node: SpanNode, time: number): boolean {
    const { below, owners } = node;
    try {
      this.#review(node, time, true);
    } finally {
      node.end = time;
      node.owners = undefined;
      if (node.work || node.subtree || below) this.#rollUp.end(node, time);
    }
    if (owners) for (const owner of owners) this.#endPost(owner, time);
    if (below && node.root === node) for (const orphan of below) this.#review(orphan, time, false);
    node.skipEndedAncestors(this.#rules.metricAttributes);
    if (!node.work?.claim && !below?.size) return false;
    this.#nesting.age(time);
    return true;
  }

  /**
   * Call before the ledger moves on to `time`. Attributes are often set just after the start, so each span is looked
   * at again the next two times.
   */
  review(time: number): void {
    const young = this.#young.filter((node) => node.end === undefined);
    const older = this.#lookedAtOnce;
    this.#young = [];
    this.#lookedAtOnce = young;
    for (const nodes of [[...this.#unplaced], older, young]) {
      for (const node of nodes) if (node.end === undefined) this.#review(node, node.start, false);
    }
    this.#nesting.age(time);
    this.#nesting.doubtQuiet();
  }

  /** No review is coming for now, so nothing need be kept for one. */
  skipReview(): void {
    this.#young.length = 0;
  }

  /** Nothing will be counted after this, so abandoned streams are settled too. */
  cutAbandoned(time: number): void {
    this.#nesting.cutPaused(time);
  }

  #review(node: SpanNode, time: number, ending: boolean): void {
    const { span } = node;
    if (!node.owners && isPost(span.kind, span.attributes)) this.#adoptPost(node);
    const kind = node.marked ? 'marked' : (this.#selector.kindOf(span, node.covered) ?? this.#stageKind(node));
    if (kind) {
      node.work ??= new Work(kind);
      node.work.kind = kind;
    }
    const { work } = node;
    if (!work) return;
    if (work.claim?.closed) {
      this.#presumed.delete(node);
      return;
    }

    if (span.served) {
      if (!work.claim) this.#claimServed(node, work, span.served);
      return;
    }

    const activity = this.#selector.activityOf(node, work, ending);
    if (work.claim) this.#nesting.update(work.claim, time, activity);
    else if (work.measured || (activity.state !== 'paused' && !ending)) this.#claim(node, work, activity);
    if (work.route?.presumed && !ending) this.#presumed.add(node);
    else if (this.#presumed.size > 0) this.#presumed.delete(node);
    if (ending || work.addressed || work.kind !== 'model') this.#unplaced.delete(node);
    else if (this.#unplaced.add(node).size > MAX_UNPLACED) {
      this.#unplaced.delete(this.#unplaced.values().next().value ?? node);
    }
  }

  /** A call's own request is no stage. */
  #stageKind(node: SpanNode): 'stage' | undefined {
    return this.#rules.stages && !node.covered ? 'stage' : undefined;
  }

  #claim(node: SpanNode, work: Work, activity: Activity): void {
    // An ancestor may have become GPU work since it started, and must know to give way.
    for (let above = node.parent; above && !above.work; above = above.parent) {
      if (above.end === undefined) this.#review(above, above.start, false);
    }
    this.#rollUp.open(node, work, activity);
  }

  /** Its phases are known in advance. */
  #claimServed(node: SpanNode, work: Work, { server, group = 0, runsFrom, prefill }: Served): void {
    work.local = work.measured = true;
    this.#claim(node, work, { state: 'queued', group });
    if (!work.claim) return;
    const weight = this.#rules.allocation === 'time' ? undefined : prefill?.weight;
    this.#nesting.update(work.claim, runsFrom, { state: 'in_flight', group, server, weight });
    if (prefill) this.#nesting.update(work.claim, prefill.until, { state: 'in_flight', group, server });
    work.claim.claim.firstTokenAt = prefill?.until;
  }

  /** A call that was presumed to wait has answered, so its server runs at least it and those before it at once. */
  #raiseLimit({ work, start, end = start }: SpanNode): void {
    const presumed = work?.route?.presumed;
    if (!presumed) return;
    const inQueue = [...this.#presumed].filter((node) => node.work?.route?.presumed === presumed && !node.work.settled);
    const before = inQueue.filter((node) => node.start <= start);
    for (const node of before) if (node.work) node.work.overtaken = true;
    this.#selector.raiseLimit(presumed, Math.max(before.length, work.route?.queue?.limit ?? 1) + 1);
    for (const node of inQueue) this.#review(node, end, false);
  }

  /**
   * The AI SDK 7 opens two nested spans for an embedding and makes neither active, so its POST starts beside them.
   * Left there, it would be a second call, and theirs would never learn its address.
   */
  #strayedFrom({ kind, attributes }: SpanRecord, parent: SpanNode | undefined): SpanNode | undefined {
    if (this.#unplaced.size === 0 || !isPost(kind, attributes)) return undefined;
    if (readPost(attributes).operation !== 'embeddings') return undefined;
    const embeds = (node: SpanNode | undefined): boolean => !!node && modelOperation(node.attributes) === 'embeddings';
    return [...this.#unplaced].find((call) => embeds(call) && embeds(call.parent) && call.parent?.parent === parent);
  }

  /** A POST tells the work above it where that runs, and for how long. */
  #adoptPost(node: SpanNode): void {
    const post = readPost(node.attributes);
    node.owners = [];
    for (let above = node.parent; above && !isTool(above.attributes); above = above.parent) {
      if (above.end !== undefined) continue;
      if (!above.work && !above.owners) this.#review(above, above.start, false);
      const { work } = above;
      if (!work || work.kind === 'request' || work.kind === 'stage') continue;
      // Only an inference request says anything about work that was marked by hand.
      if (work.kind === 'marked' && (node.covered || !this.#selector.isLocalInference(post))) break;
      // A call that has reached a local server stays local, whatever else it posts.
      if (work.post && work.local && !post.operation) continue;
      work.post = post;
      if (!post.endsEarly) {
        work.openPosts = (work.openPosts ?? 0) + 1;
        node.owners.push(above);
      }
      this.#review(above, node.start, false);
      node.covered ||= work.local || work.kind === 'model';
      if (work.kind === 'marked') break;
    }
  }

  #endPost(owner: SpanNode, time: number): void {
    if (!owner.work?.openPosts || owner.end !== undefined) return;
    owner.work.openPosts--;
    this.#review(owner, time, false);
  }
}
