import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI, cli, nodeCommand, RUN_FILES, readRun, startCli, startProfile } from '../support/cli.ts';
import type { Host } from '../support/host.ts';
import { expect, test, until } from '../support/index.ts';
import { span, writeRecording } from '../support/recordings.ts';

const WORK = { bursts: [[{ from: 3500, to: 5000, watts: 400 }]], notes: span('generate', 3500, 5000) };
const PROFILE = 'gpu profile --warmup 0 --out out --';
const files = (host: Host) => readdirSync(join(host.dir, 'out')).sort();

/** Runs a script in which `gpu` is the command, and `$GPU` is too. */
function shell(host: Host, script: string) {
  const env = { ...host.env, GPU: `${process.execPath} ${CLI}` };
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile('bash', ['-c', `gpu() { $GPU "$@"; }; ${script}`], { env, cwd: host.dir }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

test.concurrent('a recording or a run.json through a pipe gives the figures of the file', async ({ host }) => {
  const { path, trueJoules } = writeRecording(WORK, join(host.dir, 'out'));
  const script = `gzip < ${path} > run.gz; gpu report <(zcat run.gz) --format json | gpu report - --format json`;
  const { stdout } = await shell(host, script);
  expect(JSON.parse(stdout).stages[0].joules).toBeWithin(0.02, trueJoules(3500, 5000));
});

test.concurrent('an endless pipe that is no run is refused', async ({ host }) => {
  expect(await shell(host, 'yes | gpu report -')).toMatchObject({
    code: 1,
    stderr: 'otel-gpu: - is not a run of otel-gpu\n',
  });
});

test.concurrent('under ulimit -v all is written but the picture, and a line says so', async ({ host }) => {
  const { code, stderr } = await shell(host, `ulimit -v 8000000; ${PROFILE} true`);
  expect(stderr).toMatch(/^otel-gpu: power.png is left out, since .*ulimit -v.*\n/);
  expect(stderr).toContain('wrote recording.jsonl, samples.csv, report.html, run.json to out\n');
  expect([code, files(host)]).toEqual([0, RUN_FILES.filter((name) => name !== 'power.png')]);
});

test.concurrent.for([
  ['ulimit -f 1; gpu report out/recording.jsonl --format svg > a.svg', 'standard output: the file has reached'],
  ['gpu --help > /dev/full', 'standard output: the disk is full'],
  ['ulimit -f 1; gpu report out', 'out/samples.csv: the file has reached'],
  ['ulimit -f 100; gpu report out', 'out/report.html: the file has reached'],
  ['cat out/recording.jsonl | (ulimit -f 1; gpu report -)', 'the copy of - in'],
  ['ulimit -f 1; OTEL_GPU_RUN_DIR=out gpu mark a; code=$?; rm out/*.lost; exit $code', 'cannot write the mark'],
])('%s fails in one line, and leaves no part of a file', async ([script, message], { host }) => {
  writeRecording(WORK, join(host.dir, 'out'));
  const { code, stderr } = await shell(host, script);
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/^otel-gpu: .*\n$/) });
  expect(stderr).toContain(message);
  expect(files(host)).toEqual(['recording.jsonl']);
});

test.concurrent('a span that the program cannot write fails the profile, not the program', async ({ host }) => {
  const program = nodeCommand(host, `trace.getTracer('app').startSpan('a').end();`).join(' ');
  const { code, stderr } = await shell(host, `${PROFILE} sh -c 'ulimit -f 0; ${program}'`);
  expect(stderr).toContain('warning: The command could not write some of its spans');
  expect([code, readRun(host).exitCode, files(host)]).toEqual([1, 0, RUN_FILES]);
});

const hasDraft = (host: Host) => () => files(host).some((name) => name.endsWith('.part'));

test.concurrent.for([
  ['SIGINT', 130],
  ['SIGTERM', 143],
] as const)('%s stops profile while it derives its files', async ([signal, code], { host }) => {
  const app = startProfile(host, nodeCommand(host, "report('ran');"), ['--warmup', '0']);
  await app.reported('ran');
  await until(hasDraft(host));
  app.child.kill(signal);
  expect((await app.exited).code).toBe(code);
  expect(app.stderr).toContain(`stopped by ${signal}; \`otel-gpu report\` rebuilds`);
  expect(files(host)).toEqual(['recording.jsonl']);
});

test.concurrent('a signal stops report, which leaves the folder as it was', async ({ host }) => {
  writeRecording(WORK, join(host.dir, 'out'));
  const app = startCli(host, ['report', 'out']);
  await until(hasDraft(host));
  app.child.kill('SIGTERM');
  expect((await app.exited).signal).toBe('SIGTERM');
  expect(files(host)).toEqual(['recording.jsonl']);
});

test.concurrent.for(['profile alone', 'the whole group'])(
  'SIGINT sent to %s reaches a program beneath a shell, once',
  async (target, { host }) => {
    const program = `let count = 0;
      const interrupted = new Promise((done) => process.on('SIGINT', () => done(++count)));
      const alive = setInterval(() => {}, 1000);
      report('ready');
      await interrupted;
      await sleep(1000);
      report('count', count);
      clearInterval(alive);`;
    const app = startProfile(host, ['sh', '-c', `${nodeCommand(host, program).join(' ')}; true`], ['--warmup', '0']);
    await app.reported('ready');
    if (target === 'profile alone') app.child.kill('SIGINT');
    else app.killGroup('SIGINT');
    await app.exited;
    expect(app.reports.count).toBe(1);
    expect(readRun(host).warnings).toContainEqual(expect.objectContaining({ code: 'interrupted' }));
  },
);

test.concurrent('a missing file is rebuilt, and run.json stays as it is', async ({ host }) => {
  const { folder } = writeRecording(WORK, join(host.dir, 'out'));
  await cli(host, ['report', 'out']);
  const { stderr } = await shell(host, `rm out/report.html; sed -i 's/"job"/"edited"/' out/run.json; gpu report out`);
  expect(stderr).toBe('otel-gpu: rebuilt report.html in out from its recording\n');
  expect(readRun(host).command).toEqual(['edited']);
  expect(readFileSync(join(folder, 'report.html'), 'utf8')).toContain('edited');
});
