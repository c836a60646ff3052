// Timers and clocks that run only as fast as the test needs. Vitest's own take a real millisecond a step, and lose
// the async context of a timer's callback.
import { AsyncResource } from 'node:async_hooks';
import { now } from '../../../src/model/clock.ts';

const realSetImmediate = setImmediate;
const WALL_START_MILLIS = Date.UTC(2025, 0, 1);
const UPTIME_MILLIS = 60_000;

class Timer {
  due = 0;
  readonly action: () => void;
  readonly everyMillis: number | undefined;
  #referenced = true;

  constructor(action: () => void, everyMillis?: number) {
    this.action = action;
    this.everyMillis = everyMillis;
  }

  ref() {
    this.#referenced = true;
    return this;
  }

  unref() {
    this.#referenced = false;
    return this;
  }

  hasRef() {
    return this.#referenced;
  }
}

/** Takes over the process's timers and clocks until `stop()`. Whenever nothing is running, the next timer fires. */
export class VirtualTime {
  /** How far `Date.now()` is from the true time, as after a suspend or a correction. */
  skewMillis = 0;
  #elapsed = 0;
  /** In the order in which they fire. */
  readonly #timers: Timer[] = [];
  readonly #restorers: (() => void)[] = [];
  #stopped = false;

  constructor() {
    // Every test starts on a whole second of `now()`, so that each run of it is the same.
    let uptime = 0;
    this.#replace(performance, 'now', () => uptime + this.#elapsed);
    uptime = UPTIME_MILLIS - (now() % 1000);
    this.#replace(performance, 'timeOrigin', WALL_START_MILLIS - uptime);
    this.#replace(process.hrtime, 'bigint', () => BigInt(Math.round(now() * 1e6)));
    this.#replace(Date, 'now', () => Math.floor(WALL_START_MILLIS + this.#elapsed + this.skewMillis));

    const start = (action, args: unknown[], millis: number, repeats = false) => {
      const bound = AsyncResource.bind(() => action(...args));
      return this.#schedule(new Timer(bound, repeats ? millis : undefined), millis);
    };
    const atLeastOne = (millis: number) => Math.max(1, millis || 0);
    this.#replace(globalThis, 'setTimeout', (action, millis, ...args) => start(action, args, atLeastOne(millis)));
    this.#replace(globalThis, 'setInterval', (action, millis, ...args) =>
      start(action, args, atLeastOne(millis), true),
    );
    this.#replace(globalThis, 'setImmediate', (action, ...args) => start(action, args, 0));
    for (const name of ['clearTimeout', 'clearInterval', 'clearImmediate'] as const) {
      const real = globalThis[name];
      this.#replace(globalThis, name, (timer) => (timer instanceof Timer ? this.#cancel(timer) : real(timer)));
    }
    realSetImmediate(this.#step);
  }

  /** Time passes and no timer fires, as while the event loop is blocked. */
  block(millis: number) {
    this.#elapsed += millis;
  }

  stop() {
    this.#stopped = true;
    for (const restore of this.#restorers.splice(0).reverse()) restore();
  }

  /** One timer a real turn, so that the promises which it settles run before the next. */
  readonly #step = () => {
    if (this.#stopped) return;
    realSetImmediate(this.#step);
    const timer = this.#timers.shift();
    if (!timer) return;
    this.#elapsed = Math.max(this.#elapsed, timer.due);
    if (timer.everyMillis) this.#schedule(timer, timer.everyMillis);
    timer.action();
  };

  #schedule(timer: Timer, millis: number) {
    timer.due = this.#elapsed + millis;
    this.#timers.splice(this.#timers.findLastIndex(({ due }) => due <= timer.due) + 1, 0, timer);
    return timer;
  }

  #cancel(timer: Timer) {
    const at = this.#timers.indexOf(timer);
    if (at >= 0) this.#timers.splice(at, 1);
  }

  #replace(target: object, key: string, value: unknown) {
    const original = Object.getOwnPropertyDescriptor(target, key);
    Object.defineProperty(target, key, { value, configurable: true, writable: true });
    this.#restorers.push(() =>
      original ? Object.defineProperty(target, key, original) : Reflect.deleteProperty(target, key),
    );
  }
}
