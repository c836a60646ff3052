import { isAt } from '../model/address.ts';
import { addressOf, isTool, modelOperation, type Post, providerOf, readPost, runsInProcess } from './conventions.ts';
import type { Selector } from './selector.ts';
import { SpanKind } from './span.ts';
import { Reach, Request, type SpanNode, Work } from './span-node.ts';

/** How the requests have a span looked at again, as of a date. */
export type Review = (node: SpanNode, time: number) => void;

/** A process may lose the CPU between two steps of one turn. */
const TURN_MILLIS = 1000;

const samePlace = (a: Post, b: Post): boolean => a.path === b.path && a.address?.port === b.address?.port;
const isCall = ({ work }: SpanNode): boolean => work?.kind === 'model' || work?.kind === 'marked';

/** Makes one request of each POST's witnesses, and tells the spans in whose context it was made. */
export class Requests {
  /** When the latest request was made. */
  latestStart = -Infinity;
  readonly #selector: Selector;
  readonly #review: Review;
  readonly #awaitsRequest: (context: SpanNode | undefined) => boolean;
  /** Witnesses that are siblings start in one turn, so only the latest request can be theirs. */
  #latest: Request | undefined;

  /** @param awaitsRequest whether a model span that is not active, beneath that context, seems about to make one. */
  constructor(selector: Selector, review: Review, awaitsRequest: (context: SpanNode | undefined) => boolean) {
    this.#selector = selector;
    this.#review = review;
    this.#awaitsRequest = awaitsRequest;
  }

  /** Gives the request if it is a new one, and to a model. */
  notice(witness: SpanNode): Request | undefined {
    const post = readPost(witness.attributes);
    if (post.route === 'never' || !post.address || this.#join(witness, post)) return undefined;
    let context = witness.parent;
    while (context?.request) context = context.parent;
    const local = this.#selector.isLocal(post);
    const owner = this.#ownerAbove(context, post.route !== 'unknown' || !local);
    const underModel = owner?.work?.kind === 'model' && this.#mayBeCallOf(owner, post);
    const expected = underModel || ((post.route === 'bare' || !local) && this.#awaitsRequest(context));
    if (!this.#selector.takes(witness.span, post, owner, expected)) return undefined;

    const request = new Request(witness, post, context);
    const isOwn = underModel || (owner?.work?.kind !== 'model' && local) || post.route === 'inference';
    if (isOwn) request.owner = owner;
    witness.request = request;
    this.#latest = request;
    this.latestStart = witness.start;
    if (isOwn) this.reach(context, post, local, true);
    return request;
  }

  ended(request: Request, time: number): void {
    if (this.#latest === request) this.#latest = undefined;
    const { owner, post, node } = request;
    if (owner?.work?.kind !== 'named' || !owner.reach?.hosted || this.#selector.isLocal(post)) return;
    owner.reach.hosted--;
    owner.reach.hostedMillis += time - node.start;
    if (owner.end === undefined) this.#review(owner, time);
  }

  /**
   * Tells `from` and the spans around it where a request of theirs goes. A model span then claims nothing itself.
   * @param sent it is being made now, in the context of `from`.
   */
  reach(from: SpanNode | undefined, post: Post | undefined, local: boolean, sent = false): void {
    let opened = Number(sent && !local);
    for (let node = from; node && !isTool(node.attributes); node = node.parent) {
      if (node.end !== undefined && node !== from) continue;
      const { work, reach = new Reach() } = node;
      const first = !node.reach;
      node.reach = reach;
      if (local || !reach.local) reach.post = post ?? reach.post;
      reach.local ||= local;
      reach.sent ||= sent;
      if (!work) continue;
      if (work.kind === 'named') [reach.hosted, opened] = [reach.hosted + opened, 0];
      if (node.end === undefined) this.#review(node, work.kind === 'model' ? node.start : this.latestStart);
      if (work.kind === 'marked') break;
      if (!first || work.kind !== 'model') continue;
      for (const step of node.below ?? []) if (step.work?.kind === 'named') this.#review(step, step.start);
    }
  }

  /** A request may be seen by the process itself, by an HTTP instrumentation, and by a framework around that. */
  #join(witness: SpanNode, post: Post): boolean {
    const { wire } = witness.span;
    const fits = (request: Request | undefined): request is Request =>
      !!request && request.node.end === undefined && samePlace(request.post, post);
    const outer = witness.parent?.request;
    const latest = this.#latest;
    const lacksWire = (request: Request): boolean => !request.witness.span.wire;
    let request: Request;
    if (fits(outer) && (lacksWire(outer) || !wire)) request = outer;
    else if (
      fits(latest) &&
      Math.abs(witness.start - latest.node.start) < TURN_MILLIS &&
      (wire
        ? lacksWire(latest) && latest.witness.parent === witness.parent
        : latest.node.span.wire && latest.node.parent === witness.parent)
    )
      request = latest;
    else return false;

    witness.request = request;
    if (wire || lacksWire(request)) request.witness = witness;
    if (wire) return true;
    const { node } = request;
    node.span = witness.span;
    node.parent = witness;
    if (node.work?.claim) witness.below = new Set([node]);
    return true;
  }

  /**
   * The nearest call or marked work. A span that only has a telling name is a step of any model call around it.
   * @param presumes a client span with no attributes yet is taken for a model span, as some get them only as they end.
   */
  #ownerAbove(context: SpanNode | undefined, presumes: boolean): SpanNode | undefined {
    let named: SpanNode | undefined;
    for (let above = context; above && !isTool(above.attributes); above = above.parent) {
      if (above.end !== undefined || above.request) continue;
      if (!above.work) this.#review(above, above.start);
      if (!above.work && presumes && this.#selector.followsConventions && isBlankClient(above)) {
        above.work = new Work('model');
      }
      if (isCall(above)) return above.work?.kind === 'model' ? above : (named ?? above);
      if (above.work?.kind === 'named') named ??= above;
    }
    return named;
  }

  /** A POST to an unknown route is a model span's call only if nothing says that the model is somewhere else. */
  #mayBeCallOf({ attributes, reach }: SpanNode, { route, address }: Post): boolean {
    if (route !== 'unknown') return true;
    const named = addressOf(attributes);
    if (named) return isAt(address, named);
    return !reach?.local && !(modelOperation(attributes) && runsInProcess(providerOf(attributes)));
  }
}

function isBlankClient({ span }: SpanNode): boolean {
  return span.kind === SpanKind.CLIENT && Object.keys(span.attributes).length === 0;
}
