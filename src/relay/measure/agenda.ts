interface Entry {
  time: number;
  order: number;
  action(): void;
}

const isBefore = (a: Entry, b: Entry): boolean => a.time < b.time || (a.time === b.time && a.order < b.order);

/** Actions that are added in any order and done in order of time. It is a binary heap. */
export class Agenda {
  readonly #heap: Entry[] = [];
  #added = 0;

  add(time: number, action: () => void): void {
    const heap = this.#heap;
    const entry = { time, order: this.#added++, action };
    let at = heap.length;
    for (let above = heap[(at - 1) >> 1]; above && isBefore(entry, above); above = heap[(at - 1) >> 1]) {
      heap[at] = above;
      at = (at - 1) >> 1;
    }
    heap[at] = entry;
  }

  /** Removes the first action, if it is due by `time`. */
  take(time: number): (() => void) | undefined {
    const heap = this.#heap;
    const [first] = heap;
    if (!first || first.time > time) return undefined;
    const last = heap.pop() as Entry;
    for (let at = 0; at < heap.length; ) {
      const [left, right] = [heap[2 * at + 1], heap[2 * at + 2]];
      const below = left && right && isBefore(right, left) ? right : left;
      const sinks = below && isBefore(below, last);
      heap[at] = sinks ? below : last;
      if (!sinks) break;
      at = 2 * at + (below === left ? 1 : 2);
    }
    return first.action;
  }
}
