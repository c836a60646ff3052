import { Fifo } from '../../model/fifo.ts';
import { clamp, firstIndex } from '../../model/numbers.ts';

/** When a simulated GPU worked. */
export class Load {
  readonly #changes = new Fifo<{ time: number; busy: boolean; busyMillis: number }>();
  readonly #jobs = new Set<object>();

  /** It works while any job does. */
  set(job: object, time: number, works: boolean): void {
    if (works) this.#jobs.add(job);
    else this.#jobs.delete(job);
    const busy = this.#jobs.size > 0;
    const last = this.#changes.at(this.#changes.length - 1);
    if (busy === (last?.busy ?? false)) return;
    const at = Math.max(time, last?.time ?? time);
    this.#changes.push({ time: at, busy, busyMillis: this.busyMillis(at) });
  }

  /** How long it had worked in all by `time`. */
  busyMillis(time: number): number {
    const changes = this.#changes;
    const last = changes.at(Math.max(0, firstIndex(changes.length, (at) => (changes.at(at)?.time ?? 0) > time) - 1));
    return (last?.busyMillis ?? 0) + (last?.busy ? Math.max(0, time - last.time) : 0);
  }

  /** The share of the `millis` before `time` in which it worked. */
  share(time: number, millis: number): number {
    return clamp((this.busyMillis(time) - this.busyMillis(time - millis)) / millis, 0, 1);
  }

  forgetBefore(time: number): void {
    while ((this.#changes.at(1)?.time ?? Infinity) < time) this.#changes.shift();
  }
}
