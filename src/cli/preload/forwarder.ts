import { constants, openSync } from 'node:fs';
import { type Context, trace } from '@opentelemetry/api';
import { isPost, outputTokensOf, readPost } from '../../calls/conventions.ts';
import { PACKAGE_NAME } from '../../model/package-info.ts';
import { DEFAULTS } from '../../options/settings.ts';
import { readVariables } from '../../options/variables.ts';
import type { RecordedSpan, SpanProcessorLike } from '../../otel/sdk/internals.ts';
import { Selector } from '../../otel/sdk/selector.ts';
import { SpanNode, Work } from '../../otel/sdk/span-node.ts';
import { appendLine } from '../../recording/append-line.ts';
import { lineOf, type Note, type SpanRole } from '../../recording/format.ts';

type ScopedSpan = RecordedSpan & Partial<Record<'instrumentationScope' | 'instrumentationLibrary', { name: string }>>;

interface Seen {
  node: SpanNode;
  role: SpanRole;
  /** The span above that it makes a request for. */
  caller?: Seen;
}

/** Appends each span's start and end to the run's recording at once, so that a crash loses nothing. */
export class SpanForwarder implements SpanProcessorLike {
  readonly #path: string;
  readonly #seen = new WeakMap<object, Seen>();
  readonly #selector = new Selector(
    { ...DEFAULTS, ...readVariables(process.env).settings, spans: 'inference' },
    () => {},
  );
  #descriptor: number | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  onStart(span: ScopedSpan, context: Context): void {
    const parent = trace.getSpan(context);
    const above = parent && this.#seen.get(parent);
    const explicit = (span.instrumentationScope ?? span.instrumentationLibrary)?.name === PACKAGE_NAME;
    const seen: Seen = { node: new SpanNode(span, undefined, explicit), role: 'other' };
    const caller = above?.caller ?? above;
    if (caller && isPost(span.kind, span.attributes)) {
      this.#roleOf(caller);
      const { work } = caller.node;
      if (work) work.post = readPost(span.attributes);
      if (work) seen.caller = caller;
    }
    seen.role = this.#roleOf(seen);
    this.#seen.set(span, seen);
    const { spanId: id } = span.spanContext();
    this.#write({
      type: 'span',
      time: seen.node.start,
      id,
      parent: parent?.spanContext().spanId,
      name: span.name,
      role: seen.role,
    });
  }

  onEnd(span: ScopedSpan): void {
    const seen = this.#seen.get(span);
    if (!seen) return;
    const { startTime, endTime, name, attributes } = span;
    // This may be called long after the end, by a processor that held the span.
    const time = seen.node.start + (endTime[0] - startTime[0]) * 1000 + (endTime[1] - startTime[1]) / 1e6;
    const { spanId: id } = span.spanContext();
    this.#write({ type: 'span_end', time, id, name, role: this.#roleOf(seen), tokens: outputTokensOf(attributes) });
  }

  async forceFlush(): Promise<void> {}

  async shutdown(): Promise<void> {}

  /** A call to a hosted model is a stage like any other, and no GPU work. */
  #roleOf({ node, caller }: Seen): SpanRole {
    if (caller) return 'request';
    const { span } = node;
    const kind = node.explicit ? 'marked' : span && this.#selector.kindOf(span.name, span.kind, span.attributes, false);
    if (!kind) return 'other';
    node.work ??= new Work(kind);
    this.#selector.termsOf(node, node.work, false);
    return node.work.local ? 'inference' : 'other';
  }

  #write(note: Note): void {
    try {
      this.#descriptor ??= openSync(this.#path, constants.O_WRONLY | constants.O_APPEND);
      appendLine(this.#descriptor, lineOf(note));
    } catch {
      // The profiler reports a disk that cannot be written, and the program must not suffer for it.
    }
  }
}
