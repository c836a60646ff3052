// What an app under test uses to load the stand-in's cards and to talk to its test.
import { createRequire } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { threadId } from 'node:worker_threads';
import { appendNote, readNotes } from './notes.mjs';
import { appendLoad, appendSettings, now } from './stand-in.mjs';
import { until } from './until.mjs';

export { now, sleep, until };

const source = process.pid * 1000 + threadId;
const jobs = new Set();

function publish(card) {
  const level = { card, source, watts: 0, utilization: 0 };
  for (const job of jobs) {
    if (job.card !== card) continue;
    level.watts = Math.max(level.watts, job.watts);
    level.utilization = Math.max(level.utilization, job.utilization);
  }
  return appendLoad(process.env.NVML_STAND_IN, level);
}

/** Loads a card until the returned function is called. Overlapping jobs draw what the hungriest draws. */
export function startWork(watts = 400, { card = 0, utilization = 1 } = {}) {
  const job = { card, watts, utilization };
  jobs.add(job);
  const start = publish(card);
  return () => {
    jobs.delete(job);
    return { start, end: publish(card) };
  };
}

export async function work(millis, watts, options) {
  const stop = startWork(watts, options);
  await sleep(millis);
  return stop();
}

/** Blocks the event loop without taking a core from the tests that run alongside. */
export function block(millis) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis);
}

export function workBlocking(millis, watts, options) {
  const stop = startWork(watts, options);
  block(millis);
  return stop();
}

/** Changes settings or faults, of one card or of all. */
export function setCards(settings, card) {
  appendSettings(process.env.NVML_STAND_IN, settings, card);
}

/** Shows up in the test as `app.reports[key]`. */
export function report(key, value = true) {
  appendNote(process.env.TEST_APP_REPORTS, key, value);
}

/** Waits for the test's `app.tell(key)`. */
export function told(key) {
  return until(() => readNotes(process.env.TEST_APP_ORDERS)[key], 120_000);
}

/** The classes of sdk.cjs. */
export function sdkParts() {
  return createRequire(import.meta.url)(process.env.TEST_APP_SDK ?? './sdk.cjs');
}

/** A real NodeSDK, which finds the test's receiver through the standard variables. */
export function startSdk(options = {}) {
  const sdk = new (sdkParts().NodeSDK)(options);
  sdk.start();
  return sdk;
}
