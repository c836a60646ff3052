import { type Attributes, type Context, createContextKey, SpanKind, trace } from '@opentelemetry/api';
import type { Calls } from '../../calls/calls.ts';
import { readPost } from '../../calls/conventions.ts';
import type { SpanRecord } from '../../calls/span.ts';
import type { SpanNode } from '../../calls/span-node.ts';
import type { Clock } from '../../model/clock.ts';
import { type Problem, problem } from '../../model/problems.ts';
import { contextOfSpan } from './flow.ts';
import type { RecordedSpan } from './internals.ts';
import { createPrivateField } from './private-field.ts';
import { endOf, startOf } from './span-times.ts';

/** Holds the node of a `measure()` call, which has no span to be found by. */
export const MEASUREMENT = createContextKey('opentelemetry-instrumentation-gpu measurement');

export interface Measurement {
  node: SpanNode;
  /** The span that was active when it began. */
  under: object | undefined;
}

/** The SDK sets it around its own exports. */
const SUPPRESSED = createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING');
const MAX_DROPPED_ROOTS = 10_000;
const MAX_INDEXED = 100_000;
const UNSEEN_SPAN = problem('calls_without_spans', 'Calls were seen with no span that this package can reach');

/** Feeds an SDK's spans to the calls: finds each one's parent, and its times. */
export class Tracker {
  readonly #calls: Calls;
  readonly #clock: Clock;
  readonly #onAsked: () => void;
  readonly #warn: (warning: Problem) => void;
  readonly #createdAt: number;
  /** On each span's context, which is all that `trace.setSpanContext` keeps of a parent. */
  readonly #nodes = createPrivateField<SpanNode>();
  /** Open spans by id. It costs every span something, so it begins when a parent is first named by a copy. */
  #byId: Map<string, SpanNode> | undefined;
  /** By trace: the open roots of dropped traces, in which the spans between may not be recorded. */
  readonly #droppedRoots = new Map<string, SpanNode>();

  /** `onAsked` is called when a span's end has asked something of the ledger. */
  constructor(calls: Calls, clock: Clock, onAsked: () => void, warn: (warning: Problem) => void) {
    this.#warn = warn;
    this.#createdAt = clock.now();
    this.#calls = calls;
    this.#clock = clock;
    this.#onAsked = onAsked;
  }

  /** Whether a span that head sampling drops must be recorded all the same, for the split to be right. */
  needs(context: Context, name: string, kind: SpanKind, attributes: Attributes): boolean {
    const parent = this.#parentIn(context);
    // A request's end is what shows that a span in it has leaked.
    if (!parent && (kind === SpanKind.SERVER || kind === SpanKind.CONSUMER)) return true;
    return this.#calls.concerns({ name, kind, attributes }, parent);
  }

  /** Safe to call once for each of the application's processors. */
  start(span: RecordedSpan, context: Context, marked: boolean): void {
    const ids = span.spanContext();
    if (this.#nodes.get(ids)) return;
    const parent = this.#parentIn(contextOfSpan(span, context));
    const node = this.#calls.start(span, parent, startOf(span, this.#clock.now()), marked);
    this.#nodes.set(ids, node);
    if (this.#byId && this.#byId.set(ids.spanId, node).size > MAX_INDEXED) this.#byId = undefined;
    if (!node.parent && (ids.traceFlags & 1) === 0) {
      if (this.#droppedRoots.size >= MAX_DROPPED_ROOTS) this.#droppedRoots.clear();
      this.#droppedRoots.set(ids.traceId, node);
    }
  }

  /** Safe to call more than once. */
  end(span: RecordedSpan): SpanNode {
    const ids = span.spanContext();
    let node = this.#nodes.get(ids);
    if (!node) {
      // It started before we were attached.
      node = this.#calls.start(span, undefined, startOf(span, this.#clock.now()), false, true);
      this.#nodes.set(ids, node);
    }
    if (node.end !== undefined) return node;
    this.#byId?.delete(ids.spanId);
    if (this.#droppedRoots.size > 0 && this.#droppedRoots.get(ids.traceId) === node)
      this.#droppedRoots.delete(ids.traceId);
    if (this.#calls.end(node, endOf(span, node.start, this.#clock.now()))) this.#onAsked();
    return node;
  }

  startMeasurement(context: Context): Measurement {
    const record: SpanRecord = { name: 'measure', kind: SpanKind.INTERNAL, attributes: {} };
    return {
      node: this.#calls.start(record, this.#parentIn(context), this.#clock.now(), true),
      under: trace.getSpan(context),
    };
  }

  mayBeCall(path: string, context: Context): boolean {
    return this.#calls.mayBeCall(path, this.#parentIn(context));
  }

  /** Gives nothing for a POST that is no request to a model. */
  startRequest(record: SpanRecord, context: Context, time: number): SpanNode | undefined {
    if (context.getValue(SUPPRESSED) && readPost(record.attributes).route !== 'inference') return undefined;
    const node = this.#calls.start(record, this.#parentIn(context), time);
    if (!node.request) return undefined;
    const active = trace.getSpan(context);
    if (node.request.node.work?.local && active?.isRecording() && !this.#nodes.get(active.spanContext())) {
      const startTime = 'startTime' in active && startOf(active as unknown as RecordedSpan, time);
      if (startTime && startTime >= this.#createdAt) this.#warn(UNSEEN_SPAN);
    }
    return node;
  }

  /** For a measurement or a request. */
  endNode(node: SpanNode, time: number): void {
    if (this.#calls.end(node, time)) this.#onAsked();
  }

  #parentIn(context: Context): SpanNode | undefined {
    const span = trace.getSpan(context);
    const measurement = context.getValue(MEASUREMENT) as Measurement | undefined;
    if (!span || (measurement && measurement.under === span)) return measurement?.node;
    const ids = span.spanContext();
    const recorded = this.#nodes.get(ids);
    if (recorded || ids.isRemote) return recorded ?? measurement?.node;
    const copied = (ids.traceFlags & 1) === 1 && !span.isRecording() ? this.#index().get(ids.spanId) : undefined;
    return copied ?? measurement?.node ?? this.#droppedRoots.get(ids.traceId);
  }

  #index(): Map<string, SpanNode> {
    if (this.#byId) return this.#byId;
    this.#byId = new Map();
    for (const node of this.#calls.recent) {
      const ids = (node.span as Partial<RecordedSpan>).spanContext?.();
      if (ids && node.end === undefined && this.#nodes.get(ids) === node) this.#byId.set(ids.spanId, node);
    }
    return this.#byId;
  }
}
