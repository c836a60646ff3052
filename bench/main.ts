// npm run bench [-- --recordings DIR] [--only PART] [--seeds N]
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { messageOf } from '../src/model/problems.ts';
import { UNSUPPORTED } from '../test/support/build-stand-in.ts';
import { reportRecorded, reportSimulated } from './accuracy/report.ts';
import { reportBatching } from './batching/report.ts';
import { reportCost } from './cost/report.ts';
import { closeHosts } from './hosts.ts';
import { reportLongRun } from './long-report.ts';
import { reportRealTime } from './real-time.ts';
import { reportRelayAccuracy } from './relay/accuracy.ts';
import { reportRelayCost } from './relay/cost.ts';

const PARTS = ['accuracy', 'batching', 'real-time', 'cost', 'long-report', 'relay', 'relay-cost'];
const ON_STAND_IN = ['real-time', 'cost', 'relay-cost'];

function readArguments() {
  const { values } = parseArgs({
    options: { recordings: { type: 'string' }, only: { type: 'string' }, seeds: { type: 'string', default: '20' } },
  });
  const { only, seeds } = values;
  if (only !== undefined && !PARTS.includes(only)) throw new Error(`--only takes ${PARTS.join(', ')}, not "${only}"`);
  if (!/^[1-9]\d*$/.test(seeds)) throw new Error(`--seeds takes a whole number from 1, not "${seeds}"`);
  const parts = only ? [only] : PARTS;
  // npm runs scripts at the package's root, and keeps the caller's folder in INIT_CWD.
  const recordings =
    values.recordings === undefined ? undefined : resolve(process.env.INIT_CWD ?? '', values.recordings);
  if (recordings && !statSync(recordings, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Error(`--recordings takes a folder, and ${recordings} is not one`);
  }
  if (recordings && !parts.includes('accuracy')) throw new Error(`--recordings has no use with --only ${only}`);
  return { parts, seeds: Number(seeds), recordings };
}

async function main(): Promise<void> {
  const { parts, seeds, recordings } = readArguments();
  if (parts.includes('accuracy')) {
    reportSimulated(seeds);
    if (recordings) reportRecorded(recordings, seeds);
  }
  if (parts.includes('batching')) reportBatching(seeds);
  if (parts.includes('long-report')) reportLongRun();
  if (parts.includes('relay')) await reportRelayAccuracy(seeds);
  if (!parts.some((part) => ON_STAND_IN.includes(part))) return;
  if (UNSUPPORTED) throw new Error(`${ON_STAND_IN.join(', ')} do not run here: ${UNSUPPORTED}`);
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.once(signal, () => closeHosts().finally(() => process.kill(process.pid, signal)));
  }
  if (parts.includes('real-time')) await reportRealTime();
  if (parts.includes('cost')) await reportCost();
  if (parts.includes('relay-cost')) await reportRelayCost();
}

main().catch(async (error) => {
  console.error(`bench: ${messageOf(error)}`);
  process.exitCode = 1;
  await closeHosts();
});
