// Some frameworks never make their model span active, so its request is made in the context of an ancestor, or in none.
// If they start it from a queue of callbacks, it may also start after its request, and beneath another caller's span.
import { isAt } from '../model/address.ts';
import { addressOf, httpStatusOf, modelOf, providerOf, runsInProcess } from './conventions.ts';
import type { Deadlines } from './deadlines.ts';
import { STALE_AFTER_MILLIS } from './nesting.ts';
import { hasErrorStatus } from './span.ts';
import { type Doubt, isUnder, type Request, SLACK_MILLIS, type SpanNode, type Work } from './span-node.ts';

/** A framework sends within this long of its span's start, and ends the span within this long of the answer. */
const GRACE_MILLIS = 250;
/** A span that must have a request may start or end this long after it, as its callback or its reader may be slow. */
const SLOW_READER_MILLIS = 1400;
/** A span that nothing has shown to be a model's may still say so as it ends, this long after its request. */
const UNANNOUNCED_MILLIS = 100;
/** One request is the nearest to a span's end only if the next is this many times as far, and this much more. */
const CLEARLY = { times: 4, millis: 30 };
/** Of the spans in no doubt, only the newest are thought of when a request starts. */
const MAX_WATCHED = 100;
const MAX_HABITS = 200;

export interface StraysListener {
  /** Its doubt has changed. */
  review(node: SpanNode): void;
  /** With no request, the span is known to have made one of several. */
  onOwner(span: SpanNode, request: Request | undefined): void;
  /** The span may own it as well as another may. */
  onTie(span: SpanNode, request: Request): void;
  onDecided(request: Request): void;
}

/** By context: the requests that are open or undecided, with what cancels the wait for their owner. */
type Pending = Map<SpanNode | undefined, Map<Request, (() => void) | undefined>>;

const keyOf = ({ span }: SpanNode): string => `${span.name}/${providerOf(span.attributes)}`;

/** Finds the owner of such a request: the model span that encloses it and ends with it. */
export class Strays {
  readonly #deadlines: Deadlines;
  readonly #listener: StraysListener;
  /** Open model spans that have no request. */
  readonly #watched = new Set<SpanNode>();
  readonly #doubted = new Set<SpanNode>();
  readonly #requests: Pending = new Map();
  /** Those that have their owner. They are apart so that they cost an ordinary model span nothing. */
  readonly #owned: Pending = new Map();
  /** The latest to have found its owner, until another span can no longer end with it. */
  #lastOwned: Request | undefined;
  /** Whether the last span of its kind turned out to be a call to somewhere else. */
  readonly #habits = new Map<string, boolean>();
  readonly #ties = new WeakMap<Request, { requests: Set<Request>; spans: number }>();
  #sweptAt = -Infinity;

  constructor(deadlines: Deadlines, listener: StraysListener) {
    this.#deadlines = deadlines;
    this.#listener = listener;
  }

  /** The model spans whose server may yet be named. */
  get unplaced(): SpanNode[] {
    return [...this.#watched].filter(({ work, reach }) => !work?.addressed && !reach);
  }

  /** @param late it was no model span at its start. */
  watch(node: SpanNode, work: Work, late: boolean): void {
    if (this.#watched.add(node).size > MAX_WATCHED) this.#watched.delete(this.#watched.values().next().value ?? node);
    if (!late && this.#habits.size === 0 && this.#requests.size === 0) return;
    const habit = this.#habits.get(keyOf(node));
    const hesitates = late && !addressOf(node.attributes) && !runsInProcess(providerOf(node.attributes));
    if (habit ?? hesitates) this.#doubt(node, work, hesitates).until = habit ? Infinity : node.start + GRACE_MILLIS;
    if (habit !== false && this.#hasFitting(node)) this.#doubt(node, work, hesitates).suspected = true;
  }

  awaitsRequest(context: SpanNode | undefined): boolean {
    for (const node of this.#near(context, this.#doubted)) if (!node.reach && isUnder(node, context)) return true;
    return false;
  }

  /** Until it is known whose it is, no span that may own it dilutes it, or takes from others while it is hosted. */
  add(request: Request): void {
    request.owned = request.owner?.work?.kind === 'model' && !request.context?.below?.size;
    if (request.owned) request.context = request.owner?.parent;
    const { context, owned } = request;
    const pending = this.#pendingOf(request);
    pending.set(context, (pending.get(context) ?? new Map()).set(request, undefined));
    const models = new Set<string | undefined>();
    for (const node of this.#near(context, owned ? this.#doubted : this.#watched)) {
      if (!node.work || !isUnder(node, context) || !this.#mayOwn(node, request)) continue;
      if (this.#habits.get(node.work.doubt?.key ?? keyOf(node)) === false) continue;
      models.add(modelOf(node.attributes));
      const wasActive = node.work.doubt?.active;
      this.#doubt(node, node.work, false).suspected = true;
      if (!wasActive) this.#listener.review(node);
    }
    if (models.size === 1 && !owned) [request.likelyModel] = models;
  }

  /** Returns whether it may be a stray, in which case the listener is told when that is decided. */
  requestEnded(request: Request, time: number): boolean {
    if (!this.#pendingOf(request).get(request.context)?.has(request)) return false;
    const [first, second] = this.#candidates(request, 2);
    const { span } = request.witness;
    const failed = hasErrorStatus(span) || httpStatusOf(span.attributes) >= 300;
    const sole = !second && first && isUnder(first, request.context);
    if (sole && first.work?.doubt && failed && (first.work.doubt.late || this.#mustOwn(first))) {
      first.work.doubt.retrying = true;
      this.#give(request, first);
    } else if (first) {
      const slow = first.work?.doubt?.late || this.#mustOwn(first);
      this.#wait(request, time + (slow ? SLOW_READER_MILLIS : GRACE_MILLIS + SLACK_MILLIS));
    } else this.#waitForUnannounced(request, time);
    return true;
  }

  /** Whether a span that ends now could own a request. */
  get expectsOwner(): boolean {
    return this.#requests.size > 0 || this.#owned.size > 0 || this.#lastOwned !== undefined;
  }

  /** Whether a span that ends now should first wait for a request that may be about to. */
  endsEarly(node: SpanNode, time: number): boolean {
    if (this.#requests.size === 0 && !node.work?.doubt) return false;
    const ends = [...this.#fitting(node)].map((request) => request.node.end);
    return ends.includes(undefined) && !ends.some((end) => end !== undefined && time - end < SLACK_MILLIS);
  }

  /** Call before the span's last review. */
  spanEnded(node: SpanNode, work: Work, time: number): void {
    const fitting = this.#requests.size > 0 || work.doubt ? [...this.#fitting(node)] : [];
    this.#watched.delete(node);
    if (fitting.length === 0 && !work.doubt) return;
    this.#doubted.delete(node);
    const mustOwn = this.#mustOwn(node);
    const inContext = node.reach && !work.doubt?.retrying;
    const gapOf = ({ node: { end = Infinity } }: Request): number => time - end;
    const near = fitting
      .filter((each) => gapOf(each) >= -SLACK_MILLIS && gapOf(each) <= (mustOwn ? SLOW_READER_MILLIS : GRACE_MILLIS))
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
    if (!inContext) this.#learn(work.doubt?.key ?? keyOf(node), node.reach !== undefined || !work.local);
    for (const request of fitting) {
      if (request.undecided && this.#candidates(request, 1).length === 0) this.#waitForUnannounced(request, time);
    }
  }

  /** Ends the doubts that have had their time. */
  review(time: number): void {
    if (time - this.#sweptAt > STALE_AFTER_MILLIS / 10) this.#forgetLeaked(time);
    if (time - (this.#lastOwned?.node.end ?? time) > UNANNOUNCED_MILLIS) this.#lastOwned = undefined;
    for (const node of this.#doubted) {
      const doubt = node.work?.doubt;
      if (node.reach && !doubt?.retrying) this.#doubted.delete(node);
      if (!doubt || node.reach || node.end !== undefined) continue;
      const leaked = node.work?.claim?.closed;
      if (!leaked && (time < doubt.until || this.#hasFitting(node))) continue;
      doubt.active = false;
      doubt.suspected = true;
      this.#doubted.delete(node);
      this.#listener.review(node);
    }
  }

  #forgetLeaked(time: number): void {
    this.#sweptAt = time;
    for (const requests of [...this.#requests.values(), ...this.#owned.values()]) {
      for (const request of requests.keys()) {
        if (!request.undecided && time - request.node.start > STALE_AFTER_MILLIS) this.#decide(request);
      }
    }
  }

  #doubt(node: SpanNode, work: Work, late: boolean): Doubt {
    work.doubt ??= { key: keyOf(node), until: -Infinity, late, active: true };
    work.doubt.active = true;
    this.#doubted.add(node);
    return work.doubt;
  }

  #learn(key: string, elsewhere: boolean): void {
    if (this.#habits.size >= MAX_HABITS) this.#habits.clear();
    this.#habits.set(key, elsewhere);
  }

  /** Its model cannot be in this process. */
  #mustOwn({ work, attributes }: SpanNode): boolean {
    const provider = providerOf(attributes);
    if (work?.doubt && this.#habits.get(work.doubt.key)) return true;
    return provider !== undefined && !/llama[._-]?cpp/i.test(provider) && !runsInProcess(provider);
  }

  /** The smaller of two sets that both hold what is sought. */
  #near(context: SpanNode | undefined, all: Set<SpanNode>): Iterable<SpanNode> {
    if (!context) return all;
    return (context.below?.size ?? 0) < all.size ? [...(context.below ?? [])].filter((node) => all.has(node)) : all;
  }

  /** The spans that may own it: those beneath its context, or failing any, those that may be misplaced. */
  #candidates(request: Request, most: number): SpanNode[] {
    const found = this.#candidatesBeneath(request, most);
    if (found.length > 0) return found;
    for (const node of this.#doubted) {
      if (this.#mayOwn(node, request) && this.#mayBeMisplaced(node) && found.push(node) === most) break;
    }
    return found;
  }

  #candidatesBeneath(request: Request, most: number): SpanNode[] {
    const found = new Set<SpanNode>();
    for (const all of request.owned ? [this.#doubted] : [this.#doubted, this.#watched]) {
      for (const node of this.#near(request.context, all)) {
        if (!isUnder(node, request.context) || !this.#mayOwn(node, request)) continue;
        if (found.add(node).size === most) return [...found];
      }
    }
    return [...found];
  }

  /** A callback made it, and no request of its ancestors is for it alone. */
  #mayBeMisplaced(node: SpanNode): boolean {
    if (!node.work?.doubt?.late || !(this.#mustOwn(node) || node.sender)) return false;
    for (const request of this.#fittingAbove(node)) if (this.#candidatesBeneath(request, 2).length < 2) return false;
    return true;
  }

  #hasFitting(node: SpanNode): boolean {
    return !this.#fitting(node).next().done;
  }

  /** The requests of which it is a candidate. */
  *#fitting(node: SpanNode): Generator<Request> {
    if (node.reach && !node.work?.doubt?.retrying) return;
    yield* this.#fittingAbove(node);
    if (!this.#mayBeMisplaced(node)) return;
    for (const [context, requests] of [...this.#requests, ...this.#owned]) {
      for (const request of isUnder(node, context) ? [] : requests.keys()) {
        if (this.#mayOwn(node, request) && this.#candidatesBeneath(request, 1).length === 0) yield request;
      }
    }
  }

  *#fittingAbove(node: SpanNode): Generator<Request> {
    let context: SpanNode | undefined = node;
    while (context) {
      context = context.parent;
      for (const pending of node.work?.doubt ? [this.#requests, this.#owned] : [this.#requests]) {
        for (const request of pending.get(context)?.keys() ?? []) if (this.#mayOwn(node, request)) yield request;
      }
    }
  }

  #mayOwn(node: SpanNode, request: Request): boolean {
    const { work, reach, attributes } = node;
    const { address, route } = request.post;
    if (work?.kind !== 'model' || (reach && !work.doubt?.retrying)) return false;
    if (request.owned && !work.doubt?.late) return false;
    // An SDK gives a backdated start in whole milliseconds.
    if (node.start > request.node.start + 1 && !this.#mayTrail(node, request)) return false;
    const named = addressOf(attributes);
    if (named) return isAt(address, named);
    return route === 'unknown' ? work.doubt !== undefined : !runsInProcess(providerOf(attributes));
  }

  #mayTrail(node: SpanNode, { node: { start, end = Infinity }, witness }: Request): boolean {
    const answered = Math.min(witness.span.wire?.headersAt ?? end, end);
    if (node.start > Math.min(start + SLOW_READER_MILLIS, answered + SLACK_MILLIS)) return false;
    return node.work?.doubt?.late || this.#mustOwn(node);
  }

  /** Two tracers may each describe one call. */
  #repeatsLast(node: SpanNode, time: number): boolean {
    const last = this.#lastOwned;
    if (!last || !node.work?.doubt?.late || time - (last.node.end ?? time) > UNANNOUNCED_MILLIS) return false;
    return isUnder(node, last.context) && this.#mayOwn(node, last);
  }

  #pendingOf({ owned }: Request): Pending {
    return owned ? this.#owned : this.#requests;
  }

  #wait(request: Request, until: number): void {
    const requests = this.#pendingOf(request).get(request.context);
    request.undecided = true;
    requests?.get(request)?.();
    requests?.set(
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
    const candidates = request.post.route === 'unknown' ? [] : this.#candidates(request, MAX_WATCHED);
    for (const node of candidates) {
      const doubt = node.work?.doubt;
      if (doubt && (doubt.late || this.#mustOwn(node))) Object.assign(doubt, { missed: true, until: Infinity });
    }
    this.#decide(request);
  }

  #decide(request: Request): void {
    const pending = this.#pendingOf(request);
    const requests = pending.get(request.context);
    requests?.get(request)?.();
    requests?.delete(request);
    if (requests?.size === 0) pending.delete(request.context);
    if (request.owner && request.node.end !== undefined) this.#lastOwned = request;
    request.undecided = false;
    this.#listener.onDecided(request);
  }
}
