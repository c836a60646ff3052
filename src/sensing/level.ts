import type { Timing } from '../model/reading.ts';
import { Cadence } from './cadence.ts';
import { GLITCH_MILLIS, type Sensor } from './sensor.ts';
import type { Witnesses } from './stillness.ts';

/** Polls further apart than this see unrelated moments of each sensor, which cannot be held against one another. */
const COMPARABLE_MILLIS = 450;

/** A sensor that holds a level between updates of its own: its latest good value, and the time that it describes. */
export class Level<Answer> {
  readonly cadence = new Cadence();
  readonly #sensor: Sensor;
  #answer: Answer | undefined;
  #seenAt = -Infinity;
  #timing: Timing | undefined;

  constructor(sensor: Sensor) {
    this.#sensor = sensor;
  }

  /** @param fingerprint differs whenever any part of `answer` does. */
  observe(answer: Answer | undefined, level: number | undefined, witnesses: Witnesses, fingerprint = level): void {
    const { askedAt, answeredAt, stillness } = this.#sensor;
    if (level === undefined || fingerprint === undefined) {
      if (answeredAt - this.#seenAt > GLITCH_MILLIS) this.#answer = undefined;
      return;
    }
    this.cadence.observe(fingerprint, askedAt, answeredAt);
    const comparable = answeredAt - this.#seenAt < COMPARABLE_MILLIS;
    stillness.observe(answeredAt, level, comparable ? witnesses : { ...witnesses, watts: undefined, busy: undefined });
    this.#answer = answer;
    this.#seenAt = answeredAt;
  }

  get value(): Answer | undefined {
    return this.#sensor.stillness.state === 'stuck' ? undefined : this.#answer;
  }

  /** The value, if others may be judged by it. */
  get testimony(): Answer | undefined {
    return this.#sensor.stillness.state === 'sound' ? this.#answer : undefined;
  }

  /** Under suspicion it describes no more time, which keeps spans waiting for the verdict. */
  timing(assumedPeriod: number): Timing | undefined {
    if (this.value === undefined) return undefined;
    if (this.testimony !== undefined || !this.#timing) this.#timing = this.cadence.timing(assumedPeriod);
    return this.#timing;
  }
}
