import { rmSync } from 'node:fs';
import { finished } from 'node:stream/promises';
import { Worker } from 'node:worker_threads';
import { now } from '../../model/clock.ts';
import { Failure, say } from '../failure.ts';
import { keepHeapTight } from '../heap.ts';
import { exitCodeOf, SIGNALS } from '../signals.ts';
import type { Job, Message } from './jobs.ts';

/** Work that is over sooner shows no progress. */
const QUIET_MILLIS = 500;
const OUT_OF_MEMORY = "the run does not fit in Node's heap; raise --max-old-space-size in NODE_OPTIONS";

/** Does the job on another thread, so that this one is free to show progress, obey a signal and outlive a full heap. */
export async function inThread(job: Job): Promise<void> {
  const drafts: string[] = [];
  const discard = (): void => {
    for (const path of drafts) rmSync(path, { force: true });
  };
  let status = '';
  const show = (text: string): void => {
    if (process.stderr.isTTY && text !== status) process.stderr.write(`\r\x1b[K${text}`);
    status = text;
  };
  const stop = (signal: NodeJS.Signals): void => {
    discard();
    show('');
    if (job.kind === 'derive') {
      say(`stopped by ${signal}; \`otel-gpu report\` rebuilds the files in ${job.shown} from the recording`);
      process.exit(exitCodeOf(signal));
    }
    // An exit would wait for a thread that is waiting on a pipe.
    process.removeAllListeners(signal).kill(process.pid, signal);
    process.exit(exitCodeOf(signal));
  };
  for (const signal of SIGNALS) process.on(signal, stop);

  keepHeapTight();
  const options = { workerData: job, stdout: true, stderr: true };
  const worker = new Worker(new URL('./report-thread.mjs', import.meta.url), options);
  const streams = (['stdout', 'stderr'] as const).map((name) =>
    worker[name].on('data', (chunk) => {
      show('');
      process[name].write(chunk);
    }),
  );
  const startedAt = now();
  let failure: string | undefined;
  worker.on('message', (message: Message) => {
    if (message.kind === 'draft') drafts.push(message.path);
    else if (message.kind === 'failure') failure = message.message;
    else if (now() - startedAt > QUIET_MILLIS)
      show(
        `otel-gpu: ${message.share < 1 ? `reading the recording, ${Math.floor(message.share * 100)} %` : 'drawing'}`,
      );
  });
  worker.on('error', ({ code, message }: NodeJS.ErrnoException) => {
    failure = code === 'ERR_WORKER_OUT_OF_MEMORY' ? OUT_OF_MEMORY : message;
  });
  await Promise.all([new Promise((done) => worker.on('exit', done)), ...streams.map((stream) => finished(stream))]);
  for (const signal of SIGNALS) process.off(signal, stop);
  discard();
  show('');
  if (failure !== undefined) throw new Failure(failure);
}
