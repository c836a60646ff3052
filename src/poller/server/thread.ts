// The poller's second thread, and the only one that calls a driver. If a call hangs, the first thread ends the process.
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import type { Absence, BackendOptions } from '../../backends/backend.ts';
import { openBackends } from '../../backends/open.ts';
import { now } from '../../model/clock.ts';
import { type Problem, problemOf } from '../../model/problems.ts';
import type { ProcessList } from '../../model/processes.ts';
import type { Reading } from '../../model/reading.ts';
import { nextPollTime } from '../../sensing/sensor-reader.ts';
import { HEARTBEAT_MILLIS } from '../protocol/messages.ts';
import { type CardState, Cards, type Plan } from './cards.ts';

export interface ThreadData {
  options: BackendOptions;
  /** Odd while a call into a driver is under way. */
  calls: Int32Array;
  /** Raised with each message to this thread, to wake it. */
  mail: Int32Array;
}

/** What came of opening the vendors' drivers. */
export interface Drivers {
  libraryPath?: string;
  absent: Absence[];
}

export type ToThread =
  { type: 'admit'; indices: number[] } | { type: 'plan'; plan: Plan; intervalMillis: number } | { type: 'stop' };

/** A string is readings, already JSON so that the other thread need only pass it on. */
export type FromThread =
  | string
  | { type: 'opened'; deviceCount: number; drivers: Drivers }
  | { type: 'cards'; cards: CardState[] }
  | { type: 'processes'; lists: ProcessList[] }
  | { type: 'fatal'; problem: Problem }
  | { type: 'stopped' };

/** A reloaded driver needs a fresh process, so one whose cards have all failed does not stay. */
const GIVE_UP_MILLIS = 2000;
/** Waking the other thread and every application costs more than a poll, so two polls go together. */
const SEND_EVERY_MILLIS = 75;
/** Where the rings are in use, a poll that has not read them settles nothing, and waits for one that has. */
const SEND_WITHOUT_SAMPLES_MILLIS = 190;

function send(message: FromThread): void {
  parentPort?.postMessage(message);
}

function run({ options, calls, mail }: ThreadData, port: MessagePort): void {
  const backend = openBackends(options, calls);
  const { libraryPath, absent } = backend;
  send({ type: 'opened', deviceCount: backend.cards.length, drivers: { libraryPath, absent } });
  const hostCards = new Cards(backend);
  let plan: Plan = {};
  let intervalMillis = HEARTBEAT_MILLIS;
  let pollAt = Infinity;
  let unsent: Reading[] = [];
  let sentAt = 0;
  let polledAt = 0;
  const nextPoll = (): number => nextPollTime(hostCards.readers, polledAt, intervalMillis, Math.random);

  const poll = (): void => {
    hostCards.openDue();
    polledAt = now();
    unsent.push(...hostCards.poll(plan, intervalMillis));
    const cards = hostCards.takeChanges();
    if (cards) send({ type: 'cards', cards });
    const settles = unsent.some(({ samples, timing }) => samples || !timing.power_samples || timing.counter);
    const due = polledAt - sentAt >= (settles ? SEND_EVERY_MILLIS : SEND_WITHOUT_SAMPLES_MILLIS);
    if (unsent.length > 0 && (due || unsent.some(({ warmingUp, resting }) => warmingUp || resting))) {
      send(JSON.stringify(unsent));
      unsent = [];
      sentAt = polledAt;
    }
    const lists = hostCards.processes(plan);
    if (lists.length > 0) send({ type: 'processes', lists });
    const fault = hostCards.commonFault(GIVE_UP_MILLIS);
    if (fault) send({ type: 'fatal', problem: fault });
    pollAt = Math.max(now() + 1, nextPoll());
  };

  // A plain wait costs less than an event loop's timers, and keeps time more finely.
  for (;;) {
    const delivered = Atomics.load(mail, 0);
    const message: ToThread | undefined = receiveMessageOnPort(port)?.message;
    if (message?.type === 'stop') break;
    if (message?.type === 'admit') {
      for (const index of message.indices) hostCards.admit(index);
      pollAt = 0;
    } else if (message) {
      if (Object.keys(plan).length === 0 && pollAt < Infinity) pollAt = 0;
      ({ plan, intervalMillis } = message);
      hostCards.follow(plan);
      if (pollAt < Infinity) pollAt = Math.min(pollAt, nextPoll());
    } else if (Atomics.wait(mail, 0, delivered, Math.max(0, pollAt - now())) === 'timed-out') {
      poll();
    }
  }
  hostCards.close();
  send({ type: 'stopped' });
}

try {
  if (parentPort) run(workerData, parentPort);
} catch (error) {
  send({ type: 'fatal', problem: problemOf(error, 'internal_error') });
}
