import { clamp } from '../../model/numbers.ts';
import type { Problem } from '../../model/problems.ts';

const SHORTEST_MILLIS = 250;

/** A quarter of the fault's age: a short fault is over soon after its end, and a lasting one costs little. */
export function retryDelayMillis(faultAgeMillis: number): number {
  return clamp(faultAgeMillis / 4, SHORTEST_MILLIS, 60_000);
}

/** An attempt that hung was blind to the fault's end all along, so its time counts towards the delay. */
export function delayAfterMillis(cause: Problem, faultAgeMillis: number, attemptMillis: number): number {
  const waited = cause.code === 'driver_hung' ? attemptMillis : 0;
  return Math.max(SHORTEST_MILLIS, retryDelayMillis(faultAgeMillis) - waited);
}
