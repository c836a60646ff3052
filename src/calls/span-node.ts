import type { Prefill } from '../ledger/terms.ts';
import type { Usage } from '../ledger/usage.ts';
import type { Subtree } from './attributes.ts';
import type { Post } from './conventions.ts';
import type { NestedClaim } from './nesting.ts';
import type { PrefillRate } from './prefill-rate.ts';
import type { Route } from './router.ts';
import type { Share } from './shares.ts';
import type { Attributes, SpanRecord } from './span.ts';

/** A client may stop reading at the last token, and so end its span this long before its request ends. */
export const SLACK_MILLIS = 50;

/**
 * - `marked`: said to be GPU work, by `withGpuSpan` or the `spans` option.
 * - `named`: taken for GPU work by its name alone.
 * - `model`: a call to a model, which may run anywhere.
 * - `request`: an outgoing request to a model. Its node is no span.
 * - `served`: a request as its server on this machine reports it.
 * - `stage`: any other span of a profile.
 */
export type WorkKind = 'marked' | 'named' | 'model' | 'request' | 'served' | 'stage';

/** The state of a span that is, or may turn out to be, GPU work. */
export class Work {
  kind: WorkKind;
  claim: NestedClaim | undefined;
  route: Route | undefined;
  prompt: Prompt | undefined;
  /** Whether it is GPU work on this machine, as far as is known. */
  local = false;
  /** It gets figures: it is local, or a stage. */
  measured = false;
  /** Its requests claim for it, so it keeps nothing of its own claim. */
  delegated = false;
  skipped: string | undefined;
  /** It has named its server. */
  addressed = false;
  /** The GPUs of its requests so far. */
  group: number | undefined;
  /** A model span that may own a request outside its context. */
  doubt: Doubt | undefined;
  /** The ancestors that await its share. */
  heirs: SpanNode[] | undefined;
  /** The model call that it is a step of. */
  outer: Work | undefined;
  settled = false;
  /** Its own claim's. */
  usage: Usage | undefined;
  counted = false;
  hasMeasuredBelow = false;
  /** Measured work beneath it went on after its end. */
  outlived = false;
  /** A call that was presumed to wait for it ran beside it. */
  overtaken = false;
  /** Its tokens repeat those of a call that ended inside it. */
  tokensBelow = false;
  /** What the steps inside this model call used. */
  steps: Subtree | undefined;

  constructor(kind: WorkKind) {
    this.kind = kind;
  }
}

/** What was predicted of a call's prompt as it was sent. */
export interface Prompt {
  bytes: number;
  rate: PrefillRate;
  blind: Prefill;
  streamed: Prefill;
  /** Cancels the reviews at moments that were known in advance. */
  planned: (() => void)[];
}

export interface Doubt {
  /** What spans like it are remembered by. */
  key: string;
  /** Until then it claims only what nobody else does. */
  until: number;
  /** It got its attributes after its start, as from a framework's callback. */
  late: boolean;
  /** It has stood back for a request that might be its own, and one of those found no owner. */
  suspected?: boolean;
  missed?: boolean;
  /** Its request failed, so another may follow. */
  retrying?: boolean;
  active: boolean;
}

/** What is known of the requests beneath a span. */
export class Reach {
  /** The latest to a local server, or else the latest. There is none if it is not known which was the span's. */
  post: Post | undefined;
  local = false;
  /** One was made in the span's context, or in that of a span beneath it. */
  sent = false;
  /** How many hosted ones are open, and how long those that have ended took. */
  hosted = 0;
  hostedMillis = 0;
}

/** One outgoing POST, however many witnesses it has: the process's own view of it, and any spans that stand for it. */
export class Request {
  /** It holds the claim, and lies beneath those spans. */
  readonly node: SpanNode;
  readonly post: Post;
  /** The span in whose context it was made or, if it is `owned`, its owner was started. */
  context: SpanNode | undefined;
  /** The witness that knows best when it ends. */
  witness: SpanNode;
  /** The call or marked work whose figures it gives. */
  owner: SpanNode | undefined;
  /** It was made in its model span's context, so another that describes it only repeats that one. */
  owned = false;
  /** Its owner's span was started beneath another caller's, so the request says whose call it is. */
  misplaced = false;
  /** Of the spans that may own it, where they agree. */
  likelyModel: string | undefined;
  /** A model span outside its context may yet turn out to own it. */
  undecided = false;
  /** The ancestors that the spans which may equally own it have in common. They await its share. */
  common: SpanNode[] | undefined;
  /** A span has its share as its own. */
  shown = false;

  constructor(witness: SpanNode, post: Post, context: SpanNode | undefined) {
    const parent = witness.span.wire ? witness.parent : witness;
    this.node = new SpanNode(witness.span, parent, witness.start, false, witness.ends);
    this.node.work = new Work('request');
    this.node.request = this;
    this.node.noticed = true;
    this.post = post;
    this.context = context;
    this.witness = witness;
  }
}

/** Every span is under no context. */
export function isUnder(node: SpanNode, context: SpanNode | undefined): boolean {
  let above = node.parent;
  while (above && above !== context) above = above.parent;
  return above === context;
}

/** One span, and its place among this process's spans. Times are on the monotonic clock. */
export class SpanNode {
  span: SpanRecord;
  /** The nearest ancestor that was still open when this was last looked at. */
  parent: SpanNode | undefined;
  /** The request that it belongs to. A job that starts after its request has ended is a request of its own. */
  readonly root: SpanNode;
  readonly start: number;
  end: number | undefined;
  /** From `withGpuSpan`, `startGpuSpan` or `measure()`. */
  readonly marked: boolean;
  /** Its end is already known, as in a recording. */
  readonly ends: boolean;
  /** The values of `metricAttributes` on ancestors that it no longer points to. */
  inherited: Attributes | undefined;
  work: Work | undefined;
  /** It is a POST, and it has been decided whether that is a request to a model. */
  noticed = false;
  /** On a request's node and on its witnesses. */
  request: Request | undefined;
  reach: Reach | undefined;
  /** Open claims beneath it. It keeps them after its end only while it waits for them. */
  below: Set<SpanNode> | undefined;
  stopWaiting: (() => void) | undefined;
  /** Those of the requests that it shows as its own. */
  shares: Share[] | undefined;
  /** Once it is done: its own claim's, with those shares. */
  usage: Usage | undefined;
  subtree: Subtree | undefined;
  /** Answers that it needs before it can leave. */
  awaited = 0;
  onDone: (() => void) | undefined;

  constructor(span: SpanRecord, parent: SpanNode | undefined, start: number, marked: boolean, ends: boolean) {
    this.span = span;
    this.parent = parent;
    this.root = parent && parent.root.end === undefined ? parent.root : this;
    this.start = start;
    this.marked = marked;
    this.ends = ends;
  }

  get attributes(): Attributes {
    return this.span.attributes;
  }

  get done(): boolean {
    return this.end !== undefined && this.awaited === 0;
  }

  /** Nothing more can be added to its total. */
  get closed(): boolean {
    return this.end !== undefined && this.stopWaiting === undefined;
  }

  /** It was open when its request ended, so it may have leaked. */
  get orphaned(): boolean {
    return !this.ends && this.root !== this && this.root.end !== undefined;
  }

  /** The nearest ancestor that is known to be a caller of models. */
  get sender(): SpanNode | undefined {
    let above = this.parent;
    while (above && !above.reach?.sent) above = above.parent;
    return above;
  }

  /** The value on this span or its nearest ancestor in this process. */
  inherit(key: string): unknown {
    for (let node: SpanNode | undefined = this; node; node = node.parent) {
      const value = node.attributes[key] ?? node.inherited?.[key];
      if (value !== undefined) return value;
    }
    return undefined;
  }

  /** Lets go of closed ancestors, or a chain of spans that each start the next would never be freed. */
  skipClosedAncestors(keys: readonly string[]): void {
    if (!this.parent?.closed) return;
    if (keys.length > 0) {
      const { parent, inherited } = this;
      this.inherited = Object.fromEntries(keys.map((key) => [key, inherited?.[key] ?? parent.inherit(key)]));
    }
    while (this.parent?.closed) this.parent = this.parent.parent;
  }
}
