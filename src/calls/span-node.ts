import type { Usage } from '../ledger/usage.ts';
import type { Subtree } from './attributes.ts';
import type { Post } from './conventions.ts';
import type { NestedClaim } from './nesting.ts';
import type { Route } from './router.ts';
import type { Attributes, SpanRecord } from './span.ts';

/**
 * - `marked`: said to be GPU work, by `withGpuSpan`, its name or the `spans` option.
 * - `model`: a call to a model, which may run anywhere.
 * - `request`: a POST to an inference path, with no such span above it.
 * - `served`: a request as its server on this machine reports it.
 * - `stage`: any other span of a profile.
 */
export type WorkKind = 'marked' | 'model' | 'request' | 'served' | 'stage';

/** The state of a span that is, or may turn out to be, GPU work. */
export class Work {
  kind: WorkKind;
  claim: NestedClaim | undefined;
  route: Route | undefined;
  /** Whether it is GPU work on this machine, as far as is known. */
  local = false;
  /** It keeps its share: it is local, or a stage. */
  measured = false;
  skipped: string | undefined;
  /** It has named its server. */
  addressed = false;
  /** The latest of its own requests, and how many are open; `undefined` until one that counts has been seen. */
  post: Post | undefined;
  openPosts: number | undefined;
  /** The GPUs of its requests so far. */
  group: number | undefined;
  /** The ancestors that await its share. */
  heirs: SpanNode[] | undefined;
  settled = false;
  usage: Usage | undefined;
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

/** One span, and its place among this process's spans. Times are on the monotonic clock. */
export class SpanNode {
  readonly span: SpanRecord;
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
  /** On a POST: the spans whose request it is. */
  owners: SpanNode[] | undefined;
  /** On a POST: one of them stands for its work. */
  covered = false;
  /** Open claims beneath it. */
  below: Set<SpanNode> | undefined;
  subtree: Subtree | undefined;
  /** Answers from the ledger that it needs before it can leave. */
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

  /** It was open when its request ended, so it may have leaked. */
  get orphaned(): boolean {
    return !this.ends && this.root !== this && this.root.end !== undefined;
  }

  /** The value on this span or its nearest ancestor in this process. */
  inherit(key: string): unknown {
    for (let node: SpanNode | undefined = this; node; node = node.parent) {
      const value = node.attributes[key] ?? node.inherited?.[key];
      if (value !== undefined) return value;
    }
    return undefined;
  }

  /** Lets go of ended ancestors, or a chain of spans that each start the next would never be freed. */
  skipEndedAncestors(keys: readonly string[]): void {
    if (this.parent?.end === undefined) return;
    if (keys.length > 0) {
      const { parent, inherited } = this;
      this.inherited = Object.fromEntries(keys.map((key) => [key, inherited?.[key] ?? parent.inherit(key)]));
    }
    while (this.parent?.end !== undefined) this.parent = this.parent.parent;
  }
}
