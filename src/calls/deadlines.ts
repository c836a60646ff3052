interface Wait {
  until: number;
  giveUp(until: number): void;
}

/** What is being waited for, besides readings. Whoever feeds the calls says what time it is. */
export class Deadlines {
  readonly #waits = new Set<Wait>();
  #next = Infinity;

  get size(): number {
    return this.#waits.size;
  }

  /** Returns what cancels it. */
  add(until: number, giveUp: Wait['giveUp']): () => void {
    const wait = { until, giveUp };
    this.#waits.add(wait);
    this.#next = Math.min(this.#next, until);
    return () => void this.#waits.delete(wait);
  }

  /** Nothing that waits now waits beyond `time`. */
  shorten(time: number): void {
    for (const wait of this.#waits) wait.until = Math.min(wait.until, time);
    this.#next = Math.min(this.#next, time);
  }

  /** The earliest go first, since giving one up may end the reason for another. */
  expire(time: number): void {
    while (this.#next <= time && this.#waits.size > 0) {
      const due: Wait[] = [];
      this.#next = Infinity;
      for (const wait of this.#waits) {
        if (wait.until <= time) due.push(wait);
        else this.#next = Math.min(this.#next, wait.until);
      }
      for (const wait of due.sort((a, b) => a.until - b.until)) if (this.#waits.delete(wait)) wait.giveUp(wait.until);
    }
  }
}
