import type { Attributes, HrTime } from '@opentelemetry/api';
import type { Subtree } from '../../calls/attributes.ts';
import type { Post } from '../../calls/conventions.ts';
import type { Claim } from '../../ledger/claims.ts';
import type { Usage } from '../../ledger/usage.ts';
import { now } from '../../model/clock.ts';
import type { RecordedSpan } from './internals.ts';

/**
 * - `marked`: said to be GPU work, by `withGpuSpan`, its name or the `spans` option.
 * - `model`: a call to a model, which may run anywhere.
 * - `request`: a POST to an inference path, with no such span above it.
 */
export type WorkKind = 'marked' | 'model' | 'request';

/** The state of a span that is, or may turn out to be, GPU work. */
export class Work {
  kind: WorkKind;
  claim: Claim | undefined;
  /** Whether it runs on this machine, as far as is known. */
  local = false;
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
  /** Measured work beneath it went on after its end, so it only started that work. */
  outlived = false;
  tokensCountedBelow = false;
  /** What the steps inside this model call used. */
  steps: Subtree | undefined;

  constructor(kind: WorkKind) {
    this.kind = kind;
  }
}

/** A span's own times are whole milliseconds apart from ours, or a few on a busy thread. */
const BACKDATED_MILLIS = 5;

const millisOf = (time: HrTime): number => time[0] * 1000 + time[1] / 1e6;

/** One recorded span, and its place among this process's spans. */
export class SpanNode {
  /** `measure()` has a node with no span. */
  readonly span: RecordedSpan | undefined;
  /** The nearest ancestor that was still open when this was last looked at. */
  parent: SpanNode | undefined;
  readonly root: SpanNode;
  /** On the monotonic clock. */
  readonly start: number;
  end: number | undefined;
  /** From `withGpuSpan` or `startGpuSpan`. */
  readonly explicit: boolean;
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

  constructor(span: RecordedSpan | undefined, parent: SpanNode | undefined, explicit: boolean) {
    this.span = span;
    this.parent = parent;
    this.root = parent?.root ?? this;
    this.explicit = explicit;
    const backdated = span ? Date.now() - millisOf(span.startTime) : 0;
    this.start = now() - (backdated > BACKDATED_MILLIS ? backdated : 0);
  }

  get attributes(): Attributes {
    return this.span?.attributes ?? {};
  }

  get done(): boolean {
    return this.end !== undefined && this.awaited === 0;
  }

  /** The wall clock may have jumped, so the end is backdated only if neither clock says that it is now. */
  endTime(): number {
    const time = now();
    if (!this.span) return time;
    const end = millisOf(this.span.endTime);
    const given = this.start + Math.max(0, end - millisOf(this.span.startTime));
    return time - given > BACKDATED_MILLIS && Math.abs(Date.now() - end) > BACKDATED_MILLIS ? given : time;
  }

  /** The value on this span or its nearest ancestor in this process. */
  inherit(key: string): Attributes[string] {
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
