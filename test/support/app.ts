import { type ChildProcess, spawn } from 'node:child_process';
import { appendNote, readNotes } from './app/notes.mjs';
import { now } from './app/stand-in.mjs';
import { until } from './app/until.mjs';
import { ROOT } from './build-stand-in.ts';

export const KIT_URL = new URL('app/kit.mjs', import.meta.url).href;

/** What an inline script can use without importing it. `bare` leaves out the package itself. */
export function prelude(bare = false, from = 'opentelemetry-instrumentation-gpu') {
  const kit = 'block, now, report, sdkParts, setCards, sleep, startSdk, startWork, told, until, work, workBlocking';
  const api = 'GpuInstrumentation, registerGpuInstrumentation, startGpuSpan, withGpuSpan';
  return [
    `import { ${kit} } from '${KIT_URL}';`,
    "import { context, diag, metrics, propagation, SpanKind, trace } from '@opentelemetry/api';",
    bare ? '' : `import { ${api} } from '${from}';`,
  ].join(' ');
}

/** A real Node.js process, which leads a process group of its own. */
export class App {
  readonly child: ChildProcess;
  readonly exited: Promise<{ code: number | null; signal: string | null; at: number }>;
  stdout = '';
  stderr = '';
  readonly #notes: string;
  #closed = false;

  constructor(args: string[], env: NodeJS.ProcessEnv, notes: string, cwd = ROOT) {
    this.#notes = notes;
    this.child = spawn(process.execPath, args, {
      cwd,
      env: { ...env, TEST_APP_REPORTS: `${notes}.reports`, TEST_APP_ORDERS: `${notes}.orders` },
      stdio: ['ignore', 'pipe', 'pipe'],
      detached: true,
    });
    this.child.stdout.setEncoding('utf8').on('data', (text) => {
      this.stdout += text;
    });
    this.child.stderr.setEncoding('utf8').on('data', (text) => {
      this.stderr += text;
    });
    this.exited = new Promise((resolve) => {
      this.child.once('exit', (code, signal) => {
        const at = now();
        const settle = () => {
          this.#closed = true;
          clearTimeout(timer);
          resolve({ code, signal, at });
        };
        // The last output follows the exit, but a surviving child could hold the pipes open for ever.
        const timer = setTimeout(settle, 500);
        this.child.once('close', settle);
      });
    });
  }

  get output() {
    return this.stdout + this.stderr;
  }

  /** The latest value of each `report(key, value)`. */
  get reports() {
    return readNotes(`${this.#notes}.reports`);
  }

  async reported(key: string, timeoutMillis?: number) {
    await until(() => this.#closed || key in this.reports, timeoutMillis);
    if (!(key in this.reports)) throw new Error(`The app ended without reporting "${key}".\n${this.output}`);
    return this.reports[key];
  }

  /** Resolves the app's `told(key)`. */
  tell(key: string, value: unknown = true) {
    appendNote(`${this.#notes}.orders`, key, value);
  }

  kill(signal: NodeJS.Signals = 'SIGTERM') {
    this.child.kill(signal);
  }

  /** As a terminal delivers Ctrl-C. */
  killGroup(signal: NodeJS.Signals = 'SIGINT') {
    if (this.child.exitCode === null && this.child.signalCode === null) process.kill(-this.child.pid, signal);
  }

  /** Waits for the exit, and throws with the output unless it was clean. */
  async finished() {
    const { code, signal } = await this.exited;
    if (code !== 0) throw new Error(`The app ended with ${signal ?? `code ${code}`}.\n${this.output}`);
    return this;
  }
}
