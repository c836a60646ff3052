import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { runReport } from '../support/report.ts';

const fixture = (name: string) => fileURLToPath(new URL(`../fixtures/0.1.0/${name}`, import.meta.url));
const reportOn = async (name: string) => JSON.parse(await runReport([fixture(name)], 'json'));

/** What the file says, allowing for another order of summing. */
function figuresIn(name: string) {
  const text = readFileSync(fixture(name), 'utf8');
  return JSON.parse(text, (key, value) => {
    if (key === 'version') return expect.any(Number);
    return typeof value === 'number' ? expect.closeTo(value, 4) : value;
  });
}

test('a recording of 0.1.0 gives the figures that 0.1.0 gave', async () => {
  const run = await reportOn('profile/recording.jsonl');
  expect(run.stages.map(({ name }) => name)).toEqual(['load', 'answer', 'request', 'retrieve', 'chat']);
  expect(run).toMatchObject(figuresIn('profile/run.json'));
});

test('a run.json of 0.1.0 opens whole, and draws from the recording beside it', async () => {
  const paths = [fixture('profile/run.json')];
  expect(await reportOn('profile/run.json')).toMatchObject(figuresIn('profile/run.json'));
  expect(await runReport(paths)).toMatch(/\nchat +2 +1\.29 .* 513 .*\nchat +80 +62\.1 +6\.42 /s);
  expect(await runReport(paths, 'svg')).toMatch(/^<svg.*chat.*<\/svg>\s*$/s);
});

test("a file of 0.1.0's doctor --record gives the figures that 0.1.0 gave", async () => {
  const run = await reportOn('doctor.jsonl');
  expect(run.total.joules).toBeGreaterThan(300);
  expect(run).toMatchObject(figuresIn('doctor-report.json'));
});
