// The thread on which recordings are worked through.
import { parentPort, workerData } from 'node:worker_threads';
import { RECORDING_FILE } from '../../recording/format.ts';
import { runOutline } from '../../report/outline.ts';
import { deriveFiles, type Watcher } from '../../report/run-folder.ts';
import { asText } from '../../report/text-report.ts';
import { causeOf, describeFailure, say } from '../failure.ts';
import { report } from '../report.ts';
import type { Job, Message } from './jobs.ts';

// resvg looks at these globals. That loads Node's HTTP parser, whose failure to get memory nobody can catch.
for (const name of ['Request', 'Response']) Reflect.deleteProperty(globalThis, name);

const job: Job = workerData;
const send = (message: Message): void => parentPort?.postMessage(message);
let percent: number | undefined;
const watcher: Watcher = {
  say,
  onDraft: (path) => send({ kind: 'draft', path }),
  onProgress(share) {
    if (Math.floor(share * 100) !== percent) send({ kind: 'progress', share });
    percent = Math.floor(share * 100);
  },
};

try {
  if (job.kind === 'report') await report(job.paths, job.flags, watcher);
  else {
    const { run, written } = await deriveFiles(job.folder, watcher);
    process.stderr.write(`\n${asText(runOutline(run))}\n`);
    say(`wrote ${[RECORDING_FILE, ...written].join(', ')} to ${job.shown}`);
  }
} catch (error) {
  send({ kind: 'failure', message: job.kind === 'report' ? describeFailure(error).message : causeOf(error) });
}
