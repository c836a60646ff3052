import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf, ProblemError, problem } from '../../model/problems.ts';
import { type PollerConfig, STREAM_FD } from './messages.ts';

/** These would load the application's preloads or certificates into the poller, or make it a worker of theirs. */
const NOT_INHERITED = /^(NODE_(OPTIONS|EXTRA_CA_CERTS|UNIQUE_ID|CHANNEL_.*|V8_COVERAGE)|WATCH_REPORT_DEPENDENCIES)$/;

/** The poller runs a little code a few times a second. Optimising it takes 0.5 % of a core, and on one card saves less. */
const V8_FLAGS = ['--max-semi-space-size=1', '--no-opt', '--single-threaded-gc'];

/** The path of another of the package's built files. A bundler leaves them behind, and that throws a ProblemError. */
export function siblingFile(name: string): string {
  // A bundler may also have emptied import.meta.
  const url: string | undefined = import.meta.url;
  // The command's files lie one folder further down.
  const path = url?.startsWith('file:') && join(dirname(fileURLToPath(url)).replace(/(?<=dist)[\\/]cli$/, ''), name);
  if (path && existsSync(path)) return path;
  throw new ProblemError(problem('poller_missing', `The package's file ${name} is missing, as happens in a bundle`));
}

declare const __webpack_require__: unknown;

/**
 * Never called. It names those files for the tracers that fill Next.js's standalone output, and hangs on a function
 * in use so as to stay in the build. Bundlers would fail on koffi's binary: they know the condition to be false.
 */
siblingFile.tracedFiles = (): URL[] => {
  if (!process.env.NEXT_RUNTIME && typeof __webpack_require__ !== 'function') {
    const load = createRequire(import.meta.url);
    // A tracer looks inside what is loaded. Used only once, `load` would be inlined, and webpack's tracer lose it.
    load('./poller-thread.cjs');
    load('koffi');
    // These are only named. Inside the poller, Turbopack would take every file here for a worker, and fail the build.
    return [new URL('./poller.cjs', import.meta.url), new URL('./otlp.cjs', import.meta.url)];
  }
  return [];
};

export interface Launched {
  child: ChildProcess;
  /** Emits a ProblemError if the process could not be started. */
  stream: Socket;
}

export function launchPoller(config: Omit<PollerConfig, 'token'>): Launched {
  if (process.getBuiltinModule?.('node:sea')?.isSea()) {
    throw new ProblemError(problem('poller_spawn_failed', 'A single executable would start itself, not the poller'));
  }
  const token = `${process.pid}-${Math.random().toString(36).slice(2)}`;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !NOT_INHERITED.test(name)));
  const args = [...V8_FLAGS, siblingFile('poller.cjs'), JSON.stringify({ ...config, token })];
  const child = spawn(process.execPath, args, {
    env: { ...env, ELECTRON_RUN_AS_NODE: '1' },
    stdio: ['ignore', 'ignore', 'ignore', 'overlapped'],
    // Its own process group keeps a Ctrl-C from it.
    detached: true,
    windowsHide: true,
  });
  child.unref();
  // Without descriptors to spare there are no streams at all, and only the error follows.
  const opened = child.stdio?.[STREAM_FD];
  const stream = opened instanceof Socket && child.pid !== undefined ? opened : new Socket();
  child.on('error', (error) => {
    stream.destroy(new ProblemError(problem('poller_spawn_failed', `The poller did not start (${messageOf(error)})`)));
  });
  return { child, stream };
}
