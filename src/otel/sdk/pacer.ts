import { now } from '../../model/clock.ts';
import { exportsEachSpan, innermostOf, roomIn, type SpanProcessorLike } from './internals.ts';

/** A queue that has not moved for this long is behind a dead exporter, and would overflow without us too. */
const STALL_MILLIS = 2000;
/** A blocked event loop must not count as a stall. */
const LONGEST_STEP_MILLIS = 50;
/** For a processor whose queue cannot be seen: what a default batch processor and a nearby receiver can take. */
const BLIND_SPANS_PER_MILLI = 10;
const BLIND_BURST = 256;
const BLIND_CATCH_UP_MILLIS = 2000;

/** Held spans come free in bursts. This spaces them out, so that a processor's queue does not overflow. */
export class Pacer {
  #blindAllowance = 0;
  #turnAt = 0;
  #stalledMillis = 0;
  #refusedAt: number | undefined;
  /** Looked up once a turn, not once a span. */
  #nested: { outer: readonly SpanProcessorLike[]; inner: SpanProcessorLike[] } | undefined;

  /** Call at the start of each turn of the event loop in which spans are passed on, with how many wait. */
  beginTurn(backlog: number): void {
    const time = now();
    const rate = Math.max(BLIND_SPANS_PER_MILLI, backlog / BLIND_CATCH_UP_MILLIS);
    this.#blindAllowance = Math.min(BLIND_BURST, (time - this.#turnAt) * rate);
    this.#turnAt = time;
    this.#nested = undefined;
  }

  /** Whether one more span, which has been free to go since `freeAt`, may go now. */
  allows(processors: readonly SpanProcessorLike[], freeAt: number): boolean {
    if (this.#nested?.outer !== processors) {
      this.#nested = { outer: processors, inner: processors.flatMap((processor) => innermostOf(processor)) };
    }
    let blind = false;
    for (const processor of this.#nested.inner) {
      const room = roomIn(processor);
      if (room === undefined) blind = true;
      // An exporter that is always this busy has no such limit, or is losing spans without us too.
      else if (room <= 0 && exportsEachSpan(processor)) return now() - freeAt > STALL_MILLIS;
      else if (room <= 0) return this.#hasStalled();
    }
    this.#stalledMillis = 0;
    this.#refusedAt = undefined;
    return !blind || this.#blindAllowance-- >= 1;
  }

  #hasStalled(): boolean {
    const time = now();
    this.#stalledMillis += Math.min(LONGEST_STEP_MILLIS, time - (this.#refusedAt ?? time));
    this.#refusedAt = time;
    return this.#stalledMillis > STALL_MILLIS;
  }
}
