import type { Address } from '../model/address.ts';
import { messageOf, type Problem, problem } from '../model/problems.ts';
import {
  addressOf,
  hasInferenceName,
  httpStatusOf,
  isPost,
  isTool,
  modelOf,
  modelOperation,
  type Post,
  providerOf,
  readPost,
} from './conventions.ts';
import { Hints } from './hints.ts';
import { type Activity, PAUSED, WORKING } from './nesting.ts';
import { type Call, type Route, Router } from './router.ts';
import type { Rules } from './rules.ts';
import type { SpanRecord } from './span.ts';
import type { Request, SpanNode, Work, WorkKind } from './span-node.ts';

const MAX_REMEMBERED_CALLS = 200;
/** A span that is GPU work only by its name is none if it spent this much of its time on hosted calls. */
const HOSTED_PART = 0.8;
const BACKGROUND: Activity = { state: 'background', group: 0 };
const TENTATIVE: Activity = { state: 'tentative', group: 0 };

function callOf({ attributes }: SpanNode, post: Post | undefined): Call {
  return {
    address: post?.address ?? addressOf(attributes),
    provider: providerOf(attributes),
    model: modelOf(attributes),
    ollamaPath: post?.ollamaPath,
  };
}

function callOfRequest({ owner, post, likelyModel }: Request): Call {
  const call = owner ? callOf(owner, post) : { address: post.address, ollamaPath: post.ollamaPath };
  return likelyModel ? { ...call, model: likelyModel } : call;
}

/** A model call that has made a request is done by its server, and not by the steps that describe it. */
function isStepOfRequest(node: SpanNode): boolean {
  for (let above = node.parent; above && !isTool(above.attributes); above = above.parent) {
    if (above.work?.kind === 'model') return above.reach !== undefined;
  }
  return false;
}

/** Decides which spans and requests are GPU work, and on what terms each claims. */
export class Selector {
  /** The `spans` option leaves the choice to us. */
  readonly followsConventions: boolean;
  readonly #spans: Rules['spans'];
  readonly #stages: boolean;
  readonly #router: Router;
  readonly #hints: Hints;
  readonly #warn: (warning: Problem) => void;
  /** Some clients name their server only as a call ends, so the last call's address is a guess at the next one's. */
  readonly #lastAddress = new Map<string, Address>();
  #lastNoted: Route | undefined;

  constructor({ spans, servers, stages = false, isOwnHost }: Rules, warn: (warning: Problem) => void) {
    this.followsConventions = spans === 'inference';
    this.#spans = spans;
    this.#router = new Router(servers, isOwnHost);
    this.#hints = new Hints(warn);
    this.#stages = stages;
    this.#warn = warn;
  }

  kindOf(span: SpanRecord): WorkKind | undefined {
    const { name, kind, attributes, served } = span;
    if (served) return 'served';
    if (!this.followsConventions && !this.#chosen(span)) return undefined;
    if (modelOperation(attributes)) return 'model';
    if (!this.followsConventions) return 'marked';
    return hasInferenceName(name, kind) && !isTool(attributes) ? 'named' : undefined;
  }

  mayBeRequest({ kind, attributes }: SpanRecord): boolean {
    return isPost(kind, attributes) && ['inference', 'bare'].includes(readPost(attributes).route);
  }

  isLocal({ address }: Post): boolean {
    return this.#router.route({ address }).where === 'local';
  }

  /** Whether a POST is a request to a model. It is `expected` if a model span may have made it. */
  takes(witness: SpanRecord, post: Post, owner: SpanNode | undefined, expected: boolean): boolean {
    if (post.route !== 'inference' && !expected) {
      if (post.route !== 'bare') return false;
      const { where, listed } = this.#router.route({ address: post.address });
      if (where === 'local' && !listed && !owner) this.#hints.unlistedRoute(post);
      if (!listed) return false;
    }
    return this.followsConventions || owner !== undefined || this.#chosen(witness);
  }

  /** Whether a span that witnesses a request is no work, and no stage, by itself. */
  standsFor(node: SpanNode, { owner, post }: Request): boolean {
    if (node.span.wire || (this.followsConventions && !this.#stages)) return true;
    return this.#stages ? owner !== undefined : this.isLocal(post);
  }

  /** Its owner may have named a model that is hosted only as it ended. */
  staysLocal(request: Request): boolean {
    const { owner, post } = request;
    const call = owner ? callOf(owner, post) : callOfRequest(request);
    const route = this.#router.route(call);
    if (route.where === 'local') this.#hints.noteLocal(call, route);
    return route.where === 'local';
  }

  raiseLimit(queue: string, limit: number): void {
    this.#router.raiseLimit(queue, limit);
  }

  /** Also notes on `work` where it runs, and why it is skipped. `end` is given at its last review. */
  activityOf(node: SpanNode, work: Work, end: number | undefined): Activity {
    if (work.kind === 'request' && node.request) return this.#activityOfRequest(node.request, work, end);
    const activity =
      work.kind === 'stage'
        ? undefined
        : work.kind === 'model'
          ? this.#activityOfModel(node, work, end)
          : this.#activityOfMarked(node, work, end);
    work.measured = work.local || this.#stages;
    if (activity && (work.local || !this.#stages)) return activity;
    work.delegated = false;
    // Marked work is divided among the stages inside it. A call is not, since it is the call that has a place in a queue.
    let above = node.parent;
    while (above && !above.work?.local) above = above.parent;
    const inMarked = above?.work?.kind === 'marked' || above?.work?.kind === 'named';
    return inMarked && above?.end === undefined ? WORKING : BACKGROUND;
  }

  #place(work: Work, call: Call, chosen: boolean, end: number | undefined): Route {
    const route = this.#router.route(call);
    work.route = route;
    work.local = chosen || route.where === 'local';
    work.addressed = call.address !== undefined;
    work.skipped = !work.local && route.nearby ? 'not_in_servers' : undefined;
    if (work.skipped && end !== undefined) this.#hints.notInServers(call);
    return route;
  }

  #activityOfRequest(request: Request, work: Work, end: number | undefined): Activity {
    const { group, server, queue } = this.#place(work, callOfRequest(request), false, end);
    const { wire, attributes } = request.witness.span;
    // A redirect does no work, and the request that follows it is the call.
    const redirected = Math.floor(httpStatusOf(attributes) / 100) === 3;
    work.measured = work.local && !redirected;
    if (!work.local) return PAUSED;
    return wire?.silent ? { state: 'silent', group } : { state: 'in_flight', group, server, queue };
  }

  #activityOfModel(node: SpanNode, work: Work, end: number | undefined): Activity {
    const { reach, orphaned } = node;
    work.delegated = reach !== undefined && (reach.local || this.followsConventions);
    const call = callOf(node, reach?.post);
    const route = this.#place(work, call, !this.followsConventions, end);
    if (work.delegated) {
      work.local &&= reach?.post !== undefined;
      return PAUSED;
    }
    if (end !== undefined) this.#noteEnd(call, route);
    if (!work.local && route.where === 'remote') return PAUSED;
    if (work.doubt?.active) return work.local ? { state: 'doubted', group: route.group } : TENTATIVE;
    const { where, group, server, queue } = work.local ? route : this.#guess(call, route);
    return work.local || where === 'local' ? { state: 'working', group, server, queue, orphaned } : TENTATIVE;
  }

  #activityOfMarked(node: SpanNode, work: Work, end: number | undefined): Activity {
    const { reach, orphaned } = node;
    const call = callOf(node, reach?.local ? reach.post : undefined);
    const route = this.#place(work, call, true, end);
    if (work.kind === 'named') {
      const hostedThroughout =
        reach && !reach.local && end && (reach.hosted > 0 || reach.hostedMillis > HOSTED_PART * (end - node.start));
      work.local = !hostedThroughout && !isStepOfRequest(node);
      if (!work.local || reach?.hosted) return PAUSED;
      if (work.doubt) return { state: 'doubted', group: route.group };
    }
    // Requests to servers on different GPUs leave it no better guess than all of them.
    if (call.address || call.model) work.group = (work.group ?? route.group) === route.group ? route.group : 0;
    return { state: 'working', group: work.group ?? 0, queue: reach?.local ? undefined : route.queue, orphaned };
  }

  #guess(call: Call, route: Route): Route {
    const address = this.#lastAddress.get(`${call.provider}/${call.model}`);
    return address ? this.#router.route({ ...call, address }) : route;
  }

  #noteEnd(call: Call, route: Route): void {
    if (!call.address || route === this.#lastNoted) return;
    this.#lastNoted = route;
    if (route.where === 'local') this.#hints.noteLocal(call, route);
    if (this.#lastAddress.size >= MAX_REMEMBERED_CALLS) this.#lastAddress.clear();
    this.#lastAddress.set(`${call.provider}/${call.model}`, call.address);
  }

  #chosen({ name, kind, attributes }: SpanRecord): boolean {
    try {
      return typeof this.#spans !== 'function' || Boolean(this.#spans({ name, kind, attributes }));
    } catch (error) {
      this.#warn(problem('callback_failed', `The spans predicate threw: ${messageOf(error)}`));
      return false;
    }
  }
}
