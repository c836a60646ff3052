import { SENSORS } from '../model/sensors.ts';

const WINDOW_MILLIS = SENSORS.averageWatts.timed?.windowMillis ?? 0;
const RAMPS_TO_BELIEVE = 2;

/** Learns whether a power sensor is instant or a one-second mean. Drivers have both under one name. */
export class AveragingWindow {
  #millis: number;
  #refuted = false;
  #ramps = 0;
  #previousWatts: number | undefined;
  #ramp: { steps: number[]; millis: number } = { steps: [], millis: 0 };

  constructor(expectedMillis: number) {
    this.#millis = expectedMillis;
  }

  forget(): void {
    this.#previousWatts = undefined;
    this.#ramp = { steps: [], millis: 0 };
  }

  /** Takes the value that held for the latest `millis`, and returns the window: 0 for an instant sensor. */
  observe(watts: number, millis: number, periodMillis: number, limitWatts: number): number {
    const step = watts - (this.#previousWatts ?? watts);
    this.#previousWatts = watts;
    // A long mean cannot move further in one update than full power would take it.
    this.#refuted ||= (Math.abs(step) * WINDOW_MILLIS) / Math.max(millis, periodMillis) > 1.5 * limitWatts;
    if (this.#refuted) return 0;
    if (this.#millis === 0) this.#followRamp(Math.abs(step) > 0.01 * watts + 1 ? step : 0, millis);
    return this.#millis;
  }

  /** A mean turns every step in the load into a straight ramp as long as its window. */
  #followRamp(step: number, millis: number): void {
    const ramp = this.#ramp;
    if (step * (ramp.steps[0] ?? 0) > 0 && ramp.millis < 2 * WINDOW_MILLIS) {
      ramp.steps.push(step);
      ramp.millis += millis;
      return;
    }
    // The first and last updates hold only part of a step.
    const inner = ramp.steps.slice(1, -1).map(Math.abs);
    const straight = inner.length >= 3 && Math.max(...inner) < 2 * Math.min(...inner);
    if (straight && Math.abs(ramp.millis / WINDOW_MILLIS - 1) < 0.25 && ++this.#ramps >= RAMPS_TO_BELIEVE) {
      this.#millis = WINDOW_MILLIS;
    }
    this.#ramp = { steps: [step], millis };
  }
}
