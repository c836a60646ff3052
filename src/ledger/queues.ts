import type { QueueRule } from './terms.ts';

interface Queue<T> {
  rule: QueueRule;
  running: Set<T>;
  /** In order of arrival. */
  waiting: Set<T>;
}

/** Lets the oldest members of each queue run, up to its limit, as a server that takes so many requests at once does. */
export class Queues<T> {
  readonly #queues = new Map<string, Queue<T>>();
  readonly #takenElsewhere = new Map<string, number>();
  readonly #onTurn: (member: T, waiting: boolean) => void;

  /** `onTurn` hears of the members that start or stop waiting because of others. */
  constructor(onTurn: (member: T, waiting: boolean) => void) {
    this.#onTurn = onTurn;
  }

  /** Says whether the member waits after the move. One that stays in its queue keeps its place. */
  move(member: T, from: QueueRule | undefined, to: QueueRule | undefined): boolean {
    const left = from && this.#queues.get(from.key);
    if (left && from.key === to?.key) return left.waiting.has(member);
    if (left) {
      if (!left.waiting.delete(member)) left.running.delete(member);
      this.#fill(left);
      if (left.running.size + left.waiting.size === 0) this.#queues.delete(from.key);
    }
    if (!to) return false;
    const queue = this.#queues.get(to.key) ?? { rule: to, running: new Set(), waiting: new Set() };
    this.#queues.set(to.key, queue);
    const waits = this.#freePlaces(queue) <= 0;
    (waits ? queue.waiting : queue.running).add(member);
    return waits;
  }

  setTakenElsewhere(key: string, places: number): void {
    if (places > 0) this.#takenElsewhere.set(key, places);
    else this.#takenElsewhere.delete(key);
    const queue = this.#queues.get(key);
    if (!queue) return;
    const excess = -this.#freePlaces(queue);
    const ousted = excess > 0 ? [...queue.running].slice(-excess) : [];
    if (ousted.length > 0) queue.waiting = new Set([...ousted, ...queue.waiting]);
    for (const member of ousted) {
      queue.running.delete(member);
      this.#onTurn(member, true);
    }
    this.#fill(queue);
  }

  forgetElsewhere(): void {
    for (const key of [...this.#takenElsewhere.keys()]) this.setTakenElsewhere(key, 0);
  }

  #freePlaces({ rule, running }: Queue<T>): number {
    return rule.limit - running.size - (this.#takenElsewhere.get(rule.key) ?? 0);
  }

  #fill(queue: Queue<T>): void {
    if (this.#freePlaces(queue) <= 0) return;
    for (const member of queue.waiting) {
      queue.waiting.delete(member);
      queue.running.add(member);
      this.#onTurn(member, false);
      if (this.#freePlaces(queue) <= 0) return;
    }
  }
}
