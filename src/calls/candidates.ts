import { isAt } from '../model/address.ts';
import { addressOf, mayRunInProcess, providerOf, runsInProcess } from './conventions.ts';
import { isUnder, type Request, SLACK_MILLIS, type SpanNode } from './span-node.ts';

/** A span that must have a request may start or end this long after it, as its callback or its reader may be slow. */
export const SLOW_MILLIS = 1400;
/** Of the spans in no doubt, only the newest are thought of when a request starts. */
export const MAX_WATCHED = 100;
const MAX_HABITS = 200;

type ByContext = Map<SpanNode | undefined, Set<Request>>;

/**
 * Which open model spans may own which requests, going by their places and starts. A span is mostly beneath its
 * request's context, but a queue of callbacks may start it late, and beneath another caller's span.
 */
export class Candidates {
  /** Open model spans that have no request. */
  readonly watched = new Set<SpanNode>();
  readonly doubted = new Set<SpanNode>();
  /** The requests that are open or undecided. Those that are `owned` are apart, to cost an ordinary span nothing. */
  readonly #strays: ByContext = new Map();
  readonly #owned: ByContext = new Map();
  readonly #habits = new Map<string, boolean>();

  get hasRequests(): boolean {
    return this.#strays.size > 0 || this.#owned.size > 0;
  }

  get hasStrays(): boolean {
    return this.#strays.size > 0;
  }

  get requests(): Request[] {
    return [...this.#strays.values(), ...this.#owned.values()].flatMap((requests) => [...requests]);
  }

  watch(node: SpanNode): void {
    if (this.watched.add(node).size > MAX_WATCHED) this.watched.delete(this.watched.values().next().value ?? node);
  }

  add(request: Request): void {
    const all = request.owned ? this.#owned : this.#strays;
    all.set(request.context, (all.get(request.context) ?? new Set()).add(request));
  }

  has(request: Request): boolean {
    return (request.owned ? this.#owned : this.#strays).get(request.context)?.has(request) ?? false;
  }

  delete(request: Request): void {
    const all = request.owned ? this.#owned : this.#strays;
    const requests = all.get(request.context);
    if (requests?.delete(request) && requests.size === 0) all.delete(request.context);
  }

  /** Whether the last span of its kind turned out to be a call to somewhere else. */
  habitOf(node: SpanNode): boolean | undefined {
    return this.#habits.size > 0 ? this.#habits.get(keyOf(node)) : undefined;
  }

  learn(node: SpanNode, elsewhere: boolean): void {
    if (this.#habits.size >= MAX_HABITS) this.#habits.clear();
    this.#habits.set(keyOf(node), elsewhere);
  }

  /** Its model cannot be in this process. */
  mustOwn(node: SpanNode): boolean {
    const provider = providerOf(node.attributes);
    if (node.work?.doubt && this.habitOf(node)) return true;
    return provider !== undefined && !mayRunInProcess(provider);
  }

  /** The spans that may own it: those beneath its context, or failing any, those that may be misplaced. */
  spansFor(request: Request, most: number): SpanNode[] {
    const found = this.#spansBeneath(request, most);
    if (found.length > 0) return found;
    for (const node of this.doubted) {
      if (this.mayOwn(node, request) && this.#mayBeMisplaced(node) && found.push(node) === most) break;
    }
    return found;
  }

  #spansBeneath(request: Request, most: number): SpanNode[] {
    const found = new Set<SpanNode>();
    for (const all of request.owned ? [this.doubted] : [this.doubted, this.watched]) {
      for (const node of beneath(request.context, all)) {
        if (this.mayOwn(node, request) && found.add(node).size === most) return [...found];
      }
    }
    return [...found];
  }

  /** The requests for which `spansFor` gives this span. */
  *requestsFor(node: SpanNode): Generator<Request> {
    if (node.reach && !node.work?.doubt?.retrying) return;
    yield* this.#requestsAbove(node);
    if (!this.#mayBeMisplaced(node)) return;
    for (const [context, requests] of [...this.#strays, ...this.#owned]) {
      for (const request of isUnder(node, context) ? [] : requests) {
        if (this.mayOwn(node, request) && this.#spansBeneath(request, 1).length === 0) yield request;
      }
    }
  }

  /** The local requests that a span encloses, that have ended since then, and that have no owner or candidate. */
  unclaimedWithin(node: SpanNode, since: number): Request[] {
    const found: Request[] = [];
    for (let context: SpanNode | undefined = node; context && this.hasStrays; ) {
      context = context.parent;
      for (const request of this.#strays.get(context) ?? []) {
        const { start, end = -Infinity, work } = request.node;
        if (!work?.local || start < node.start || end < since || request.owner || request.common) continue;
        if (this.spansFor(request, 1).length === 0) found.push(request);
      }
    }
    return found;
  }

  /** Wherever the two are in the tree. */
  mayOwn(node: SpanNode, request: Request): boolean {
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
    if (node.start > Math.min(start + SLOW_MILLIS, answered + SLACK_MILLIS)) return false;
    return node.work?.doubt?.late || this.mustOwn(node);
  }

  /** A callback made it, and no request of its ancestors is for it alone. */
  #mayBeMisplaced(node: SpanNode): boolean {
    if (!node.work?.doubt?.late || !(this.mustOwn(node) || node.sender)) return false;
    for (const request of this.#requestsAbove(node)) if (this.#spansBeneath(request, 2).length < 2) return false;
    return true;
  }

  *#requestsAbove(node: SpanNode): Generator<Request> {
    let context: SpanNode | undefined = node;
    while (context) {
      context = context.parent;
      for (const all of node.work?.doubt ? [this.#strays, this.#owned] : [this.#strays]) {
        for (const request of all.get(context) ?? []) if (this.mayOwn(node, request)) yield request;
      }
    }
  }
}

/** What spans like it are remembered by. Its name and provider may change, so it is fixed when it is first doubted. */
export function keyOf({ work, span }: SpanNode): string {
  return work?.doubt?.key ?? `${span.name}/${providerOf(span.attributes)}`;
}

/** Those of `all` that are beneath a context, found through the smaller of the two sets that hold them. */
export function* beneath(context: SpanNode | undefined, all: Set<SpanNode>): Generator<SpanNode> {
  const near = context && (context.below?.size ?? 0) < all.size ? (context.below ?? []) : all;
  for (const node of near) if (all.has(node) && isUnder(node, context)) yield node;
}
