// Some frameworks never make their model span active, so its request is made in the context of an ancestor, or in none.
import { beneath, Candidates, keyOf, MAX_WATCHED, SLOW_MILLIS } from './candidates.ts';
import { addressOf, hasFailed, modelOf, providerOf, runsInProcess } from './conventions.ts';
import type { Deadlines } from './deadlines.ts';
import { STALE_AFTER_MILLIS } from './nesting.ts';
import { type Doubt, isUnder, type Request, SLACK_MILLIS, type SpanNode, type Work } from './span-node.ts';

/** A framework sends within this long of its span's start, and ends the span within this long of the answer. */
const GRACE_MILLIS = 250;
/** A span that nothing has shown to be a model's may still say so as it ends, this long after its request. */
const UNANNOUNCED_MILLIS = 100;
/** One request is the nearest to a span's end only if the next is this many times as far, and this much more. */
const CLEARLY = { times: 4, millis: 30 };

export interface StraysListener {
  /** Its doubt has changed. */
  review(node: SpanNode): void;
  /** With no request, the span is known to have made one of several. */
  onOwner(span: SpanNode, request: Request | undefined): void;
  /** The span may own it as well as another may. */
  onTie(span: SpanNode, request: Request): void;
  onDecided(request: Request): void;
}

/** Finds the owner of such a request: the model span that encloses it and ends with it. */
export class Strays {
  readonly #deadlines: Deadlines;
  readonly #listener: StraysListener;
  readonly #candidates = new Candidates();
  /** What cancels each wait for an owner. */
  readonly #waits = new Map<Request, () => void>();
  /** The latest to have found its owner, until another span can no longer end with it. */
  #lastOwned: Request | undefined;
  readonly #ties = new WeakMap<Request, { requests: Set<Request>; spans: number }>();
  #sweptAt = -Infinity;

  constructor(deadlines: Deadlines, listener: StraysListener) {
    this.#deadlines = deadlines;
    this.#listener = listener;
  }

  /** The model spans whose server may yet be named. */
  get unplaced(): SpanNode[] {
    return [...this.#candidates.watched].filter(({ work, reach }) => !work?.addressed && !reach);
  }

  /** @param late it was no model span at its start. */
  watch(node: SpanNode, work: Work, late: boolean): void {
    this.#candidates.watch(node);
    const habit = this.#candidates.habitOf(node);
    const hesitates = late && !addressOf(node.attributes) && !runsInProcess(providerOf(node.attributes));
    if (habit ?? hesitates) this.#doubt(node, work, hesitates).until = habit ? Infinity : node.start + GRACE_MILLIS;
    if (habit !== false && this.#hasFitting(node)) this.#doubt(node, work, hesitates).suspected = true;
  }

  /** A span that is GPU work by its name stands back only if the last of that name was around a request. */
  watchNamed(node: SpanNode, work: Work): void {
    if (this.#candidates.habitOf(node)) work.doubt = { key: keyOf(node), until: Infinity, late: false, active: true };
  }

  /** Its work is more likely in this process, so it takes only a local request that no model span may own. */
  namedEnded(node: SpanNode, { doubt }: Work, time: number): void {
    const [request, another] = node.reach ? [] : this.#candidates.unclaimedWithin(node, time - SLACK_MILLIS);
    if (request || doubt) this.#candidates.learn(node, request !== undefined);
    if (request && !another) this.#give(request, node);
    else if (doubt) doubt.suspected = true;
  }

  awaitsRequest(context: SpanNode | undefined): boolean {
    if (this.#candidates.doubted.size === 0) return false;
    for (const node of beneath(context, this.#candidates.doubted)) if (!node.reach) return true;
    return false;
  }

  /** Until it is known whose it is, no span that may own it dilutes it, or takes from others while it is hosted. */
  add(request: Request): void {
    request.owned = request.owner?.work?.kind === 'model' && !request.context?.below?.size;
    if (request.owned) request.context = request.owner?.parent;
    const { context, owned } = request;
    this.#candidates.add(request);
    const models = new Set<string | undefined>();
    for (const node of beneath(context, owned ? this.#candidates.doubted : this.#candidates.watched)) {
      if (!node.work || !this.#candidates.mayOwn(node, request)) continue;
      if (this.#candidates.habitOf(node) === false) continue;
      models.add(modelOf(node.attributes));
      const wasActive = node.work.doubt?.active;
      this.#doubt(node, node.work, false).suspected = true;
      if (!wasActive) this.#listener.review(node);
    }
    if (models.size === 1 && !owned) [request.likelyModel] = models;
  }

  /** Returns whether it may be a stray, in which case the listener is told when that is decided. */
  requestEnded(request: Request, time: number): boolean {
    if (!this.#candidates.has(request)) return false;
    const [first, second] = this.#candidates.spansFor(request, 2);
    const failed = hasFailed(request.witness.span);
    const sole = !second && first && isUnder(first, request.context);
    if (sole && first.work?.doubt && failed && (first.work.doubt.late || this.#candidates.mustOwn(first))) {
      first.work.doubt.retrying = true;
      this.#give(request, first);
    } else if (first) {
      const slow = first.work?.doubt?.late || this.#candidates.mustOwn(first);
      this.#wait(request, time + (slow ? SLOW_MILLIS : GRACE_MILLIS + SLACK_MILLIS));
    } else this.#waitForUnannounced(request, time);
    return true;
  }

  /** Whether a span that ends now could own a request. */
  get expectsOwner(): boolean {
    return this.#candidates.hasRequests || this.#lastOwned !== undefined;
  }

  /** Whether a span that ends now should first wait for a request that may be about to. */
  endsEarly(node: SpanNode, time: number): boolean {
    const ends = this.#fitting(node).map((request) => request.node.end);
    return ends.includes(undefined) && !ends.some((end) => end !== undefined && time - end < SLACK_MILLIS);
  }

  /** Call before the span's last review. */
  spanEnded(node: SpanNode, work: Work, time: number): void {
    const fitting = this.#fitting(node);
    this.#candidates.watched.delete(node);
    if (fitting.length === 0 && !work.doubt) return;
    this.#candidates.doubted.delete(node);
    const mustOwn = this.#candidates.mustOwn(node);
    const inContext = node.reach && !work.doubt?.retrying;
    const gapOf = ({ node: { end = Infinity } }: Request): number => time - end;
    const near = fitting
      .filter((each) => gapOf(each) >= -SLACK_MILLIS && gapOf(each) <= (mustOwn ? SLOW_MILLIS : GRACE_MILLIS))
      .sort((a, b) => Math.abs(gapOf(a)) - Math.abs(gapOf(b)));
    const known = near.filter(({ post }) => post.route !== 'unknown');
    const likely = known.length > 0 || !mustOwn ? known : near;
    const limit = likely[0] ? CLEARLY.times * Math.abs(gapOf(likely[0])) + CLEARLY.millis : 0;
    const tied = likely.filter((each) => Math.abs(gapOf(each)) <= limit);
    if (tied.length === 1 && tied[0] && !tied[0].common) this.#give(tied[0], node);
    else if (tied.length > 0 || (mustOwn && (work.doubt?.missed || this.#repeatsLast(node, time)))) {
      this.#tie(node, tied);
      this.#listener.onOwner(node, undefined);
    }
    if (!inContext) this.#candidates.learn(node, node.reach !== undefined || !work.local);
    for (const request of fitting) {
      if (request.undecided && this.#candidates.spansFor(request, 1).length === 0)
        this.#waitForUnannounced(request, time);
    }
  }

  /** Ends the doubts that have had their time. */
  review(time: number): void {
    if (time - this.#sweptAt > STALE_AFTER_MILLIS / 10) this.#forgetLeaked(time);
    if (time - (this.#lastOwned?.node.end ?? time) > UNANNOUNCED_MILLIS) this.#lastOwned = undefined;
    for (const node of this.#candidates.doubted) {
      const doubt = node.work?.doubt;
      if (node.reach && !doubt?.retrying) this.#candidates.doubted.delete(node);
      if (!doubt || node.reach || node.end !== undefined) continue;
      const leaked = node.work?.claim?.closed;
      if (!leaked && (time < doubt.until || this.#hasFitting(node))) continue;
      doubt.active = false;
      doubt.suspected = true;
      this.#candidates.doubted.delete(node);
      this.#listener.review(node);
    }
  }

  #forgetLeaked(time: number): void {
    this.#sweptAt = time;
    for (const request of this.#candidates.requests) {
      if (!request.undecided && time - request.node.start > STALE_AFTER_MILLIS) this.#decide(request);
    }
  }

  #fitting(node: SpanNode): Request[] {
    return this.#candidates.hasStrays || node.work?.doubt ? [...this.#candidates.requestsFor(node)] : [];
  }

  #hasFitting(node: SpanNode): boolean {
    return (this.#candidates.hasStrays || !!node.work?.doubt) && !this.#candidates.requestsFor(node).next().done;
  }

  #doubt(node: SpanNode, work: Work, late: boolean): Doubt {
    work.doubt ??= { key: keyOf(node), until: -Infinity, late, active: true };
    work.doubt.active = true;
    this.#candidates.doubted.add(node);
    return work.doubt;
  }

  /** Two tracers may each describe one call. */
  #repeatsLast(node: SpanNode, time: number): boolean {
    const last = this.#lastOwned;
    if (!last || !node.work?.doubt?.late || time - (last.node.end ?? time) > UNANNOUNCED_MILLIS) return false;
    return isUnder(node, last.context) && this.#candidates.mayOwn(node, last);
  }

  #wait(request: Request, until: number): void {
    request.undecided = true;
    this.#waits.get(request)?.();
    this.#waits.set(
      request,
      this.#deadlines.add(until, () => this.#giveUp(request)),
    );
  }

  #waitForUnannounced(request: Request, time: number): void {
    const until = (request.node.end ?? time) + UNANNOUNCED_MILLIS;
    if (request.owned || request.node.ends || until <= time) this.#decide(request);
    else this.#wait(request, until);
  }

  /** A span that describes a request which has its owner gets it only in its total. */
  #give(request: Request, span: SpanNode): void {
    if (!request.owned) {
      request.owner = span;
      request.misplaced = !isUnder(span, request.context);
    }
    this.#listener.onOwner(span, request);
    this.#decide(request);
  }

  /** Once as many spans as requests are in a tie, no later span can own one of them. */
  #tie(node: SpanNode, requests: Request[]): void {
    const earlier = [...new Set(requests.flatMap((request) => this.#ties.get(request) ?? []))];
    const tie = {
      requests: new Set([...requests, ...earlier.flatMap((each) => [...each.requests])]),
      spans: earlier.reduce((sum, { spans }) => sum + spans, 1),
    };
    for (const request of requests) this.#listener.onTie(node, request);
    for (const request of tie.requests) {
      if (tie.spans < tie.requests.size) this.#ties.set(request, tie);
      else if (request.undecided) this.#decide(request);
    }
  }

  #giveUp(request: Request): void {
    const candidates = request.post.route === 'unknown' ? [] : this.#candidates.spansFor(request, MAX_WATCHED);
    for (const node of candidates) {
      const doubt = node.work?.doubt;
      if (doubt && (doubt.late || this.#candidates.mustOwn(node)))
        Object.assign(doubt, { missed: true, until: Infinity });
    }
    this.#decide(request);
  }

  #decide(request: Request): void {
    this.#waits.get(request)?.();
    this.#waits.delete(request);
    this.#candidates.delete(request);
    if (request.owner && request.node.end !== undefined) this.#lastOwned = request;
    request.undecided = false;
    this.#listener.onDecided(request);
  }
}
