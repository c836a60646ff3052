import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../model/clock.ts';
import { PACKAGE_VERSION } from '../model/package-info.ts';
import { type Problem, problemOf } from '../model/problems.ts';
import type { Reading } from '../model/reading.ts';
import { readVariables } from '../options/variables.ts';
import { openUserSocket } from '../poller/client/user-socket.ts';
import type { Header } from '../recording/format.ts';
import { Recorder } from '../recording/recorder.ts';
import type { GpuFlags } from './arguments.ts';
import { examine } from './doctor/findings.ts';
import { type Diagnosis, diagnosisText } from './doctor/text.ts';
import { causeOf, Failure, say } from './failure.ts';
import { createHostEngine } from './gpus.ts';
import { headerFor } from './recording.ts';

/** The counter takes about 2 s to vouch for the power ring, and over 4 on a crowded machine. */
const RING_PATIENCE_MILLIS = 8000;

interface DoctorFlags extends GpuFlags {
  json?: boolean;
  record?: string;
  seconds: number;
}

function openRecorder(path: string, header: Header): Recorder {
  const cannot = (error: unknown): string => `cannot write to ${path}: ${causeOf(error)}`;
  try {
    return new Recorder(path, header, true, (error) => {
      say(cannot(error));
      process.exitCode = 1;
    });
  } catch (error) {
    throw new Failure(cannot(error));
  }
}

export async function doctor(flags: DoctorFlags): Promise<void> {
  const problems: Problem[] = [];
  // Calls are timed only as a poller starts, so unless a socket is named this starts one of its own.
  const poller = readVariables(process.env).settings.socketPath ? undefined : ({ role: 'private' } as const);
  try {
    if (poller) openUserSocket();
  } catch (error) {
    problems.push(problemOf(error, 'not_shared'));
  }
  const { engine, processes, settings } = createHostEngine(flags, (found) => problems.push(found), poller);
  const header = headerFor(settings, { command: ['otel-gpu', 'doctor'], parameters: {} });
  const recorder = flags.record === undefined ? undefined : openRecorder(flags.record, header);
  const readings: Reading[] = [];
  const stopReading = engine.onReading((reading, device) => {
    readings.push(reading);
    recorder?.add(reading, device);
  }, 'raw');
  engine.keepAwake();
  engine.start();
  await engine.ready();
  recorder?.note({ type: 'phase', time: now(), phase: 'command' });
  if (engine.state === 'running') {
    if (process.stderr.isTTY) say(`watching the sensors for ${flags.seconds} s`);
    await sleep(flags.seconds * 1000);
    const undecided = (): boolean => engine.gpus().some(({ latest }) => latest?.ringUntested);
    for (const until = now() + RING_PATIENCE_MILLIS; undecided() && now() < until; ) await sleep(100);
  }
  stopReading();
  // The lagging sensors have not described the last moments yet.
  recorder?.note({ type: 'phase', time: now() - 500, phase: 'end' });
  recorder?.close();

  const { state, reason } = engine.status();
  const diagnosis: Diagnosis = {
    state,
    simulated: settings.simulate,
    version: PACKAGE_VERSION,
    node: process.versions.node,
    platform: `${process.platform}-${process.arch}`,
    libraryPath: engine.libraryPath,
    gpus: engine.gpus().map(({ device }) =>
      examine(
        device,
        readings.filter(({ uuid }) => uuid === device.uuid),
        processes.of(device.uuid),
      ),
    ),
    problems,
  };
  await engine.stop();
  process.stdout.write(flags.json ? `${JSON.stringify(diagnosis, null, 2)}\n` : diagnosisText(diagnosis));
  // A file with no readings would only stand in the way of the next try.
  if (flags.record !== undefined && readings.length === 0) rmSync(flags.record);
  if (reason) throw new Failure(`no GPU can be read (${reason.code})`);
  if (recorder && readings.length > 0 && !process.exitCode) say(`wrote the readings to ${flags.record}`);
}
