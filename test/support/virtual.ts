// The package, a real SDK and scripted cards in one process, in virtual time: `await sleep(2000)` takes a moment.
import { context, diag, metrics, propagation, trace } from '@opentelemetry/api';
import { test as base, vi } from 'vitest';
import { type GpuOptions, registerGpuInstrumentation } from '../../src/index.ts';
import { now, systemClock } from '../../src/model/clock.ts';
import { DEFAULTS, parseOptions } from '../../src/options/settings.ts';
import { readVariables } from '../../src/options/variables.ts';
import { Runtime } from '../../src/otel/runtime.ts';
import { shared } from '../../src/otel/sdk/shared.ts';
import { type CardSettings, VirtualCard } from './virtual/card.ts';
import { type SdkOptions, startSdk } from './virtual/sdk.ts';
import { VirtualSource } from './virtual/source.ts';
import { VirtualTime } from './virtual/time.ts';

export { expect } from './expect.ts';
export { now, startSdk };

export interface Interval {
  start: number;
  end: number;
}

const NOT_INHERITED = /^(OTEL_|CUDA_)/;
/** Long enough for idle power to be learned. */
const IDLE_MILLIS = 1500;

let time: VirtualTime;
let cards: VirtualCard[];

/** Runs in virtual time, with one default card, and leaves nothing registered. */
export const test = base.extend<{ virtualTime: undefined }>({
  virtualTime: [
    async ({ task: _ }, use) => {
      for (const name of Object.keys(process.env)) if (NOT_INHERITED.test(name)) vi.stubEnv(name, undefined);
      const pristine = { ...shared };
      time = new VirtualTime();
      useCards([{}]);
      await use(undefined);
      await shared.runtime?.stop();
      time.stop();
      Object.assign(shared, pristine);
      for (const api of [trace, metrics, context, propagation, diag]) api.disable();
      vi.unstubAllEnvs();
    },
    { auto: true },
  ],
});

/** Replaces the machine's cards. Call it before `register`. */
export function useCards(settings: CardSettings[]) {
  cards = settings.map((each, index) => new VirtualCard(index, each, now()));
  return cards;
}

/** As `registerGpuInstrumentation`, on the virtual cards. `poller` plays outages. */
export function register(options: GpuOptions = {}) {
  const settings = { ...DEFAULTS, ...readVariables(process.env).settings, ...parseOptions(options) };
  let poller: VirtualSource;
  const createSource = (interest, listener) => {
    poller = new VirtualSource(cards, interest, listener);
    return poller;
  };
  new Runtime(settings, { clock: systemClock, createSource }).start();
  return { gpu: registerGpuInstrumentation(options), poller };
}

/** An SDK and the package, ready, on cards that have been idle for a while. */
export async function startApp(setUp: { cards?: CardSettings[]; options?: GpuOptions; sdk?: SdkOptions } = {}) {
  if (setUp.cards) useCards(setUp.cards);
  const app = { ...startSdk(setUp.sdk), ...register(setUp.options), cards };
  await app.gpu.ready();
  await sleep(IDLE_MILLIS);
  return app;
}

export function sleep<T = void>(millis: number, value?: T) {
  return new Promise<T>((resolve) => setTimeout(resolve, millis, value));
}

/** Blocks the event loop: the cards and their poller go on, and no timer fires. */
export function block(millis: number) {
  time.block(millis);
}

/** Sets `Date.now()` this far from the true time. A suspend does that to `performance.now()` and `hrTime()`. */
export function skewWallClock(millis: number) {
  time.skewMillis = millis;
}

/** Loads a card until the returned function is called. Overlapping jobs draw what the hungriest draws. */
export function startWork(watts = 400, { card = 0, utilization = 1 } = {}) {
  const job = { start: now(), end: Infinity, watts, utilization };
  const loaded = cards[card];
  loaded.note(job);
  return (): Interval => {
    job.end = now();
    loaded.note(job);
    return { start: job.start, end: job.end };
  };
}

export async function work(millis: number, watts?: number, options?: Parameters<typeof startWork>[1]) {
  const stop = startWork(watts, options);
  await sleep(millis);
  return stop();
}

export function workBlocking(millis: number, watts?: number, options?: Parameters<typeof startWork>[1]) {
  const stop = startWork(watts, options);
  block(millis);
  return stop();
}

/** What one card, or all of them, really drew during an exported span or any other interval. */
export function trueJoules({ start, end }: Interval, card?: number) {
  return (card === undefined ? cards : [cards[card]]).reduce((sum, each) => sum + each.trueJoules(start, end), 0);
}
