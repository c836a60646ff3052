import type { Writable } from 'node:stream';
import type { SeatChange } from '../../ledger/terms.ts';
import { now } from '../../model/clock.ts';
import { roundTo } from '../../model/numbers.ts';
import { encode } from '../protocol/messages.ts';

const BATCH_MILLIS = 10;
const BATCH_CHANGES = 2000;
/** Writes that need not wait for a batch: one this often, and this many together. */
const PROMPT_EVERY_MILLIS = 25;
const PROMPT_BURST = 16;

/**
 * Tells the poller of this process's claims. The event loop may block right after any of them, so a change is
 * written at once while that is cheap. On a busy process they go in batches, unless the poller's count would be
 * far from the truth.
 */
export class ClaimSender {
  readonly #seated = new Map<number, SeatChange>();
  #stream: Writable | undefined;
  #changes: SeatChange[] = [];
  #returned: Record<string, number> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #told = 0;
  /** Many spans are ending together, and the last of them must be told too. */
  #falling = false;
  #promptAt = -Infinity;

  /** A new poller is told of every claim that is open. */
  connect(stream: Writable | undefined): void {
    this.#stream = stream;
    this.#changes = stream ? [...this.#seated.values()] : [];
    this.#returned = undefined;
    this.flush();
  }

  change({ id, time, seat }: SeatChange): void {
    const change = { id, time: roundTo(time, 100), seat };
    if (seat) this.#seated.set(id, change);
    else this.#seated.delete(id);
    if (!this.#stream) return;
    this.#changes.push(change);
    const at = now();
    const promptAt = Math.max(this.#promptAt, at - PROMPT_BURST * PROMPT_EVERY_MILLIS) + PROMPT_EVERY_MILLIS;
    if (promptAt <= at) this.#promptAt = promptAt;
    // One span after another takes the count to 0 and back each time, which must not cost a write.
    const { size } = this.#seated;
    const fell = this.#told > 1.1 * size + (this.#falling ? 0 : 1);
    this.#falling = !seat && (fell || this.#falling);
    const astray = fell || size > 1.1 * this.#told;
    if (promptAt <= at || astray || this.#changes.length >= BATCH_CHANGES) this.flush();
    else this.#flushSoon();
  }

  returned(uuid: string, joules: number): void {
    if (!this.#stream) return;
    this.#returned ??= {};
    this.#returned[uuid] = (this.#returned[uuid] ?? 0) + joules;
    this.#flushSoon();
  }

  flush(): void {
    this.#told = this.#seated.size;
    while (this.#stream?.writable && (this.#changes.length > 0 || this.#returned)) {
      const changes = this.#changes.splice(0, BATCH_CHANGES);
      this.#stream.write(encode({ type: 'claims', changes, returned: this.#returned }));
      this.#returned = undefined;
    }
    this.#changes = [];
  }

  #flushSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.flush();
    }, BATCH_MILLIS).unref();
  }
}
