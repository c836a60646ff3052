// Runs the built `otel-gpu` on a test's host.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Run } from '../../src/recording/run.ts';
import { until } from './app/until.mjs';
import { type App, prelude } from './app.ts';
import { ROOT } from './build-stand-in.ts';
import type { Host, RunOptions } from './host.ts';

export const CLI = join(ROOT, 'dist/cli/otel-gpu.mjs');
export const RUN_FILES = ['power.png', 'recording.jsonl', 'report.html', 'run.json', 'samples.csv'];
/** The shortest baseline that gives an idle power, and no cool-down. */
export const BRIEFLY = ['--warmup', '0.4', '--cooldown', '0'];

/** Starts it in the host's folder. */
export function startCli(host: Host, args: string[], options: RunOptions = {}) {
  return host.startFile(CLI, { cwd: host.dir, ...options, args });
}

export async function ended(app: App) {
  const { code } = await app.exited;
  return { code, stdout: app.stdout, stderr: app.stderr };
}

export function cli(host: Host, args: string[], options?: RunOptions) {
  return ended(startCli(host, args, options));
}

/** The command that runs an inline script, which has the test kit and the API but not the package. */
export function nodeCommand(host: Host, script: string) {
  return [process.execPath, host.write('profiled.mjs', prelude(true) + script)];
}

/** Profiles into the host's folder `out`. */
export function startProfile(host: Host, command: string[], flags = BRIEFLY) {
  return startCli(host, ['profile', '--out', 'out', ...flags, '--', ...command]);
}

export function readOutput(host: Host, file: string) {
  return readFileSync(join(host.dir, 'out', file), 'utf8');
}

export function readRun(host: Host): Run {
  return JSON.parse(readOutput(host, 'run.json'));
}

export function stagesOf({ stages }: Run) {
  return Object.fromEntries(stages.map((stage) => [stage.name, stage]));
}

/** The stages' own shares and what lies outside them. */
export function sumOfShares({ stages, outside }: Run) {
  return stages.reduce((sum, { joules }) => sum + joules, outside.joules);
}

/** The lines of the recording that are not readings. */
export function readNotes(host: Host) {
  const lines = readOutput(host, 'recording.jsonl').split('\n');
  return lines.flatMap((line) => (line.startsWith('{') ? [JSON.parse(line)] : []));
}

export function commandTimes(host: Host) {
  const [start, end] = ['command', 'cooldown'].map((name) => readNotes(host).find(({ phase }) => phase === name).time);
  return { start, end };
}

/** Waits until a started `serve` says where it listens. */
export async function servedUrl(app: App): Promise<string> {
  const url = () => /at (http:\S+)\//.exec(app.stderr)?.[1];
  await until(() => url() || app.child.exitCode !== null);
  if (!url()) throw new Error(`serve ended.\n${app.output}`);
  return url();
}
