import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { analyse } from '../../src/report/analysis.ts';
import { openRun } from '../../src/report/run-folder.ts';
import { scratchFolder, span, writeRecording } from '../support/recordings.ts';
import { runReport, summaryOf } from '../support/report.ts';

const WORK = { bursts: [[{ from: 3500, to: 5000, watts: 400 }]], notes: span('generate', 3500, 5000) };
const SUMMARY = JSON.stringify(summaryOf('a', 1), null, 2);

function fileOf(content: string | Buffer, size?: number) {
  const path = join(scratchFolder(), 'input');
  writeFileSync(path, content);
  if (size) truncateSync(path, size);
  return path;
}

test.each([
  ['is not a run of otel-gpu: it is compressed', gzipSync(SUMMARY)],
  ['is not a run of otel-gpu: it is saved as UTF-16', Buffer.from(`\ufeff${SUMMARY}`, 'utf16le')],
  ['is not a run of otel-gpu: it is empty', ''],
  ['is damaged: it is not whole JSON', SUMMARY.slice(0, 200)],
  ['is not a run of otel-gpu', '{"rows": [', 3e9],
  ['is over 64 MB', SUMMARY, 3e9],
  ['is over 8 GB', '{"format":"otel-gpu-recording"}\n', 9e9],
])('a file that %s', async (message, content, size?: number) => {
  const path = fileOf(content, size);
  await expect(runReport([path])).rejects.toThrow(`${path} ${message}`);
});

test('a run.json is known by what it holds, also with a byte-order mark and Windows line ends', async () => {
  const path = fileOf(`\ufeff${SUMMARY.replaceAll('\n', '\r\n')}`);
  expect(JSON.parse(await runReport([path], 'json'))).toEqual(JSON.parse(SUMMARY));
});

const DAMAGE: [string, (text: string) => string, string][] = [
  ['is cut', (text) => text.slice(0, text.length / 2), 'its run.json'],
  ['is empty', () => '', 'is not a run'],
  ['has a broken line', (text) => text.replace(/^(\[0,4\d+).*$/m, '$1'), 'is damaged at line'],
  ['has lost readings', (text) => text.replace(/^\[0,[34]\d{3}\b.*\n/gm, ''), 'lacks readings'],
  ['has lost spans', (text) => text.replace(/^\{"type":"span.*\n/gm, ''), 'lacks stages'],
  ['is of another run', (text) => text.replace('2026', '2025'), 'is of another run'],
];

test.each(DAMAGE.flatMap((row) => [true, false].map((complete) => [complete, ...row] as const)))(
  'a run.json (complete: %s) is kept if its recording %s',
  async (complete, _, damage, why) => {
    const { folder, path } = writeRecording(WORK);
    const good = JSON.stringify({ ...analyse(path).run, complete });
    writeFileSync(join(folder, 'run.json'), good);
    writeFileSync(path, damage(readFileSync(path, 'utf8')));
    const said: string[] = [];
    const { run, curves } = await openRun(folder, { say: (text) => said.push(text) });
    expect(run).toEqual(JSON.parse(good));
    expect(said).toEqual([expect.stringContaining(why)]);
    expect(curves).toThrow(why);
    expect(readdirSync(folder).sort()).toEqual(['recording.jsonl', 'run.json']);
    expect(readFileSync(join(folder, 'run.json'), 'utf8')).toBe(good);
  },
);

test('progress rises to the whole', () => {
  const shares: number[] = [];
  analyse(writeRecording({ end: 120_000 }).path, { onProgress: (share) => shares.push(share) });
  expect(shares.length).toBeGreaterThan(3);
  expect(shares).toEqual(shares.toSorted((a, b) => a - b));
  expect(shares.at(-1)).toBe(1);
});
