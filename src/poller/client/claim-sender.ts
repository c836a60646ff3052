import type { Writable } from 'node:stream';
import { type Amount, addAmount, type LateNotice, type Terms, weightOf } from '../../ledger/terms.ts';
import { now } from '../../model/clock.ts';
import { roundTo } from '../../model/numbers.ts';
import {
  type ClaimChange,
  cellOf,
  GRID_MILLIS,
  MESSAGE_ITEMS,
  packReturned,
  type SumChange,
} from '../protocol/claims.ts';
import { encode } from '../protocol/messages.ts';
import { MadeUpClaims } from './protocol-1.ts';

const BATCH_MILLIS = 10;
/** How far back a change looks for a sum to join. */
const SUMS_SEARCHED = 8;

/** Allows something once in so many milliseconds, and a burst of it after a rest. */
class Allowance {
  readonly #everyMillis: number;
  readonly #burst: number;
  #usedUntil = -Infinity;

  constructor(everyMillis: number, burst: number) {
    this.#everyMillis = everyMillis;
    this.#burst = burst;
  }

  take(time: number): boolean {
    const until = Math.max(this.#usedUntil, time - this.#burst * this.#everyMillis) + this.#everyMillis;
    if (until <= time) this.#usedUntil = until;
    return until <= time;
  }
}

interface Told {
  id: number;
  time: number;
  terms: Terms;
}

const isOrdered = ({ queue, prefill }: Terms): boolean => queue !== undefined || prefill !== undefined;

/**
 * Tells the poller of this process's claims: one by one where their order matters, in a queue or before their first
 * token, and otherwise as sums by time. The event loop may block right after any change, so each is written at once while that is cheap. On a busy
 * process they go in batches, unless the poller's count would be far from the truth.
 */
export class ClaimSender {
  readonly #open = new Map<object, Told>();
  readonly #prompt = new Allowance(25, 16);
  readonly #urgent = new Allowance(5, 200);
  #stream: Writable | undefined;
  /** Until the poller has said that it speaks a later protocol. */
  #madeUp: MadeUpClaims | undefined;
  #changes: ClaimChange[] = [];
  #sums: SumChange[] = [];
  #late: LateNotice[] = [];
  #returned: Record<string, Amount> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #lastId = 0;
  #toldCount = 0;
  /** Many spans are ending together, and the last of them must be told too. */
  #falling = false;

  /** A new poller is told of every claim that is open. */
  connect(stream: Writable | undefined): void {
    this.#stream = undefined;
    this.flush();
    this.#stream = stream;
    this.#madeUp = new MadeUpClaims(() => ++this.#lastId);
    for (const told of this.#open.values()) this.#add(told.id, told.time, undefined, told.terms);
    this.flush();
  }

  /** The poller speaks protocol 2. */
  upgrade(): void {
    this.flush();
    const time = cellOf(now()) - GRID_MILLIS / 2;
    this.#changes = this.#madeUp?.endAll(time) ?? [];
    this.#madeUp = undefined;
    for (const told of this.#open.values()) {
      if (isOrdered(told.terms)) continue;
      told.time = Math.max(told.time, time);
      this.#addToSum(told.time, told.terms, 1);
    }
    this.flush();
  }

  change(claim: object, date: number, terms: Terms | undefined): void {
    const told = this.#open.get(claim);
    if (!told && !terms) return;
    const id = told?.id ?? ++this.#lastId;
    const time = Math.max(date, told?.time ?? date);
    if (terms) this.#open.set(claim, { id, time, terms });
    else this.#open.delete(claim);
    if (!this.#stream) return;
    this.#add(id, time, told?.terms, terms);

    // One span after another takes the count to 0 and back each time, which must not cost a write.
    const { size } = this.#open;
    const fell = this.#toldCount > 1.1 * size + (this.#falling ? 0 : 1);
    this.#falling = !terms && (fell || this.#falling);
    const astray = fell || size > 1.1 * this.#toldCount;
    const at = now();
    const full = this.#changes.length + this.#sums.length >= MESSAGE_ITEMS;
    if (this.#prompt.take(at) || (astray && this.#urgent.take(at)) || full) this.flush();
    else this.#flushSoon();
  }

  late(notice: LateNotice): void {
    if (!this.#stream || this.#madeUp) return;
    const { late } = notice;
    const [[from] = [0], [, to] = [0, 0]] = [late[0], late.at(-1)];
    this.#late.push(late.length > MESSAGE_ITEMS ? { ...notice, late: [[from, to]] } : notice);
    this.flush();
  }

  returned(uuid: string, amount: Amount): void {
    if (!this.#stream) return;
    this.#returned ??= {};
    addAmount(this.#returned, uuid, amount);
    this.#flushSoon();
  }

  outstanding(outstanding: Record<string, Amount>): void {
    if (this.#stream?.writable && !this.#madeUp)
      this.#stream.write(encode({ type: 'claims', changes: [], outstanding }));
  }

  flush(): void {
    const madeUp = this.#madeUp;
    const grown = this.#sums.filter(([, , , , count, weight]) => count !== 0 || weight !== 0);
    const changes = madeUp ? this.#changes.concat(grown.flatMap((sum) => madeUp.changesFor(sum))) : this.#changes;
    const sums = madeUp ? [] : grown;
    let [late, returned] = [
      this.#late.length > 0 ? this.#late : undefined,
      this.#returned && packReturned(this.#returned),
    ];
    while (this.#stream?.writable && (changes.length > 0 || sums.length > 0 || late || returned)) {
      const some = {
        changes: changes.splice(0, MESSAGE_ITEMS),
        sums: sums.length > 0 ? sums.splice(0, MESSAGE_ITEMS) : undefined,
      };
      this.#stream.write(encode({ type: 'claims', ...some, late, ...returned }));
      [late, returned] = [undefined, undefined];
    }
    [this.#changes, this.#sums, this.#late, this.#returned] = [[], [], [], undefined];
    this.#toldCount = this.#open.size;
  }

  #add(id: number, time: number, before: Terms | undefined, after: Terms | undefined): void {
    const [wasSingle, isSingle] = [before && isOrdered(before), after && isOrdered(after)];
    if (before && !wasSingle) this.#addToSum(time, before, -1);
    if (after && !isSingle) this.#addToSum(time, after, 1);
    if (!wasSingle && !isSingle) return;
    // Any change would send the claim to the back of its queue at a poller of protocol 1, which knows no weights.
    const same =
      before?.queue?.key === after?.queue?.key && before?.rank === after?.rank && before?.group === after?.group;
    if (this.#madeUp && same && after?.queue) return;
    const date = roundTo(time, 100);
    // The poller must see a first token as that, and not as a call that gave up its place.
    if (isSingle || (before?.prefill && after)) this.#changes.push({ id, time: date, seat: after });
    if (!isSingle) this.#changes.push({ id, time: date });
  }

  #addToSum(date: number, terms: Terms, count: 1 | -1): void {
    const { group, rank, server = '' } = terms;
    const time = cellOf(date) - GRID_MILLIS / 2;
    const sums = this.#sums;
    for (let at = sums.length - 1, sum = sums[at]; sum && at >= sums.length - SUMS_SEARCHED; sum = sums[--at]) {
      if (sum[0] !== time || sum[1] !== group || sum[2] !== rank || sum[3] !== server) continue;
      sum[4] += count;
      sum[5] += count * weightOf(terms);
      return;
    }
    sums.push([time, group, rank, server, count, count * weightOf(terms)]);
  }

  #flushSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.flush();
    }, BATCH_MILLIS).unref();
  }
}
