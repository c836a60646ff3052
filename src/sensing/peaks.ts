import { firstIndex } from '../model/numbers.ts';

const LIMIT = 2048;

/** The highest value since any moment. Only values that nothing later has matched are kept. */
export class Peaks {
  #entries: { time: number; value: number }[] = [];

  add(time: number, value: number): void {
    const entries = this.#entries;
    while ((entries.at(-1)?.value ?? Infinity) <= value) entries.pop();
    entries.push({ time, value });
    // Only a long, unbroken decline gets here; its older half is kept at half the detail.
    if (entries.length > LIMIT) this.#entries = entries.filter((_, index) => index % 2 === 0 || index > LIMIT / 2);
  }

  since(time: number): number | undefined {
    const entries = this.#entries;
    return entries[firstIndex(entries.length, (index) => (entries[index]?.time ?? Infinity) >= time)]?.value;
  }
}
