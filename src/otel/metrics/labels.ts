/** Stands for every value that has no series of its own. */
export const OVERFLOW_LABEL = '_OTHER';
export const MAX_LABEL_LENGTH = 256;

/** The values that one metric attribute may take. The first to come keep their place. */
export class Labels {
  readonly #admitted = new Set<string>();
  readonly #limit: number;
  readonly #onFull: () => void;

  constructor(limit: number, onFull: () => void) {
    this.#limit = limit;
    this.#onFull = onFull;
  }

  /** @param admit whether a value not seen before may have a series. */
  of(value: string, admit: boolean): string {
    if (this.#admitted.has(value)) return value;
    if (!admit || value.length > MAX_LABEL_LENGTH) return OVERFLOW_LABEL;
    if (this.#admitted.size >= this.#limit) {
      this.#onFull();
      return OVERFLOW_LABEL;
    }
    this.#admitted.add(value);
    return value;
  }
}
