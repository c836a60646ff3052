import { quantile } from '../model/numbers.ts';

const INTERVALS = 101;
const LEAST_MILLIS = 250;

/** A GPU's idle power: the median of its recent quiet intervals, since their minimum would be noise or deep sleep. */
export class IdlePower {
  readonly #recent: number[] = [];
  #seen = 0;
  #millis = 0;
  #median: number | undefined;

  add(watts: number, millis: number): void {
    this.#recent[this.#seen++ % INTERVALS] = watts;
    this.#millis += millis;
    this.#median = undefined;
  }

  get watts(): number | undefined {
    if (this.#millis >= LEAST_MILLIS) this.#median ??= quantile(this.#recent, 0.5);
    return this.#median;
  }
}
