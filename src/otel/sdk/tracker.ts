import { type Attributes, type Context, createContextKey, SpanKind, trace } from '@opentelemetry/api';
import type { Calls } from '../../calls/calls.ts';
import type { SpanRecord } from '../../calls/span.ts';
import type { SpanNode } from '../../calls/span-node.ts';
import type { Clock } from '../../model/clock.ts';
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

const MAX_DROPPED_ROOTS = 10_000;

/** Feeds an SDK's spans to the calls: finds each one's parent, and its times. */
export class Tracker {
  readonly #calls: Calls;
  readonly #clock: Clock;
  readonly #onAsked: () => void;
  readonly #nodes = createPrivateField<SpanNode>();
  /** By trace: the open roots of dropped traces, in which the spans between may not be recorded. */
  readonly #droppedRoots = new Map<string, SpanNode>();

  /** `onAsked` is called when a span's end has asked something of the ledger. */
  constructor(calls: Calls, clock: Clock, onAsked: () => void) {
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
    if (this.#nodes.get(span)) return;
    const node = this.#calls.start(span, this.#parentIn(context), startOf(span, this.#clock.now()), marked);
    this.#nodes.set(span, node);
    if (!node.parent && (span.spanContext().traceFlags & 1) === 0) {
      if (this.#droppedRoots.size >= MAX_DROPPED_ROOTS) this.#droppedRoots.clear();
      this.#droppedRoots.set(span.spanContext().traceId, node);
    }
  }

  /** Safe to call more than once. */
  end(span: RecordedSpan): SpanNode {
    let node = this.#nodes.get(span);
    if (!node) {
      // It started before we were attached.
      node = this.#calls.start(span, undefined, startOf(span, this.#clock.now()), false, true);
      this.#nodes.set(span, node);
    }
    if (node.end !== undefined) return node;
    if (this.#droppedRoots.size > 0 && this.#droppedRoots.get(span.spanContext().traceId) === node) {
      this.#droppedRoots.delete(span.spanContext().traceId);
    }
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

  endMeasurement({ node }: Measurement): void {
    if (this.#calls.end(node, this.#clock.now())) this.#onAsked();
  }

  #parentIn(context: Context): SpanNode | undefined {
    const span = trace.getSpan(context);
    const measurement = context.getValue(MEASUREMENT) as Measurement | undefined;
    if (measurement && measurement.under === span) return measurement.node;
    const recorded = span && this.#nodes.get(span);
    if (recorded || !span || span.spanContext().isRemote) return recorded ?? measurement?.node;
    return measurement?.node ?? this.#droppedRoots.get(span.spanContext().traceId);
  }
}
