import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parse } from 'csv-parse/sync';
import { test } from 'vitest';
import { describeFailure } from '../../src/cli/failure.ts';
import { expect } from '../support/expect.ts';
import { scratchFolder, span, writeRecording } from '../support/recordings.ts';
import { runReport, saved, summaryOf } from '../support/report.ts';

function recordedRun(label: string, watts: number) {
  const bursts = [[{ from: 3500, to: 5500, watts }]];
  return writeRecording({ header: { label }, bursts, notes: span('generate', 3500, 5500, { tokens: 100 }) }).path;
}

test('one run as JSON, a table, CSV and a picture', async () => {
  const path = recordedRun('base', 400);
  const report = (format) => runReport([path], format);
  const { joules } = JSON.parse(await report('json')).stages[0];
  expect(joules).toBeWithin(0.02, 800);
  expect(await report('table')).toMatch(new RegExp(`\ngenerate +1 +2 +67 +[\\d.]+ +${Math.round(joules)} `));
  expect(parse(await report('csv'), { columns: true, cast: true })).toMatchObject([
    { stage: 'generate', joules, tokens_per_second: 50 },
    { kind: 'outside' },
    { kind: 'total', seconds: 3 },
  ]);
  expect(await report('svg')).toMatch(/^<svg.*generate.*<\/svg>\s*$/s);
});

test('runs under one label give a mean and a spread, and noise is not called a gain', async () => {
  const variants = { base: [390, 400, 410], same: [385, 395, 405], better: [290, 300, 310] };
  const paths = Object.entries(variants).flatMap(([label, all]) => all.map((watts) => recordedRun(label, watts)));
  const stdout = await runReport(paths);
  expect(stdout).toMatch(/base \(3 runs\) +same \(3 runs\) +better \(3 runs\)/);
  expect(stdout).toMatch(
    /energy, J +\d+ ± [\d.]+ +\d+ ± [\d.]+ \(-1\.\d %, within noise\) +\d+ ± [\d.]+ \(-2[45]\.\d %, beyond noise\)\n/,
  );
  const [base, , better] = JSON.parse(await runReport(paths, 'json')).rows[0].cells;
  expect(base.joules.spread).toBeWithin(0.05, 20);
  expect(better.joules).toMatchObject({ runs: 3, withinNoise: false });
});

test('what is newer, damaged or no run is refused by name, in one line', async () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'empty'));
  mkdirSync(join(folder, 'runs/a'), { recursive: true });
  writeFileSync(join(folder, 'runs/a/recording.jsonl'), '');
  writeFileSync(join(folder, 'newer.json'), '{"format":"otel-gpu-run","version":2}');
  writeFileSync(join(folder, 'edited.json'), '{"format":"otel-gpu-run","version":1}');
  writeFileSync(join(folder, 'package.json'), '{"name":"app"}');
  const newer = writeRecording({ header: { version: 3 } }).path;
  const good = recordedRun('base', 400);
  const refusals = {
    'newer.json': 'is from a newer otel-gpu (format version 2; this reads up to 1)',
    [newer]: 'is from a newer otel-gpu (format version 3; this reads up to 2)',
    'edited.json': 'is damaged: "startedAt" is missing or wrong',
    'package.json': 'is not a run of otel-gpu',
    empty: 'is not a run of otel-gpu: it holds no recording.jsonl',
    runs: `is not a run of otel-gpu: it holds no recording.jsonl; for the runs inside it, give ${join(folder, 'runs/*')}`,
    absent: 'does not exist',
    [good]: 'is the same run as one before it',
  };
  for (const [name, why] of Object.entries(refusals)) {
    const path = resolve(folder, name);
    expect(await runReport([good, path]).catch(describeFailure)).toEqual({ message: `${path} ${why}`, exitCode: 1 });
  }
});

/** A page needs the built script, so test/process/cli-report.test.ts has those. */
const FORMATS = ['table', 'markdown', 'csv', 'json', 'svg'] as const;

test.each(FORMATS)('as %s, a failed run is left out and named, and so are runs that differ', async (format) => {
  const paths = saved(
    summaryOf('q8', 1000),
    summaryOf('q8', 1020, { parameters: { batch: '8' } }),
    summaryOf('q8', 100, { exitCode: 1 }),
    summaryOf('q4', 900),
    summaryOf('q4', 921),
    summaryOf('q2', 800),
  );
  const stdout = await runReport(paths, format);
  expect(stdout).toMatch(/2\.json.*exited with code 1/s);
  expect(stdout).toContain('The runs of q8 differ in the parameter batch');
  expect(stdout).toMatch(/(9\.9 %|-0\.0985).*beyond noise.*(20\.8 %|-0\.2079).*untested/s);
});

test.each(FORMATS)('as %s, --by marks the cheapest', async (format) => {
  const runs = [300, 200, 250].map((joules, at) => summaryOf('a', joules, { parameters: { batch: `${4 ** at}` } }));
  const stdout = await runReport(saved(...runs), format, { by: 'batch' });
  if (format === 'json') expect(JSON.parse(stdout).by.cheapest.variant).toBe(1);
  else expect(stdout).toContain('Cheapest per token, over the whole run: batch=4;');
  if (format === 'svg') expect(stdout).toMatch(/Energy per token.*Speed/s);
});

test('--fail-above fails on any one limit, and names it', async () => {
  const paths = saved(summaryOf('main', 1000), summaryOf('change', 1100));
  const outcome = (...failAbove: string[]) => runReport(paths, 'markdown', { failAbove }).catch(describeFailure);
  expect(await outcome('seconds=1', 'joules=20')).toContain('Passed: joules of change');
  expect(await outcome('seconds=1', 'joulesPerToken=5')).toEqual({
    message: 'joulesPerToken of change is 11 against 10 for main (+10.0 %, untested); the limit is +5.0 %.',
    exitCode: 1,
  });
});

test('a name stays text in Markdown', async () => {
  const stdout = await runReport(saved(summaryOf('a|<b>\n[c](d) @e', 1), summaryOf('# f', 2)), 'markdown');
  expect(stdout).toContain('| stage |  | a\\|\\<b\\>\\\\x0a\\[c\\](d) `@e` | \\# f |\n| --- |');
});
