import type { ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { now } from '../../model/clock.ts';
import { messageOf, type Problem, ProblemError, problem } from '../../model/problems.ts';
import type { ProcessList } from '../../model/processes.ts';
import type { Pace } from '../../model/reading.ts';
import {
  encode,
  GarbageError,
  HEARTBEAT_MILLIS,
  helloOf,
  type Interest,
  type Inventory,
  LATEST_PROTOCOL,
  type PollerMessage,
  PROTOCOL_VERSION,
  readMessages,
  type Tick,
} from '../protocol/messages.ts';
import { isPollerMessage } from '../protocol/validation.ts';

/** Counted in beats of our own timer, so that a blocked event loop or a suspend is not taken for silence. */
const SILENT_BEATS = 10;
const SILENT_BEATS_AT_START = 20;
const MAX_MESSAGE_BYTES = 16 * 2 ** 20;
const CLOCK_SLACK_MILLIS = 20;

export interface ConnectionListener {
  /** The protocol that both speak. */
  onWelcome(protocol: number): void;
  /** This process failed to handle a message, which is no reason to drop the poller. */
  onBug(error: unknown): void;
  onInventory(inventory: Inventory): void;
  onTick(tick: Tick): void;
  onProcesses(lists: ProcessList[]): void;
  /** `welcomed` is false if no poller ever answered. */
  onLost(cause: Problem, welcomed: boolean): void;
}

/** One application's stream to one poller, from the hello until either goes. */
export class Connection {
  readonly stream: Socket;
  readonly #child: ChildProcess | undefined;
  readonly #listener: ConnectionListener;
  readonly #openedAt: number;
  readonly #watchdog: NodeJS.Timeout;
  #poller: { pid: number; token: string; protocol: number } | undefined;
  #silentBeats = 0;
  #over = false;

  /** @param openedAt a time before the stream was opened, and so before the poller's welcome was stamped. */
  constructor(
    { stream, child, openedAt }: { stream: Socket; child?: ChildProcess; openedAt: number },
    interest: Interest,
    listener: ConnectionListener,
  ) {
    this.stream = stream;
    this.#child = child;
    this.#openedAt = openedAt;
    this.#listener = listener;
    readMessages(
      stream,
      MAX_MESSAGE_BYTES,
      (message) => this.#receive(message),
      (error) => {
        if (error instanceof GarbageError)
          this.#lose(problem('poller_garbage', 'The poller sent something that is not a message'));
        else listener.onBug(error);
      },
    );
    stream.on('error', (error) => this.#lose(this.#explain(error))).on('close', () => this.#lose(this.#explain()));
    stream.unref();
    if (!child || child.pid !== undefined) stream.write(encode(helloOf(interest)));
    this.#watchdog = setInterval(() => {
      if (++this.#silentBeats > (this.#poller ? SILENT_BEATS : SILENT_BEATS_AT_START)) {
        this.#lose(problem('poller_unresponsive', 'The poller has stopped answering'));
      }
    }, HEARTBEAT_MILLIS).unref();
  }

  /** Does nothing before the welcome. A poller of protocol 1 has only one pace. */
  pace(pace: Pace, working: boolean): void {
    if (!this.#over && this.#poller && this.#poller.protocol > 1)
      this.stream.write(encode({ type: 'pace', pace, working }));
  }

  /** Leaves, and resolves once the poller has let go or, if we were its last, has exited. */
  async close(): Promise<void> {
    this.#over = true;
    clearInterval(this.#watchdog);
    this.signal('SIGCONT');
    await new Promise((resolve) => {
      const timer = setTimeout(resolve, 700);
      this.stream.end().on('close', () => resolve(clearTimeout(timer)));
    });
    this.stream.destroy();
  }

  /** Signals the poller only if it is certain which process that is: a pid may be from another container. */
  signal(signal: NodeJS.Signals): void {
    try {
      if (this.#child) {
        // Windows has no SIGCONT, and would take any signal for a kill.
        if (process.platform !== 'win32' || signal === 'SIGKILL') this.#child.kill(signal);
      } else if (
        this.#poller &&
        readFileSync(`/proc/${this.#poller.pid}/cmdline`, 'utf8').includes(`"token":"${this.#poller.token}"`)
      ) {
        process.kill(this.#poller.pid, signal);
      }
    } catch {
      // It has gone, or is not ours to signal.
    }
  }

  #explain(error?: Error): Problem {
    if (error instanceof ProblemError) return error.problem;
    if (this.#poller || this.#child) return problem('poller_exited', 'The poller process ended unexpectedly');
    return problem('socket_unavailable', `No poller answers (${error ? messageOf(error) : 'the socket closed'})`);
  }

  #receive(message: unknown): void {
    this.#silentBeats = 0;
    if (this.#over) return;
    if (!isPollerMessage(message)) throw new GarbageError('unknown message');
    if (message.type === 'welcome') this.#welcome(message);
    else if (!this.#poller) throw new GarbageError('no welcome');
    else if (message.type === 'inventory') this.#listener.onInventory(message);
    else if (message.type === 'processes') this.#listener.onProcesses(message.lists);
    else if (message.type === 'fatal') this.#lose(message.problem);
    else if (message.time > now() + CLOCK_SLACK_MILLIS) throw new GarbageError('a tick from the future');
    // A poller of protocol 1 does not say who else is there.
    else this.#listener.onTick(this.#poller.protocol > 1 ? message : { ...message, company: 'silent' });
  }

  #welcome({ protocol, speaks = protocol, pid, token, time }: PollerMessage & { type: 'welcome' }): void {
    if (protocol !== PROTOCOL_VERSION) {
      this.#lose(problem('poller_incompatible', `The poller speaks protocol ${protocol}, not ${PROTOCOL_VERSION}`));
    } else if (!(time >= this.#openedAt - CLOCK_SLACK_MILLIS && time <= now() + CLOCK_SLACK_MILLIS)) {
      this.#lose(problem('poller_incompatible', "The poller's monotonic clock is not this process's"));
    } else {
      this.#poller = { pid, token, protocol: Math.min(speaks, LATEST_PROTOCOL) };
      this.#listener.onWelcome(this.#poller.protocol);
    }
  }

  #lose(cause: Problem): void {
    if (this.#over) return;
    this.#over = true;
    clearInterval(this.#watchdog);
    this.stream.destroy();
    this.#listener.onLost(cause, this.#poller !== undefined);
  }
}
