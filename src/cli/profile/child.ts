import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { now } from '../../model/clock.ts';
import { RUN_DIR_VARIABLE } from '../../recording/format.ts';
import { exitCodeOf, SIGNALS } from '../signals.ts';
import { familyOf, GroupWitness, sharesGroup } from './group.ts';
import { cannotRun } from './program.ts';

/** The time in which a signal to the whole group shows as such, and in which a repeat, as from npx, counts as one. */
const FORWARD_AFTER_MILLIS = 500;

/** Runs the profiled command, and keeps the profiler alive through the signals that end it. */
export class Supervisor {
  /** The exit code for the first signal that came. */
  interruptedWith: number | undefined;
  readonly #interruption = new AbortController();
  readonly #witness = new GroupWitness();
  readonly #pending = new Set<NodeJS.Signals>();
  #child: ChildProcess | undefined;

  constructor() {
    for (const signal of SIGNALS) process.on(signal, () => this.#onSignal(signal));
  }

  get interruption(): AbortSignal {
    return this.#interruption.signal;
  }

  /** Resolves with the command's exit code, as a shell would give it. */
  async run([file = '', ...args]: readonly string[], folder: string): Promise<number> {
    const preload = `--import=${new URL('./preload.mjs', import.meta.url).href}`;
    const nodeOptions = [preload, process.env.NODE_OPTIONS].filter(Boolean).join(' ');
    try {
      this.#child = spawn(file, args, {
        stdio: 'inherit',
        env: { ...process.env, [RUN_DIR_VARIABLE]: folder, NODE_OPTIONS: nodeOptions },
      });
      const [code, signal] = await once(this.#child, 'exit');
      return code ?? exitCodeOf(signal);
    } catch (error) {
      throw cannotRun(file, error);
    }
  }

  #onSignal(signal: NodeJS.Signals): void {
    this.interruptedWith ??= exitCodeOf(signal);
    this.#interruption.abort();
    const since = now() - FORWARD_AFTER_MILLIS;
    if (this.#pending.has(signal)) return;
    this.#pending.add(signal);
    setTimeout(() => this.#forward(signal, since), FORWARD_AFTER_MILLIS).unref();
  }

  #forward(signal: NodeJS.Signals, since: number): void {
    this.#pending.delete(signal);
    const { pid, exitCode, signalCode } = this.#child ?? {};
    if (pid === undefined || exitCode !== null || signalCode !== null) return;
    // A signal to the whole group has reached the command too, and a second one could cut its clean-up short.
    if (this.#witness.lastSignalAt > since && sharesGroup(pid)) return;
    // A shell takes no notice of SIGINT until the program that it is waiting for has ended.
    for (const member of signal === 'SIGINT' ? familyOf(pid) : [pid]) {
      try {
        process.kill(member, signal);
      } catch {
        // It has ended, or is another user's.
      }
    }
  }
}
