import { closest, type Pace } from '../model/reading.ts';

/** The next span is often close behind, and is better measured if the poller has not gone to rest in between. */
export const LINGER_MILLIS = 1000;

/** How closely this process needs its GPUs watched. Tells `send` whenever that changes. */
export class Demand {
  readonly #send: (pace: Pace, working: boolean) => void;
  /** Those who need a pace for as long as they are there. */
  readonly #standing = new Map<unknown, Pace>();
  #least: Pace = 'resting';
  #workedAt = -Infinity;
  #pace: Pace | undefined;
  #working = false;

  constructor(send: (pace: Pace, working: boolean) => void) {
    this.#send = send;
  }

  /** `who` needs `pace` from now on, or with `undefined` no longer does. */
  stand(who: unknown, pace: Pace | undefined, time: number): void {
    if (this.#standing.get(who) === pace) return;
    if (pace) this.#standing.set(who, pace);
    else this.#standing.delete(who);
    this.#least = closest([...this.#standing.values()]);
    this.update(time, false);
  }

  /** @param working a claim is open, or a request waits for readings. */
  update(time: number, working: boolean): void {
    if (working) this.#workedAt = time;
    const lately = time - this.#workedAt <= LINGER_MILLIS;
    const pace = this.#least === 'resting' && lately ? 'claimed' : this.#least;
    if (pace === this.#pace && lately === this.#working) return;
    [this.#pace, this.#working] = [pace, lately];
    this.#send(pace, lately);
  }
}
