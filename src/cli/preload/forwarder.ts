import { randomBytes } from 'node:crypto';
import { constants, openSync } from 'node:fs';
import { type Context, trace } from '@opentelemetry/api';
import { essentialsOf, outputTokensOf, readPost } from '../../calls/conventions.ts';
import { portable } from '../../calls/own-host.ts';
import type { Server } from '../../calls/router.ts';
import type { SpanRecord } from '../../calls/span.ts';
import { now, systemClock } from '../../model/clock.ts';
import { PACKAGE_NAME } from '../../model/package-info.ts';
import { readVariables } from '../../options/variables.ts';
import { contextOfRequest, contextOfSpan } from '../../otel/sdk/flow.ts';
import type { RecordedSpan, SpanProcessorLike } from '../../otel/sdk/internals.ts';
import { watchRequests } from '../../otel/sdk/request-watcher.ts';
import { shared } from '../../otel/sdk/shared.ts';
import { endOf, startOf } from '../../otel/sdk/span-times.ts';
import { appendLine } from '../../recording/append-line.ts';
import { lineOf, type Note } from '../../recording/format.ts';
import { flagLoss } from '../../recording/loss.ts';

type ScopedSpan = RecordedSpan & Partial<Record<'instrumentationScope' | 'instrumentationLibrary', { name: string }>>;

/** Appends each span's start and end to the run's recording at once, so that a crash loses nothing. */
export class SpanForwarder implements SpanProcessorLike {
  readonly #path: string;
  readonly #starts = new WeakMap<object, number>();
  readonly #serversOfVariables = readVariables(process.env).settings.servers;
  #servers: readonly Server[] | undefined;
  #descriptor: number | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  onStart(span: ScopedSpan, parent: Context): void {
    const time = startOf(span, now());
    this.#starts.set(span, time);
    this.#noteServers(time);
    this.#write({
      type: 'span',
      time,
      id: span.spanContext().spanId,
      parent: trace.getSpan(contextOfSpan(span, parent))?.spanContext().spanId,
      name: span.name,
      kind: span.kind || undefined,
      marked: (span.instrumentationScope ?? span.instrumentationLibrary)?.name === PACKAGE_NAME || undefined,
      attributes: essentialsOf(span),
    });
  }

  onEnd(span: ScopedSpan): void {
    const start = this.#starts.get(span);
    if (start === undefined) return;
    this.#write({
      type: 'span_end',
      // This may be called long after the end, by a processor that held the span.
      time: endOf(span, start, now()),
      id: span.spanContext().spanId,
      name: span.name,
      attributes: essentialsOf(span),
      tokens: outputTokensOf(span.attributes),
    });
  }

  /** Notes the program's POSTs that may be to a model, whether or not it traces them. */
  watchRequests(): void {
    let count = 0;
    // A worker has its own count, and so has each process.
    const prefix = randomBytes(6).toString('hex');
    watchRequests<{ id: string; record: SpanRecord }>(systemClock, {
      wants: () => true,
      start: (record, time) => {
        const parent = trace.getSpan(contextOfRequest())?.spanContext().spanId;
        const { route } = readPost(record.attributes);
        if (route === 'never' || (route === 'unknown' && !parent)) return undefined;
        const id = `${prefix}-${count++}`;
        this.#noteServers(time);
        const { name, kind, wire } = record;
        this.#write({ type: 'span', time, id, parent, name, kind, attributes: essentialsOf(record), wire });
        return { id, record };
      },
      update() {},
      end: ({ id, record }, time) => {
        const wire = { ...record.wire, silent: undefined };
        this.#write({ type: 'span_end', time, id, name: record.name, attributes: essentialsOf(record), wire });
      },
      onError() {},
    });
  }

  async forceFlush(): Promise<void> {}

  async shutdown(): Promise<void> {}

  /** The program may register the library, with servers of its own, at any time. */
  #noteServers(time: number): void {
    const servers = shared.runtime?.settings.servers ?? this.#serversOfVariables;
    if (!servers?.length || servers === this.#servers) return;
    this.#servers = servers;
    const stored = servers.map(({ address, devices: _, maxConcurrent, ...rest }) => ({
      ...rest,
      address: address && portable(address),
      maxConcurrent: maxConcurrent && Math.min(maxConcurrent, Number.MAX_SAFE_INTEGER),
    }));
    this.#write({ type: 'servers', time, servers: stored });
  }

  #write(note: Note): void {
    try {
      this.#descriptor ??= openSync(this.#path, constants.O_WRONLY | constants.O_APPEND);
      appendLine(this.#descriptor, lineOf(note));
    } catch {
      // The profiler reports it, and the program must not suffer for it.
      flagLoss(this.#path);
    }
  }
}
