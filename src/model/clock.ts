import { performance } from 'node:perf_hooks';

// Losing the CPU between the two reads makes an estimate too low, so the highest of a few is taken.
const origin = Math.max(...[0, 1, 2, 3].map(() => Number(process.hrtime.bigint()) / 1e6 - performance.now()));

/** Milliseconds on the host's monotonic clock: the same in every process, and deaf to changes of the wall clock. */
export function now(): number {
  return origin + performance.now();
}

/** Time, for whatever must also run in a test's virtual time. */
export interface Clock {
  now(): number;
  /** Calls `action` every `millis`, each time after waiting input has been read, until the result is called. */
  every(millis: number, action: () => void, keepsProcessAlive: boolean): () => void;
}

export const systemClock: Clock = {
  now,
  every(millis, action, keepsProcessAlive) {
    // Timers run before input is read, and immediates after.
    const timer = setInterval(() => setImmediate(action), millis);
    if (!keepsProcessAlive) timer.unref();
    return () => clearInterval(timer);
  },
};
