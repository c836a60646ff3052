/** A map that keeps an entry for at least `millis`, unless half of `limit` newer ones come first. */
export class Recent<Value> {
  /** Anything that was set before this time may be gone. */
  forgottenUntil: number;
  readonly #limit: number;
  readonly #millis: number;
  #young = new Map<string, Value>();
  #old = new Map<string, Value>();
  #youngSince: number;
  #now: number;

  constructor(limit: number, millis: number, now: number) {
    this.#limit = limit;
    this.#millis = millis;
    this.#now = this.#youngSince = now;
    this.forgottenUntil = -Infinity;
  }

  get(key: string): Value | undefined {
    return this.#young.get(key) ?? this.#old.get(key);
  }

  set(key: string, value: Value): void {
    if (this.#young.set(key, value).size >= this.#limit / 2) this.#turn();
  }

  age(now: number): void {
    this.#now = now;
    if (now - this.#youngSince >= this.#millis) this.#turn();
  }

  #turn(): void {
    if (this.#old.size > 0) this.forgottenUntil = this.#youngSince;
    this.#old = this.#young;
    this.#young = new Map();
    this.#youngSince = this.#now;
  }
}
