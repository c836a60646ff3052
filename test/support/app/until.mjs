import { setTimeout as sleep } from 'node:timers/promises';

/** Resolves with the first truthy result of `check`. */
export async function until(check, timeoutMillis = 60_000) {
  const deadline = performance.now() + timeoutMillis;
  for (;;) {
    const result = await check();
    if (result) return result;
    if (performance.now() > deadline) throw new Error(`Still false after ${timeoutMillis} ms: ${check}`);
    await sleep(40);
  }
}
