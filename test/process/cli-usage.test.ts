import { cli } from '../support/cli.ts';
import { expect, test } from '../support/index.ts';

test('every command has help with an example', async ({ host }) => {
  for (const command of ['profile', 'mark', 'report', 'serve', 'doctor']) {
    const { code, stdout } = await cli(host, [command, '--help']);
    expect(code).toBe(0);
    expect(stdout).toContain(`Example:\n  otel-gpu ${command} `);
  }
});

test('a mistake fails in one line that names it, before any GPU is read', async ({ host }) => {
  const mistakes: [string[], string, number?][] = [
    [['profil'], 'Did you mean profile?'],
    [['profile'], "missing required argument 'command'"],
    [['profile', '--warmup', '5s', 'true'], 'Give seconds from 0 to 3600.'],
    [['profile', '--param', 'batch', 'true'], 'Write it as KEY=VALUE.'],
    [['profile', '--', 'python infer.py'], 'cannot run python infer.py: there is no such program (no shell', 127],
    [['report', 'run', '--format', 'pdf'], 'table, markdown, csv, json, html, svg'],
    [['report', 'absent'], 'absent does not exist'],
    [['serve', '--port', '70000'], 'Give a port from 0 to 65535.'],
    [['serve', '--host', ''], '--host is empty'],
    [['doctor', '--devices', 'first'], 'Give indices, UUIDs'],
    [['mark', ' '], 'a mark needs a name'],
  ];
  for (const [args, message, code = 1] of mistakes) {
    const result = await cli(host, args);
    expect(result).toEqual({ code, stdout: '', stderr: expect.stringMatching(/^otel-gpu: .*\n$/) });
    expect(result.stderr).toContain(message);
  }
  expect(host.loaderPids()).toEqual([]);
});

test('a mark outside a run does nothing', async ({ host }) => {
  expect(await cli(host, ['mark', 'load'])).toEqual({ code: 0, stdout: '', stderr: '' });
});
