import { execFile, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BRIEFLY, CLI, cli, ended, RUN_FILES, readOutput, startProfile } from '../support/cli.ts';
import type { Host } from '../support/host.ts';
import { expect, test } from '../support/index.ts';

const MOUNTS = spawnSync('unshare', ['-rm', 'mount', '-t', 'tmpfs', 'none', import.meta.dirname]).status === 0;
const NO_MOUNTS = 'a private tmpfs under `unshare -rm` is not allowed here';
const PROFILE = `gpu profile ${BRIEFLY.join(' ')} --out disk/out --`;

/** Runs a script in which `disk` is a file system of its own, and `gpu` is the command. */
function withDisk(host: Host, options: string, script: string) {
  mkdirSync(join(host.dir, 'disk'));
  const setup = `gpu() { "${process.execPath}" "${CLI}" "$@"; }; mount -t tmpfs -o ${options} none disk`;
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(
      'unshare',
      ['-rm', 'sh', '-c', `${setup}; ${script}`],
      { env: host.env, cwd: host.dir },
      (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

test('an earlier run is never overwritten, and a path that is no folder is named, before the command runs', async ({
  host,
}) => {
  mkdirSync(join(host.dir, 'out'));
  writeFileSync(join(host.dir, 'out/run.json'), 'earlier');
  expect(await ended(startProfile(host, ['touch', 'ran']))).toMatchObject({
    code: 1,
    stderr: 'otel-gpu: out already holds run.json, and a run is never overwritten; choose another --out\n',
  });
  expect(await cli(host, ['profile', '--out', 'out/run.json/new', 'touch', 'ran'])).toMatchObject({
    code: 1,
    stderr: 'otel-gpu: cannot write to out/run.json/new: part of the path is not a folder\n',
  });
  expect(readOutput(host, 'run.json')).toBe('earlier');
  expect(existsSync(join(host.dir, 'ran'))).toBe(false);
});

for (const [options, cause] of [
  ['ro', 'the file system is read-only'],
  ['size=64k', 'the disk is full'],
]) {
  test(`when ${cause}, the command is not run`, async ({ host, skip }) => {
    if (!MOUNTS) skip(NO_MOUNTS);
    expect(await withDisk(host, options, `${PROFILE} echo ran`)).toEqual({
      code: 1,
      stdout: '',
      stderr: `otel-gpu: cannot write to disk/out: ${cause}\n`,
    });
  });
}

test('a disk that fills is named and the command goes on; with room again, report rebuilds the run', async ({
  host,
  skip,
}) => {
  if (!MOUNTS) skip(NO_MOUNTS);
  // The mark is longer than the room left in the recording's last block, so only part of it fits.
  const mark = `"${process.execPath}" "${CLI}" mark`;
  const command = `${mark} early; sleep 0.5; cat /dev/zero > disk/filler 2>&-; ${mark} ${'x'.repeat(70_000)}; echo finished $?; sleep 0.3`;
  writeFileSync(join(host.dir, 'command.sh'), command);
  const script = `${PROFILE} sh command.sh; echo code $?; rm disk/filler; gpu report disk/out; ls disk/out`;
  const { stdout, stderr } = await withDisk(host, 'size=4m', script);
  expect(stderr).toMatch(/cannot write the mark to .*: the disk is full\n/);
  expect(stderr).toContain('cannot write the report to disk/out: the disk is full; `otel-gpu report` rebuilds it');
  expect(stdout).toMatch(/^finished 1\ncode 1\n.*\nearly +1 /s);
  expect(stdout.trim().split('\n').slice(-5)).toEqual(RUN_FILES);
});
