/** Admits the oldest members up to a limit, as a server that runs so many requests at once does. */
export class Queue<T> {
  readonly #limit: number;
  readonly #onChange: (member: T, admitted: boolean) => void;
  readonly #admitted = new Set<T>();
  #waiting = new Set<T>();
  #takenElsewhere = 0;

  constructor(limit: number, onChange: (member: T, admitted: boolean) => void) {
    this.#limit = limit;
    this.#onChange = onChange;
  }

  get empty(): boolean {
    return this.#admitted.size + this.#waiting.size === 0;
  }

  join(member: T): void {
    this.#waiting.add(member);
    this.#admit();
  }

  leave(member: T): void {
    this.#waiting.delete(member);
    if (this.#admitted.delete(member)) this.#onChange(member, false);
    this.#admit();
  }

  setTakenElsewhere(places: number): void {
    this.#takenElsewhere = places;
    const ousted = [...this.#admitted].slice(Math.max(0, this.#limit - places));
    for (const member of ousted) {
      this.#admitted.delete(member);
      this.#onChange(member, false);
    }
    if (ousted.length > 0) this.#waiting = new Set([...ousted, ...this.#waiting]);
    this.#admit();
  }

  #admit(): void {
    if (this.#admitted.size + this.#takenElsewhere >= this.#limit) return;
    for (const member of this.#waiting) {
      this.#waiting.delete(member);
      this.#admitted.add(member);
      this.#onChange(member, true);
      if (this.#admitted.size + this.#takenElsewhere >= this.#limit) return;
    }
  }
}
