/** A class that extends this puts its private fields on `target`. */
class OnTarget {
  constructor(target: object) {
    // biome-ignore lint/correctness/noConstructorReturn: that is how a private field gets onto another's object.
    return target;
  }
}

export interface PrivateField<T> {
  get(owner: object): T | undefined;
  /** Once for each owner. */
  set(owner: object, value: T): void;
}

/**
 * Keeps a value on other code's objects, unseen, for as long as they live. A WeakMap does the same, but carries every
 * span through the young generation's collections, which costs several microseconds a span.
 */
export function createPrivateField<T>(): PrivateField<T> {
  class Field extends OnTarget {
    readonly #value: T;

    constructor(owner: object, value: T) {
      super(owner);
      this.#value = value;
    }

    static of(owner: object): T | undefined {
      return #value in owner ? owner.#value : undefined;
    }
  }
  return { get: Field.of, set: (owner, value) => void new Field(owner, value) };
}
