import type { ChildProcess } from 'node:child_process';
import { connect, type Socket } from 'node:net';
import type { BackendOptions } from '../../backends/backend.ts';
import type { Amount, LateNotice, Terms } from '../../ledger/terms.ts';
import { now } from '../../model/clock.ts';
import { clamp } from '../../model/numbers.ts';
import { type Problem, ProblemError, problem, problemOf } from '../../model/problems.ts';
import type { Pace } from '../../model/reading.ts';
import { delayAfterMillis } from '../protocol/backoff.ts';
import { launchPoller } from '../protocol/launch.ts';
import type { Interest, PollerConfig } from '../protocol/messages.ts';
import { removeQuietly, removeSocket, socketIdentity } from '../protocol/socket-file.ts';
import { ClaimSender } from './claim-sender.ts';
import { Connection } from './connection.ts';
import type { PollerChoice } from './poller-choice.ts';
import type { Source, SourceListener } from './source.ts';
import { openUserSocket, takeLock, type UserSocket } from './user-socket.ts';

export interface PollerClientOptions {
  poller: PollerChoice;
  interest: Interest;
  backend: BackendOptions;
}

const WAIT_FOR_STARTER_MILLIS = 40;
const KILL_AFTER_MILLIS = 1000;
/** Trying a socket costs next to nothing, so that need not back off far. */
const SOCKET_RETRY_MILLIS = 1000;
/** Readings for this long end a fault, so that the next one starts with short delays again. */
const RECOVERED_MILLIS = 1000;
/** Opening the driver takes seconds without persistence mode; each hang there earns it more. */
const PATIENCE_MILLIS = { least: 2000, first: 6000, most: 60_000 };
/** Waking many cards takes longer still, and a driver that has never been seen to hang is given that. */
const FIRST_START_MILLIS = 20_000;
/** A thread in an uninterruptible call outlives SIGKILL, so new pollers would pile up behind it. */
const MOST_UNDYING = 3;
/** After these, some card may be what kills pollers. */
const SUSPECT_CODES = ['driver_hung', 'poller_exited'];
/** Trying again cannot mend these. */
const LASTING_CODES = ['poller_missing', 'runtime_unsupported'];
/** Their `execPath` cannot run the poller, and their `hrtime` starts with the process, so no poller shares their clock. */
const OTHER_RUNTIMES = { bun: 'Bun', deno: 'Deno' };

/**
 * Keeps an application connected to a poller: finds or starts one, and another when that is lost. One that cannot be
 * shared is down with `not_shared`, and is tried again like any other.
 */
export class PollerClient implements Source {
  restarts = 0;
  readonly #options: PollerClientOptions;
  readonly #listener: SourceListener;
  readonly #claims = new ClaimSender();
  readonly #poller: PollerChoice;
  #connection: Connection | undefined;
  #retry: NodeJS.Timeout | undefined;
  #attemptedAt = 0;
  #launchedAt = -Infinity;
  #failingSince: number | undefined;
  #readingSince: number | undefined;
  #hasRead = false;
  #need: [pace: Pace, working: boolean] = ['claimed', true];
  #careful = false;
  #relaunched = false;
  /** How long the latest attempt took to be given up as hung, unless it was the first. */
  #hungMillis = 0;
  #abandoned: ChildProcess[] = [];
  /** Follows how long this driver has been seen to take to open. */
  #patienceMillis = PATIENCE_MILLIS.first;
  /** A socket at which nobody answered. */
  #deadSocket: string | undefined;

  constructor(options: PollerClientOptions, listener: SourceListener) {
    this.#options = options;
    this.#listener = listener;
    this.#poller = options.poller;
  }

  start(): void {
    this.#attemptedAt = now();
    try {
      for (const [key, name] of Object.entries(OTHER_RUNTIMES)) {
        if (process.versions[key])
          throw new ProblemError(problem('runtime_unsupported', `This process runs on ${name}`));
      }
      const poller = this.#poller;
      if (poller.role === 'shared') this.#joinOrStart(openUserSocket());
      else if (poller.role === 'guest') this.#join(poller.socketPath);
      else if (poller.role === 'host')
        this.#launch({ socketPath: poller.socketPath, hostSocketMode: poller.socketMode });
      else this.#launch({});
    } catch (error) {
      this.#fail(problemOf(error, 'poller_spawn_failed'));
    }
  }

  change(claim: object, time: number, terms: Terms | undefined): void {
    if (this.#poller.role !== 'private') this.#claims.change(claim, time, terms);
  }

  pace(pace: Pace, working: boolean): void {
    this.#need = [pace, working];
    this.#connection?.pace(pace, working);
  }

  late(notice: LateNotice): void {
    this.#claims.late(notice);
  }

  returned(uuid: string, amount: Amount): void {
    this.#claims.returned(uuid, amount);
  }

  outstanding(amounts: Record<string, Amount>): void {
    this.#claims.outstanding(amounts);
  }

  exit(): void {
    this.#claims.flush();
    // A poller that was stopped from outside could not notice that we have gone.
    this.#connection?.signal('SIGCONT');
  }

  async stop(): Promise<void> {
    clearTimeout(this.#retry);
    this.#claims.flush();
    this.#claims.connect(undefined);
    await this.#connection?.close();
  }

  #joinOrStart(userSocket: UserSocket): void {
    const present = (): boolean => ![undefined, this.#deadSocket].includes(socketIdentity(userSocket.socketPath));
    if (present()) {
      this.#join(userSocket.socketPath);
      return;
    }
    if (!takeLock(userSocket)) {
      this.#startIn(WAIT_FOR_STARTER_MILLIS);
      return;
    }
    let launched = false;
    try {
      // The lock may be free because another process has just finished starting one.
      if (present()) this.#join(userSocket.socketPath);
      else {
        this.#launch(userSocket);
        launched = true;
      }
    } finally {
      if (!launched) removeQuietly(userSocket.lockPath);
    }
  }

  #join(socketPath: string): void {
    const identity = socketIdentity(socketPath);
    this.#open(connect({ path: socketPath }), undefined, socketPath, (cause, welcomed) => {
      if (this.#poller.role !== 'shared' || cause.code !== 'socket_unavailable' || welcomed) return false;
      this.#deadSocket = identity;
      this.#startIn(0);
      return true;
    });
  }

  #launch(config: Pick<PollerConfig, 'socketPath' | 'lockPath' | 'hostSocketMode'>): void {
    this.#abandoned = this.#abandoned.filter(({ exitCode, signalCode }) => exitCode === null && signalCode === null);
    if (this.#abandoned.length >= MOST_UNDYING) {
      throw new ProblemError(problem('driver_hung', 'Earlier pollers are stuck in the driver and cannot be killed'));
    }
    this.#launchedAt = now();
    const faultAge = now() - (this.#failingSince ?? now());
    const { child, stream } = launchPoller({
      ...config,
      ...this.#options.backend,
      careful: this.#careful,
      startMillis: this.#hasRead || this.#careful ? undefined : FIRST_START_MILLIS,
      patienceMillis: clamp(
        this.#hasRead ? faultAge / 3 : 2 * this.#hungMillis,
        this.#patienceMillis,
        PATIENCE_MILLIS.most,
      ),
    });
    this.#open(stream, child, config.socketPath, (cause, welcomed) => {
      const { socketPath, lockPath } = config;
      if (!socketPath || !lockPath || welcomed) return false;
      const rival = socketIdentity(socketPath);
      if (cause.code === 'poller_exited' && rival !== undefined && rival !== this.#deadSocket) {
        this.#startIn(0);
        return true;
      }
      // The socket may have been alive after all, and refused us only for a moment.
      this.#deadSocket = undefined;
      removeQuietly(lockPath);
      // The rival that it gave way to may have gone already.
      if (cause.code !== 'poller_exited' || this.#relaunched) return false;
      this.#relaunched = true;
      this.#startIn(0);
      return true;
    });
  }

  /** `handled` may take a loss upon itself. */
  #open(
    stream: Socket,
    child: ChildProcess | undefined,
    socketPath: string | undefined,
    handled: (cause: Problem, welcomed: boolean) => boolean,
  ): void {
    let identity = socketPath && !child ? socketIdentity(socketPath) : undefined;
    const connection = new Connection({ stream, child, openedAt: this.#attemptedAt }, this.#options.interest, {
      onWelcome: (protocol) => {
        if (protocol > 1) this.#claims.upgrade();
        connection.pace(...this.#need);
      },
      onBug: (error) => this.#listener.onWarning(problemOf(error, 'internal_error')),
      onInventory: (inventory) => {
        if (socketPath) identity ??= socketIdentity(socketPath);
        this.#listener.onInventory(inventory);
      },
      onTick: (tick) => {
        if (tick.readings.length > 0) this.#noteReadings(child !== undefined);
        this.#listener.onTick(tick);
      },
      onProcesses: (lists) => this.#listener.onProcesses?.(lists),
      onLost: (cause, welcomed) => {
        this.#connection = undefined;
        this.#claims.connect(undefined);
        if (child?.pid !== undefined) this.#abandoned.push(child);
        if (cause.code === 'driver_hung') this.#hungMillis = this.#failingSince ? now() - this.#attemptedAt : 0;
        if (cause.code === 'poller_unresponsive' && this.#poller.role !== 'guest') {
          // A poller that can still run stops by itself once its stream or socket has gone.
          if (socketPath) removeSocket(socketPath, identity);
          connection.signal('SIGCONT');
          setTimeout(() => connection.signal('SIGKILL'), KILL_AFTER_MILLIS).unref();
        }
        if (!handled(cause, welcomed)) this.#lose(cause);
      },
    });
    this.#connection = connection;
    if (this.#poller.role !== 'private' && (!child || child.pid !== undefined)) this.#claims.connect(stream);
  }

  #noteReadings(launched: boolean): void {
    if (this.#readingSince === undefined && launched) {
      this.#patienceMillis = clamp(1.5 * (now() - this.#attemptedAt), PATIENCE_MILLIS.least, PATIENCE_MILLIS.most);
    }
    if (this.#readingSince === undefined && this.#hasRead) this.restarts++;
    this.#hasRead = true;
    this.#readingSince ??= now();
    if (now() - this.#readingSince < RECOVERED_MILLIS) return;
    this.#failingSince = undefined;
    this.#careful = false;
  }

  #lose(cause: Problem): void {
    const { role } = this.#poller;
    const foreign = cause.code === 'poller_incompatible' && (role === 'shared' || role === 'guest');
    if (foreign || (cause.code === 'socket_unavailable' && role === 'shared')) {
      this.#fail(problem('not_shared', cause.message.slice(0, cause.message.lastIndexOf('. '))));
    } else {
      this.#careful ||= SUSPECT_CODES.includes(cause.code);
      this.#fail(cause);
    }
  }

  #fail(cause: Problem): void {
    this.#readingSince = undefined;
    this.#failingSince ??= now();
    const delay = delayAfterMillis(cause, now() - this.#failingSince, now() - this.#attemptedAt);
    if (!LASTING_CODES.includes(cause.code)) {
      const cheap =
        this.#poller.role === 'guest' || (cause.code === 'not_shared' && this.#launchedAt < this.#attemptedAt);
      this.#startIn(cheap ? Math.min(delay, SOCKET_RETRY_MILLIS) : delay);
    }
    this.#listener.onDown(cause);
  }

  #startIn(millis: number): void {
    this.#retry = setTimeout(() => this.start(), millis).unref();
  }
}
