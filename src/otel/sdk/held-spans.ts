import type { SpanNode } from '../../calls/span-node.ts';
import { now } from '../../model/clock.ts';
import { Fifo } from '../../model/fifo.ts';
import { messageOf, type Problem, problem } from '../../model/problems.ts';
import { innermostOf, type RecordedSpan, roomIn, type SpanProcessorLike } from './internals.ts';
import { Pacer } from './pacer.ts';

export const MAX_HELD_SPANS = 50_000;
const SHUTDOWN_PACING_MILLIS = 2000;
const RETRY_MILLIS = 2;

class HeldSpan {
  readonly number: number;
  readonly span: RecordedSpan;
  readonly processors: readonly SpanProcessorLike[];
  /** It has its figures. */
  written = false;
  /** An earlier span of its trace has not been let through. */
  behind = false;
  next: HeldSpan | undefined;
  queued = false;
  queuedAt = 0;
  sent = false;

  constructor(number: number, span: RecordedSpan, processors: readonly SpanProcessorLike[]) {
    this.number = number;
    this.span = span;
    this.processors = processors;
  }
}

/** Holds ended spans until they have their figures, then passes each on once, in its trace's order. */
export class HeldSpans {
  readonly #warn: (warning: Problem) => void;
  readonly #pacer = new Pacer();
  readonly #all = new Fifo<HeldSpan>();
  readonly #queued = new Fifo<HeldSpan>();
  readonly #lastOfTrace = new Map<string, HeldSpan>();
  #waiters: { through: number; action: () => void }[] = [];
  #numbered = 0;
  #held = 0;
  #timer: NodeJS.Timeout | undefined;
  #hurryAt = Infinity;
  #handingOver = false;

  constructor(warn: (warning: Problem) => void) {
    this.#warn = warn;
  }

  add(span: RecordedSpan, node: SpanNode | undefined, processors: readonly SpanProcessorLike[]): void {
    const waits = node !== undefined && !node.done;
    const last = this.#held > 0 ? this.#lastOfTrace.get(span.spanContext().traceId) : undefined;
    if (!waits && !last) {
      this.#deliver(span, processors);
      return;
    }
    const held = new HeldSpan(++this.#numbered, span, processors);
    this.#held++;
    this.#all.push(held);
    this.#lastOfTrace.set(span.spanContext().traceId, held);
    if (last && !last.queued) {
      last.next = held;
      held.behind = true;
    }
    if (waits) {
      const earlier = node.onDone;
      node.onDone = () => {
        earlier?.();
        this.#written(held);
      };
    } else {
      this.#written(held);
    }
    if (this.#held > MAX_HELD_SPANS) {
      this.#warn(problem('limit_reached', `More than ${MAX_HELD_SPANS} spans are held, so the oldest leave early`));
      this.#sendOldest();
    }
  }

  /** Runs `action` once the spans now held have left, and at once if there are none. */
  afterHeld(action: () => void, shuttingDown: boolean): void {
    if (this.#held === 0 || this.#handingOver) {
      action();
      return;
    }
    if (shuttingDown) this.#hurryAt = Math.min(this.#hurryAt, now() + SHUTDOWN_PACING_MILLIS);
    this.#waiters.push({ through: this.#numbered, action });
  }

  /** Passes on everything now, with or without figures. */
  handOver(): void {
    this.#handingOver = true;
    while (this.#held > 0) this.#sendOldest();
    this.#handingOver = false;
    this.#wakeWaiters();
  }

  #written(held: HeldSpan): void {
    held.written = true;
    if (!held.behind) this.#letThrough(held);
  }

  #letThrough(first: HeldSpan): void {
    for (let held: HeldSpan | undefined = first; held?.written && !held.queued; ) {
      const next: HeldSpan | undefined = held.next;
      held.queued = true;
      held.queuedAt = now();
      held.next = undefined;
      this.#queued.push(held);
      if (next) next.behind = false;
      held = next;
    }
    this.#timer ??= setTimeout(() => this.#sendSome(), 0);
  }

  #sendSome(): void {
    this.#timer = undefined;
    const hurried = now() >= this.#hurryAt;
    this.#handingOver = hurried;
    this.#pacer.beginTurn(this.#queued.length);
    for (let held = this.#queued.at(0); held; held = this.#queued.at(0)) {
      if (!held.sent && !hurried && !this.#pacer.allows(held.processors, held.queuedAt)) break;
      this.#queued.shift();
      this.#send(held);
    }
    this.#handingOver = false;
    if (this.#queued.length > 0) this.#timer ??= setTimeout(() => this.#sendSome(), RETRY_MILLIS);
    this.#wakeWaiters();
  }

  #sendOldest(): void {
    const held = this.#all.at(0);
    if (!held) return;
    this.#written(held);
    this.#send(held);
    while (this.#queued.at(0)?.sent) this.#queued.shift();
  }

  #send(held: HeldSpan): void {
    if (held.sent) return;
    held.sent = true;
    this.#held--;
    while (this.#all.at(0)?.sent) this.#all.shift();
    const { traceId } = held.span.spanContext();
    if (this.#lastOfTrace.get(traceId) === held) this.#lastOfTrace.delete(traceId);
    this.#deliver(held.span, held.processors);
    if (this.#handingOver && held.number % 256 === 0) this.#makeRoom(held.processors);
  }

  /** A batch processor empties its queue the moment that it is flushed. */
  #makeRoom(processors: readonly SpanProcessorLike[]): void {
    const flush = async (processor: SpanProcessorLike): Promise<void> => processor.forceFlush();
    for (const processor of processors.flatMap((each) => innermostOf(each))) {
      if ((roomIn(processor) ?? 1) <= 0) flush(processor).catch(() => {});
    }
  }

  #deliver(span: RecordedSpan, processors: readonly SpanProcessorLike[]): void {
    for (const processor of processors) {
      try {
        processor.onEnd(span);
      } catch (error) {
        this.#warn(problem('callback_failed', `A span processor threw: ${messageOf(error)}`));
      }
    }
  }

  #wakeWaiters(): void {
    const oldest = this.#all.at(0)?.number ?? Infinity;
    while ((this.#waiters[0]?.through ?? Infinity) < oldest) this.#waiters.shift()?.action();
    if (this.#waiters.length === 0) this.#hurryAt = Infinity;
  }
}
