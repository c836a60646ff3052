import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { BRIEFLY, CLI, cli, RUN_FILES } from '../support/cli.ts';
import { expect, test } from '../support/index.ts';

test('input, output, arguments and the exit code pass through, and the files go to a dated folder', async ({
  host,
}) => {
  const command = ['sh', '-c', 'cat; echo "$1"; echo complaint >&2; exit 3', 'sh', '$HOME; --help'];
  const flags = [...BRIEFLY, '--label', 'q4', '--param', 'batch=8', '--param', 'rule=a=b'];
  let output: { stdout: string; stderr: string };
  const child = execFile(
    process.execPath,
    [CLI, 'profile', ...flags, '--', ...command],
    { env: host.env, cwd: host.dir },
    (_, stdout, stderr) => {
      output = { stdout, stderr };
    },
  );
  child.stdin.end('typed\n');
  await once(child, 'close');

  expect(child.exitCode).toBe(3);
  expect(output.stdout).toBe('typed\n$HOME; --help\n');
  expect(output.stderr).toMatch(/idle baseline.*\ncomplaint\n.*\(total\)/s);
  const folder = join(host.dir, / to (otel-gpu-runs\/\d{4}-\d\d-\d\d_[\d-]+)\n$/.exec(output.stderr)[1]);
  expect(readdirSync(folder).sort()).toEqual(RUN_FILES);
  const run = JSON.parse((await cli(host, ['report', folder, '--format', 'json'])).stdout);
  const [{ uuid, name }] = host.cards;
  expect(run).toMatchObject({ version: 1, command, label: 'q4', parameters: { batch: '8', rule: 'a=b' }, exitCode: 3 });
  expect(run.devices).toEqual([{ index: 0, uuid, name, driverVersion: '595.45.04' }]);
  expect(output.stderr).toContain(`warning: ${run.warnings.find(({ code }) => code === 'run_idle').message}`);
  expect(run.baseline.watts).toBeWithin(0.1, 60);
});
