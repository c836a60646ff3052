import { setMaxListeners } from 'node:events';
import { now } from '../../model/clock.ts';
import { Fifo } from '../../model/fifo.ts';
import type { Batch, Post } from './post.ts';

/** A batch is tried again for this long after it was first ready. */
export const RETRY_MILLIS = 5 * 60_000;
const FIRST_PAUSE_MILLIS = 50;
const LONGEST_PAUSE_MILLIS = 5000;
const LONGEST_RETRY_AFTER_MILLIS = 30_000;
/** Fewer failures in a row may be a kept connection that had been closed. */
const DOWN_AFTER_FAILURES = 2;
const CONCURRENCY = 16;
/** What a batch costs beside its body. */
const BATCH_BYTES = 500;

export interface HopListener {
  onDropped(spans: number, why: string): void;
  onDown(why: string): void;
}

interface Queued extends Batch {
  readyAt: number;
}

/** The queue of one signal's batches. While they fail, one at a time is tried, less and less often. */
export class NextHop {
  /** Of all that is queued or under way. */
  bytes = 0;
  readonly #post: Post;
  readonly #listener: HopListener;
  readonly #queue = new Fifo<Queued>();
  readonly #cancel = new AbortController();
  #underWay = 0;
  #failures = 0;
  #why = 'it did not answer in time';
  #pause: NodeJS.Timeout | undefined;
  #onEmpty: (() => void) | undefined;

  constructor(post: Post, listener: HopListener) {
    this.#post = post;
    this.#listener = listener;
    setMaxListeners(0, this.#cancel.signal);
  }

  /** Why it is down, if it is. Only a queued batch can show that it is back, so with none it is presumed to be. */
  get downBecause(): string | undefined {
    return this.#failures >= DOWN_AFTER_FAILURES && this.bytes > 0 ? this.#why : undefined;
  }

  send(batch: Batch): void {
    this.bytes += batch.body.length + BATCH_BYTES;
    this.#queue.push({ ...batch, readyAt: now() });
    this.#pump();
  }

  /** Sends what it can within `millis`, and drops the rest. */
  async drain(millis: number): Promise<void> {
    const timer = setTimeout(() => {
      this.#cancel.abort();
      this.#resume();
    }, millis);
    await new Promise<void>((resolve) => {
      this.#onEmpty = resolve;
      this.#resume();
    });
    clearTimeout(timer);
  }

  #resume(): void {
    clearTimeout(this.#pause);
    this.#pause = undefined;
    this.#pump();
  }

  #pump(): void {
    while (!this.#pause && this.#underWay < (this.#failures > 0 ? 1 : CONCURRENCY)) {
      const batch = this.#queue.shift();
      if (!batch) break;
      if (!this.#cancel.signal.aborted && now() - batch.readyAt <= RETRY_MILLIS) void this.#try(batch);
      else {
        this.bytes -= batch.body.length + BATCH_BYTES;
        this.#listener.onDropped(batch.spans, this.#why);
      }
    }
    if (this.bytes === 0) this.#onEmpty?.();
  }

  async #try(batch: Queued): Promise<void> {
    this.#underWay++;
    const outcome = await this.#post(batch, this.#cancel.signal);
    this.#underWay--;
    if (outcome.kind === 'failed') {
      this.#queue.push(batch);
      if (!this.#cancel.signal.aborted) this.#backOff(outcome.why, outcome.retryAfterMillis);
    } else {
      this.#failures = 0;
      this.bytes -= batch.body.length + BATCH_BYTES;
      if (outcome.kind === 'rejected') this.#listener.onDropped(outcome.spans, outcome.why);
    }
    this.#pump();
  }

  #backOff(why: string, retryAfterMillis: number): void {
    this.#why = why;
    // Batches that fail together are one failure.
    if (this.#pause) return;
    const usual = Math.min(FIRST_PAUSE_MILLIS * 2 ** this.#failures++, LONGEST_PAUSE_MILLIS);
    if (this.#failures === DOWN_AFTER_FAILURES) this.#listener.onDown(why);
    const asked = Math.min(retryAfterMillis, LONGEST_RETRY_AFTER_MILLIS);
    const millis = this.#onEmpty ? Math.min(usual, 1000) : Math.max(usual, asked);
    this.#pause = setTimeout(() => this.#resume(), millis);
  }
}
