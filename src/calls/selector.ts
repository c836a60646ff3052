import type { Address } from '../model/address.ts';
import { messageOf, type Problem, problem } from '../model/problems.ts';
import {
  addressOf,
  hasInferenceName,
  isPost,
  isTool,
  modelOf,
  modelOperation,
  type Post,
  providerOf,
  readPost,
} from './conventions.ts';
import { type Activity, PAUSED, WORKING } from './nesting.ts';
import { type Call, type Route, Router } from './router.ts';
import type { Rules } from './rules.ts';
import type { SpanRecord } from './span.ts';
import type { SpanNode, Work, WorkKind } from './span-node.ts';

const MAX_REMEMBERED_CALLS = 200;
const BACKGROUND: Activity = { state: 'background', group: 0 };

/** Decides which spans are GPU work, and on what terms each claims. */
export class Selector {
  readonly #spans: Rules['spans'];
  readonly #stages: boolean;
  readonly #router: Router;
  readonly #warn: (warning: Problem) => void;
  /** Some clients name their server only as a call ends, so the last call's address is a guess at the next one's. */
  readonly #lastAddress = new Map<string, Address>();
  #lastNoted: Route | undefined;

  constructor({ spans, servers, stages = false, isOwnHost }: Rules, warn: (warning: Problem) => void) {
    this.#spans = spans;
    this.#router = new Router(servers, isOwnHost);
    this.#stages = stages;
    this.#warn = warn;
  }

  /** @param covered it is a POST whose work another span already claims. */
  kindOf({ name, kind, attributes, served }: SpanRecord, covered: boolean): WorkKind | undefined {
    if (served) return 'served';
    if (this.#spans !== 'inference') {
      if (!this.#chosen({ name, kind, attributes })) return undefined;
      if (modelOperation(attributes)) return 'model';
      return isPost(kind, attributes) && readPost(attributes).operation ? 'request' : 'marked';
    }
    if (modelOperation(attributes)) return 'model';
    if (hasInferenceName(name, kind) && !isTool(attributes)) return 'marked';
    return !covered && isPost(kind, attributes) && readPost(attributes).operation ? 'request' : undefined;
  }

  isLocalInference(post: Post): boolean {
    return post.operation !== undefined && post.address !== undefined && this.#router.route(post).where === 'local';
  }

  raiseLimit(queue: string, limit: number): void {
    this.#router.raiseLimit(queue, limit);
  }

  /** Also notes on `work` where it runs, and why it is skipped. */
  activityOf(node: SpanNode, work: Work, ending: boolean): Activity {
    const activity = work.kind === 'stage' ? undefined : this.#activityOfWork(node, work, ending);
    work.measured = work.local || this.#stages;
    if (activity && (work.local || !this.#stages)) return activity;
    // Marked work is divided among the stages inside it. A call is not, since it is the call that has a place in a queue.
    let above = node.parent;
    while (above && !above.work?.local) above = above.parent;
    return above?.work?.kind === 'marked' && above.end === undefined ? WORKING : BACKGROUND;
  }

  #activityOfWork(node: SpanNode, work: Work, ending: boolean): Activity {
    const { attributes } = node;
    const post = work.kind === 'request' ? readPost(attributes) : work.post;
    const call: Call = {
      address: (work.kind === 'request' ? undefined : addressOf(attributes)) ?? post?.address,
      provider: providerOf(attributes),
      model: modelOf(attributes),
      ollamaPath: post?.ollamaPath,
    };
    // With no address, a request is not known to be anything.
    const route: Route =
      work.kind === 'request' && !call.address ? { where: 'remote', group: 0 } : this.#router.route(call);
    const { orphaned } = node;
    work.route = route;
    const chosen = work.kind === 'marked' || this.#spans !== 'inference';
    work.local = chosen || route.where === 'local';
    work.addressed = call.address !== undefined;
    work.skipped = !work.local && route.nearby ? 'not_in_servers' : undefined;
    if (ending) this.#noteEnd(work, call);
    if (ending && work.kind === 'request' && work.local && post?.endsEarly && !node.below) {
      this.#warn(problem('stream_unfollowed', "A call is measured only until its headers, where Next.js's span ends"));
    }
    if (!work.local) return this.#unproven(route, call, orphaned);

    if (work.kind === 'marked') {
      // Requests to servers on different GPUs leave it no better guess than all of them.
      if (call.address || call.model) work.group = (work.group ?? route.group) === route.group ? route.group : 0;
      const waiting = work.openPosts === 0;
      const state = work.openPosts ? 'in_flight' : 'working';
      return {
        state,
        group: work.group ?? 0,
        server: work.openPosts ? route.server : undefined,
        queue: waiting ? undefined : route.queue,
        orphaned,
      };
    }
    const open = work.kind === 'request' ? 1 : work.openPosts;
    const state = open === undefined ? 'working' : open > 0 ? 'in_flight' : 'paused';
    return { state, group: route.group, server: route.server, queue: route.queue, orphaned };
  }

  #unproven(route: Route, call: Call, orphaned: boolean): Activity {
    if (route.where === 'remote') return PAUSED;
    const address = this.#lastAddress.get(`${call.provider}/${call.model}`);
    const guess = address && this.#router.route({ ...call, address });
    if (guess?.where !== 'local') return { state: 'tentative', group: 0 };
    return { state: 'working', group: guess.group, server: guess.server, queue: guess.queue, orphaned };
  }

  #noteEnd(work: Work, { address, provider, model }: Call): void {
    if (!address) return;
    if (work.skipped) {
      const where = address.port === undefined ? address.host : `${address.host}:${address.port}`;
      this.#warn(problem('not_in_servers', `Calls to ${where} are not measured`));
    }
    if (work.kind !== 'model' || work.post || work.route === this.#lastNoted) return;
    this.#lastNoted = work.route;
    if (this.#lastAddress.size >= MAX_REMEMBERED_CALLS) this.#lastAddress.clear();
    this.#lastAddress.set(`${provider}/${model}`, address);
  }

  #chosen(span: SpanRecord): boolean {
    try {
      return typeof this.#spans !== 'function' || Boolean(this.#spans(span));
    } catch (error) {
      this.#warn(problem('callback_failed', `The spans predicate threw: ${messageOf(error)}`));
      return false;
    }
  }
}
