import { setFlagsFromString } from 'node:v8';
import { Worker } from 'node:worker_threads';
import { now } from '../../model/clock.ts';
import { type Problem, problem, problemOf } from '../../model/problems.ts';
import type { ProcessList } from '../../model/processes.ts';
import type { EnergySource } from '../../model/reading.ts';
import { delayAfterMillis } from '../protocol/backoff.ts';
import { siblingFile } from '../protocol/launch.ts';
import { HEARTBEAT_MILLIS, type PollerConfig } from '../protocol/messages.ts';
import type { CardState, Plan } from './cards.ts';
import type { Drivers, FromThread, ThreadData, ToThread } from './thread.ts';
import { tryCard } from './trial.ts';

const HUNG_AFTER_MILLIS = 2000;
/** The driver is asked to shut down first, because killing its users has been seen to freeze a card. */
const STOP_GRACE_MILLIS = 500;
/** The poller starts with the optimiser off. Its cost is the same for any number of cards, and it saves 0.3 % of a core on each. */
const CARDS_WORTH_OPTIMISING = 4;

export interface DriverListener {
  onCards(cards: CardState[], drivers: Drivers): void;
  onReadings(json: string): void;
  onProcesses(lists: ProcessList[]): void;
  onFatal(cause: Problem): void;
  /** Repeated for as long as the driver is slow to start. */
  onWaiting(warning: Problem): void;
  wantedSources(): EnergySource[];
}

/** The poller's handle on the thread that calls the driver. */
export class Driver {
  readonly #config: PollerConfig;
  readonly #listener: DriverListener;
  readonly #worker: Worker;
  readonly #calls = new Int32Array(new SharedArrayBuffer(4));
  readonly #mail = new Int32Array(new SharedArrayBuffer(4));
  /** Cards that hung or crashed their trial. */
  readonly #quarantined = new Map<number, Problem>();
  #cards: CardState[] = [];
  #drivers: Drivers = { absent: [] };
  #polling = false;
  #watched = { calls: 0, millis: 0 };
  #onStopped: (() => void) | undefined;
  #stopping = false;
  #finished = false;

  constructor(config: PollerConfig, listener: DriverListener) {
    this.#config = config;
    this.#listener = listener;
    const workerData: ThreadData = { options: config, calls: this.#calls, mail: this.#mail };
    this.#worker = new Worker(siblingFile('poller-thread.cjs'), {
      workerData,
      resourceLimits: { maxYoungGenerationSizeMb: 2 },
    })
      .on('message', (message: FromThread) => this.#receive(message))
      .on('error', (error) => listener.onFatal(problemOf(error, 'internal_error')))
      .on('exit', () => this.#receive({ type: 'stopped' }));
  }

  setPlan(plan: Plan, intervalMillis: number): void {
    this.#send({ type: 'plan', plan, intervalMillis });
  }

  /** Call once a heartbeat. Beats are counted, not time, so that a suspend is not taken for a hang. */
  watch(): void {
    const calls = Atomics.load(this.#calls, 0);
    const stuck = calls % 2 !== 0 && calls === this.#watched.calls;
    this.#watched = { calls, millis: stuck ? this.#watched.millis + HEARTBEAT_MILLIS : 0 };
    const { patienceMillis, startMillis = 0 } = this.#config;
    const limit = this.#polling ? HUNG_AFTER_MILLIS : Math.max(patienceMillis, calls === 1 ? startMillis : 0);
    if (this.#watched.millis >= limit) {
      this.#listener.onFatal(problem('driver_hung', "A call into the GPU's driver does not return"));
    } else if (this.#watched.millis >= HUNG_AFTER_MILLIS && limit === startMillis) {
      this.#listener.onWaiting(problem('driver_slow', `The driver is slow to start; waiting up to ${limit / 1000} s`));
    }
  }

  stop(): Promise<void> {
    this.#stopping = true;
    if (this.#finished || this.#watched.millis > 0) return Promise.resolve();
    this.#send({ type: 'stop' });
    return new Promise((resolve) => {
      this.#onStopped = resolve;
      setTimeout(resolve, STOP_GRACE_MILLIS);
    });
  }

  #send(message: ToThread): void {
    this.#worker.postMessage(message);
    Atomics.add(this.#mail, 0, 1);
    Atomics.notify(this.#mail, 0);
  }

  #receive(message: FromThread): void {
    if (this.#stopping && (typeof message === 'string' || message.type !== 'stopped')) return;
    if (typeof message === 'string') {
      this.#polling = true;
      this.#listener.onReadings(message);
    } else if (message.type === 'opened') {
      this.#drivers = message.drivers;
      if (message.deviceCount >= CARDS_WORTH_OPTIMISING) setFlagsFromString('--opt');
      this.#admit(Array.from({ length: message.deviceCount }, (_, index) => index));
    } else if (message.type === 'cards') {
      this.#cards = message.cards;
      this.#report();
    } else if (message.type === 'processes') {
      this.#listener.onProcesses(message.lists);
    } else if (message.type === 'fatal') {
      this.#listener.onFatal(message.problem);
    } else {
      this.#finished = true;
      this.#onStopped?.();
    }
  }

  #admit(indices: number[]): void {
    const { onlyIndex, careful } = this.#config;
    if (careful && indices.length > 1) {
      this.#send({ type: 'admit', indices: [] });
      for (const index of indices) void this.#admitAfterTrial(index);
    } else {
      this.#send({ type: 'admit', indices: onlyIndex === undefined ? indices : [onlyIndex] });
    }
  }

  async #admitAfterTrial(index: number): Promise<void> {
    const since = now();
    for (;;) {
      const attemptedAt = now();
      const fault = await tryCard(this.#config, index, this.#listener.wantedSources());
      if (this.#stopping) return;
      if (!fault) break;
      this.#quarantined.set(index, fault);
      this.#report();
      const delay = delayAfterMillis(fault, now() - since, now() - attemptedAt);
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
    this.#quarantined.delete(index);
    this.#send({ type: 'admit', indices: [index] });
  }

  #report(): void {
    const cards = this.#cards.map((card) => {
      const fault = this.#quarantined.get(card.index);
      return fault ? { ...card, fault, pending: false } : card;
    });
    this.#listener.onCards(cards, this.#drivers);
  }
}
