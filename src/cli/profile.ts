import { rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../model/clock.ts';
import type { Problem } from '../model/problems.ts';
import { type Phase, RECORDING_FILE } from '../recording/format.ts';
import { takeLoss } from '../recording/loss.ts';
import { Recorder } from '../recording/recorder.ts';
import type { GpuFlags } from './arguments.ts';
import { causeOf, Failure, say } from './failure.ts';
import { createEngine, withFlags } from './gpus.ts';
import { Supervisor } from './profile/child.ts';
import { prepareFolder } from './profile/folder.ts';
import { checkProgram } from './profile/program.ts';
import { simulateWork } from './profile/simulated-work.ts';
import { headerFor, readingsUpToNow } from './recording.ts';
import { inThread } from './report/in-thread.ts';

interface ProfileFlags extends GpuFlags {
  warmup: number;
  cooldown?: number;
  out?: string;
  label?: string;
  param?: Record<string, string>;
}

const INTERRUPTED: Problem = { code: 'interrupted', message: 'A signal interrupted the command.' };
const LOST: Problem = {
  code: 'lost',
  message: 'The command could not write some of its spans or marks to the recording.',
};

/** Waits, counting down on a terminal. An interruption ends it early. */
async function record(what: string, seconds: number, signal: AbortSignal): Promise<void> {
  const end = now() + seconds * 1000;
  const live = process.stderr.isTTY;
  if (!live && seconds > 0 && !signal.aborted) say(`recording ${what} for ${seconds} s`);
  for (let left = seconds * 1000; left > 0 && !signal.aborted; left = end - now()) {
    if (live) process.stderr.write(`\r\x1b[Kotel-gpu: recording ${what}, ${Math.ceil(left / 1000)} s left`);
    await sleep(Math.min(left, 100));
  }
  if (live && seconds > 0) process.stderr.write('\r\x1b[K');
}

/** Returns the command's exit code, and whether the recording could be written to its end. */
async function recordRun(
  command: string[],
  flags: ProfileFlags,
): Promise<{ folder: string; exitCode: number; whole: boolean }> {
  let recorder: Recorder | undefined;
  const noteProblem = (warning: Problem): void => recorder?.note({ type: 'warning', time: now(), warning });
  const { engine, settings } = createEngine(flags, noteProblem);
  engine.keepAwake();
  engine.start();
  try {
    await engine.ready();
    const { reason, warnings } = engine.status();
    if (reason) throw new Failure(`no GPU can be read: ${withFlags(reason).message}`);
    const folder = prepareFolder(flags.out);
    const path = join(folder, RECORDING_FILE);
    const supervisor = new Supervisor();
    let whole = true;
    const header = headerFor(settings, {
      command,
      label: flags.label?.trim() || undefined,
      parameters: flags.param ?? {},
    });
    const opened = new Recorder(path, header, false, (error) => {
      whole = false;
      say(`cannot write to ${path}: ${causeOf(error)}; the command goes on unrecorded`);
    });
    recorder = opened;
    warnings.forEach(noteProblem);
    const stopReading = engine.onReading((reading, device) => opened.add(reading, device));
    const enter = (phase: Phase, exitCode?: number): void =>
      opened.note({ type: 'phase', time: now(), phase, exitCode });

    // The counter's first interval in the recording must start before the baseline does.
    await readingsUpToNow(engine);
    enter('baseline');
    await record('the idle baseline', flags.warmup, supervisor.interruption);
    enter('command');
    const stopWork = settings.simulate ? simulateWork(engine, settings, path) : undefined;
    let exitCode: number;
    try {
      exitCode = supervisor.interruptedWith ?? (await supervisor.run(command, folder));
    } catch (error) {
      // Nothing ran, so the folder stays free for the next try.
      rmSync(flags.out === undefined ? folder : path, { recursive: true });
      throw error;
    } finally {
      stopWork?.();
    }
    enter('cooldown', exitCode);
    if (supervisor.interruptedWith !== undefined) noteProblem(INTERRUPTED);
    await Promise.all([
      readingsUpToNow(engine),
      record('the cool-down', flags.cooldown ?? flags.warmup, supervisor.interruption),
    ]);
    if (takeLoss(path)) {
      whole = false;
      noteProblem(LOST);
    }
    enter('end');
    stopReading();
    recorder = undefined;
    opened.close();
    return { folder, exitCode, whole };
  } finally {
    await engine.stop();
  }
}

export async function profile(command: string[], flags: ProfileFlags): Promise<void> {
  checkProgram(command[0] ?? '');
  const { folder, exitCode, whole } = await recordRun(command, flags);
  const nearby = relative('.', folder);
  const shown = nearby.startsWith('..') ? folder : nearby || '.';
  await inThread({ kind: 'derive', folder, shown }).catch((error) => {
    const what = `cannot write the report to ${shown}: ${causeOf(error)}`;
    throw new Failure(`${what}; \`otel-gpu report\` rebuilds it from the recording`, exitCode || 1);
  });
  process.exitCode = exitCode || (whole ? 0 : 1);
}
