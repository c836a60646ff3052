import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { RUN_DIR_VARIABLE } from '../../recording/format.ts';
import { cannotRun } from './program.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** A signal to the whole group has reached the command too, and a second one could cut its clean-up short. */
const FORWARD_AFTER_MILLIS = 500;

const codeOf = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

/** Runs the profiled command, and keeps the profiler alive through the signals that end it. */
export class Supervisor {
  /** The exit code for the first signal that came. */
  interruptedWith: number | undefined;
  readonly #interruption = new AbortController();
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
      return code ?? codeOf(signal);
    } catch (error) {
      throw cannotRun(file, error);
    }
  }

  #onSignal(signal: NodeJS.Signals): void {
    this.interruptedWith ??= codeOf(signal);
    this.#interruption.abort();
    // A terminal sends Ctrl-C to the command itself.
    if (signal === 'SIGINT' && process.stdin.isTTY) return;
    setTimeout(() => this.#child?.kill(signal), FORWARD_AFTER_MILLIS).unref();
  }
}
