import type { Usage } from '../ledger/usage.ts';
import { type Problem, problem } from '../model/problems.ts';
import { isPost, modelOperation } from './conventions.ts';
import type { FinishedCall } from './counting.ts';
import { Deadlines } from './deadlines.ts';
import { type Activity, type Book, Nesting, PAUSED } from './nesting.ts';
import { Phases } from './phases.ts';
import { PresumedQueues } from './presumed-queues.ts';
import { Requests } from './requests.ts';
import { RollUp } from './roll-up.ts';
import { meaningOf } from './routes.ts';
import type { Rules } from './rules.ts';
import { Selector } from './selector.ts';
import { type Served, SpanKind, type SpanRecord } from './span.ts';
import { type Request, SLACK_MILLIS, SpanNode, Work } from './span-node.ts';
import { Strays } from './strays.ts';

/** Spans beyond this many in one poll are looked at again only when they end. */
const MAX_YOUNG = 20_000;

/** Whether it may be a model span or a request's, though nothing has noticed that yet. */
function mayBeClient({ span: { kind, attributes } }: SpanNode): boolean {
  return kind === SpanKind.CLIENT || (kind !== SpanKind.SERVER && modelOperation(attributes) !== undefined);
}

export interface CallsListener {
  warn(warning: Problem): void;
  /** Each call once, whatever spans wrap it or lie inside it. */
  onCall?(call: FinishedCall): void;
  /** A span that has ended has all its figures, and may have some. It comes before the node's own `onDone`. */
  onFigures?(node: SpanNode): void;
}

/** Follows spans and requests from start to end, and keeps their claims in step with what becomes known of them. */
export class Calls {
  readonly #rules: Rules;
  readonly #deadlines = new Deadlines();
  readonly #nesting: Nesting;
  readonly #selector: Selector;
  readonly #rollUp: RollUp;
  readonly #requests: Requests;
  readonly #strays: Strays;
  readonly #queues: PresumedQueues;
  readonly #phases: Phases;
  #young: SpanNode[] = [];
  /** How many of the young have been looked at because a request came. */
  #peeked = 0;
  #lookedAtOnce: SpanNode[] = [];

  constructor(book: Book, rules: Rules, listener: CallsListener) {
    const review = (node: SpanNode, time: number): void => this.#review(node, time, false);
    this.#rules = rules;
    this.#nesting = new Nesting(book, (what) => listener.warn(problem('limit_reached', what)));
    this.#selector = new Selector(rules, (warning) => listener.warn(warning));
    this.#queues = new PresumedQueues(this.#selector, this.#deadlines, review);
    this.#phases = new Phases(rules.allocation !== 'time', this.#deadlines, review);
    this.#requests = new Requests(this.#selector, review, (context) => this.#strays.awaitsRequest(context));
    this.#rollUp = new RollUp(this.#nesting, this.#deadlines, rules, {
      ...listener,
      judge: (node, work, usage) => this.#judge(node, work, usage),
    });
    this.#strays = new Strays(this.#deadlines, {
      review: (node) => review(node, node.start),
      onOwner: (span, request) => {
        this.#requests.reach(span, request?.post, request?.node.work?.local ?? false);
        if (request) this.#rollUp.extend(request, span);
      },
      onTie: (span, request) => this.#rollUp.tie(request, span),
      onDecided: (request) => this.#rollUp.decided(request),
    });
  }

  /** Measured calls that are running or queued. */
  get active(): number {
    return this.#nesting.active;
  }

  /** Something waits for a moment to pass, so `expire` must be called even if no readings come. */
  get waiting(): boolean {
    return this.#deadlines.size > 0;
  }

  /** The spans that started in the last two polls. */
  get recent(): SpanNode[] {
    return [...this.#lookedAtOnce, ...this.#young];
  }

  /** Whether a span is GPU work or a request for some, or lies inside some and so may say where that runs. */
  concerns(span: SpanRecord, parent: SpanNode | undefined): boolean {
    for (let above = parent; above; above = above.parent) if (above.work) return true;
    return this.#selector.kindOf(span) !== undefined || this.#selector.mayBeRequest(span);
  }

  /** Rules out most POSTs cheaply: one to a path that is no model server's can only be a model span's. */
  mayBeCall(path: string, parent: SpanNode | undefined): boolean {
    const { route } = meaningOf(path);
    if (route !== 'unknown') return route !== 'never';
    this.#peek();
    for (let above = parent; above; above = above.parent) {
      if (above.work || above.request || mayBeClient(above)) return true;
    }
    return this.#strays.awaitsRequest(parent);
  }

  /**
   * A record with `wire` needs no `end` unless its node has a `request`.
   * @param ends the span is already over, so `span` is final and `end` will be called.
   */
  start(span: SpanRecord, parent: SpanNode | undefined, time: number, marked = false, ends = false): SpanNode {
    // What a server does for a request lies inside that request's claim.
    const sent = parent?.request?.node;
    const inRequest = sent && sent.end === undefined && !isPost(span.kind, span.attributes);
    const node = new SpanNode(span, inRequest ? sent : parent, time, marked, ends);
    if (ends) this.#deadlines.expire(time);
    this.#review(node, time, false, true);
    if (!span.wire) this.#keepYoung(node);
    return node;
  }

  /** What the process knows of an open request has changed. */
  update({ request }: SpanNode, time: number): void {
    if (request && request.node.end === undefined) this.#review(request.node, time, false);
  }

  /** Returns whether it asked anything of the ledger, or waits. The node is `done` once that is over. */
  end(node: SpanNode, time: number): boolean {
    if (node.ends) this.#deadlines.expire(time);
    if (!node.work && this.#strays.expectsOwner && modelOperation(node.attributes))
      this.#review(node, node.start, false);
    const { work } = node;
    if (work?.kind !== 'model' || !this.#strays.endsEarly(node, time)) return this.#end(node, time);
    if (work.claim) this.#nesting.update(work.claim, time, PAUSED);
    node.end = time;
    node.awaited++;
    this.#deadlines.add(time + SLACK_MILLIS, () => {
      node.awaited--;
      this.#end(node, time);
    });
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
    this.#peeked = 0;
    this.#lookedAtOnce = young;
    for (const nodes of [this.#strays.unplaced, older, young]) {
      for (const node of nodes) if (node.end === undefined) this.#review(node, node.start, false);
    }
    this.#deadlines.expire(time);
    this.#strays.review(time);
    this.#nesting.age(time);
    this.#nesting.doubtQuiet();
  }

  /** No review is coming for now, so nothing need be kept for one. */
  skipReview(): void {
    this.#young.length = this.#peeked = 0;
  }

  /** Ends the waits that are over by `time`. That may ask something of the ledger. */
  expire(time: number): void {
    this.#deadlines.expire(time);
  }

  /** Somebody waits for the spans that have ended, so they wait only for requests that are about to. Returns until when. */
  hurry(time: number): number {
    // A span that has ended early comes first.
    const until = time + SLACK_MILLIS + 1;
    this.#deadlines.shorten(until);
    return until;
  }

  /** There is no later moment. */
  stopWaiting(time: number): void {
    this.#deadlines.shorten(time);
    this.#deadlines.expire(time);
  }

  /** Nothing will be counted after this, so abandoned streams are settled too. */
  cutAbandoned(time: number): void {
    this.#nesting.cutPaused(time);
  }

  #keepYoung(node: SpanNode): void {
    if (!node.ends && this.#young.length < MAX_YOUNG) this.#young.push(node);
  }

  #end(node: SpanNode, time: number): boolean {
    let asked = false;
    try {
      if (node.work?.kind === 'model') this.#strays.spanEnded(node, node.work, time);
      if (node.work?.kind === 'named') this.#strays.namedEnded(node, node.work, time);
      this.#review(node, time, true);
      asked = this.#endRequestsWith(node, time);
    } finally {
      node.end = time;
      if (node.work || node.subtree || node.below || node.request || node.awaited) this.#rollUp.end(node, time);
    }
    if (node.below && node.root === node) {
      for (const orphan of node.below) if (orphan.end === undefined) this.#review(orphan, time, false);
    }
    node.skipClosedAncestors(this.#rules.metricAttributes);
    if (!asked && !node.work?.claim && !node.below) return false;
    this.#nesting.age(time);
    return true;
  }

  /** A request ends with its best witness. If that is only a span, which may end early or leak, its owner has a say. */
  #endRequestsWith(node: SpanNode, time: number): boolean {
    const { request, below, reach } = node;
    if (request && request.witness === node) {
      if (node.span.wire || !request.post.endsEarly || !request.owner) this.#endRequest(request, time);
      return true;
    }
    for (const { request: own } of (reach && below) || []) {
      if (own && own.owner === node && !own.witness.span.wire) this.#endRequest(own, time);
    }
    return false;
  }

  #endRequest(request: Request, time: number): void {
    if (request.node.end !== undefined) return;
    this.#requests.ended(request, time);
    this.#peek();
    // It cannot be done before it is known whose it is.
    request.undecided = true;
    this.#end(request.node, time);
    request.undecided = false;
    if (!this.#strays.requestEnded(request, time)) this.#rollUp.decided(request);
  }

  #review(node: SpanNode, time: number, ending: boolean, starting = false): void {
    const { span } = node;
    if (!node.noticed && !node.reach && isPost(span.kind, span.attributes)) this.#notice(node);
    const work = this.#workOf(node, ending, starting);
    if (!work) return;
    if (span.served) {
      if (!work.claim) this.#claimServed(node, work, span.served);
      return;
    }
    if (work.claim?.closed) {
      this.#queues.note(node, false);
      return;
    }
    const plain = this.#selector.activityOf(node, work, ending ? time : undefined);
    const activity = this.#phases.add(node, work, plain, time);
    if (work.claim) this.#nesting.update(work.claim, time, activity);
    else if (work.measured || (activity.state !== 'paused' && !ending)) {
      this.#claim(node, work, activity, work.delegated ? Math.max(time, this.#requests.latestStart) : node.start);
    }
    this.#queues.note(node, activity.queue !== undefined && work.route?.presumed !== undefined && !ending);
  }

  #workOf(node: SpanNode, ending: boolean, starting: boolean): Work | undefined {
    const { request, work } = node;
    if (request && (request.node === node || this.#selector.standsFor(node, request))) return work;
    if (node.span.wire) return undefined;
    const kind = node.marked ? 'marked' : this.#selector.kindOf(node.span);
    if (!kind) {
      if (this.#rules.stages) node.work ??= new Work('stage');
      return node.work;
    }
    if (work?.kind === kind) return work;
    node.work = work ?? new Work(kind);
    node.work.kind = kind;
    if (kind === 'model' && !ending && !node.reach) this.#strays.watch(node, node.work, !starting);
    if (kind === 'named' && starting) this.#strays.watchNamed(node, node.work);
    return node.work;
  }

  #notice(witness: SpanNode): void {
    // Some model spans describe the POST that they are about to make.
    if (witness.marked || modelOperation(witness.attributes)) return;
    witness.noticed = true;
    this.#peek(witness);
    const request = this.#requests.notice(witness);
    if (!request) return;
    if (this.#selector.followsConventions || this.#selector.isLocal(request.post)) this.#strays.add(request);
    this.#keepYoung(request.node);
    this.#review(request.node, request.node.start, false);
  }

  /** Finds the model spans that have got their attributes since the last poll. */
  #peek(except?: SpanNode): void {
    while (this.#peeked < this.#young.length) {
      const node = this.#young[this.#peeked++];
      if (!node || node.end !== undefined || node.work || node === except) continue;
      if (mayBeClient(node)) this.#review(node, node.start, false);
    }
  }

  #claim(node: SpanNode, work: Work, activity: Activity, start: number): void {
    // An ancestor may have become GPU work since it started, and must know to give way.
    for (let above = node.parent; above && !above.work; above = above.parent) {
      if (above.end === undefined) this.#review(above, above.start, false);
    }
    this.#rollUp.open(node, work, activity, start);
    this.#phases.follow(node, work);
  }

  /** Its phases are known in advance. */
  #claimServed(node: SpanNode, work: Work, { server, group = 0, runsFrom, prefill }: Served): void {
    work.local = work.measured = true;
    this.#claim(node, work, { state: 'queued', group }, node.start);
    if (!work.claim) return;
    const weight = this.#rules.allocation === 'time' ? undefined : prefill?.weight;
    this.#nesting.update(work.claim, runsFrom, { state: 'in_flight', group, server, weight });
    if (prefill) this.#nesting.update(work.claim, prefill.until, { state: 'in_flight', group, server });
    work.claim.claim.firstTokenAt = () => prefill?.until;
  }

  #judge(node: SpanNode, work: Work, usage: Usage | undefined): Usage | undefined | false {
    if (node.request && !this.#selector.staysLocal(node.request)) return false;
    this.#phases.learn(node, work);
    if (!usage) return undefined;
    // It stood back for a request that was not its own.
    if (work.doubt?.suspected && (usage.quality === 'shared' || usage.concurrency > 1.01)) usage.quality = 'partial';
    return this.#queues.believable(node, work, usage);
  }
}
