import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { BRIEFLY, cli, nodeCommand, readOutput, readRun, startProfile } from '../support/cli.ts';
import { expect, test } from '../support/index.ts';
import { span, writeRecording } from '../support/recordings.ts';
import { runReport } from '../support/report.ts';

const NAMES = ['<script>', '=1+1', 'a,"b"', '生成'];
const AS_CELLS = ['<script>', "'=1+1", 'a,"b"', '生成'];

function expectAsText(markup: string) {
  const shown = markup.replace(/<script\b[^>]*>.*?<\/script>/gs, '');
  expect(shown).not.toContain('<script');
  const text = shown
    .replace(/&(lt|#60);/g, '<')
    .replace(/&(gt|#62);/g, '>')
    .replace(/&(quot|#34);/g, '"');
  for (const name of NAMES) expect(text).toContain(name);
}

test('awkward stage names stay text in every output', async ({ host }) => {
  const script = `for (const name of ${JSON.stringify(NAMES)}) {
    const span = trace.getTracer('app').startSpan(name);
    await work(300, 400);
    span.end();
  }`;
  const { stderr } = await startProfile(host, nodeCommand(host, script), [...BRIEFLY, '--label', '=2+2']).finished();
  const other = writeRecording({ notes: span('=1+1', 3500, 4500) }).path;
  const out = join(host.dir, 'out');
  const report = (format, ...more: string[]) => runReport([out, ...more], format);
  const page = async (...more: string[]) => (await cli(host, ['report', out, ...more, '--format', 'html'])).stdout;
  const column = (csv: string, name: string) =>
    parse<Record<string, string>>(csv, { columns: true }).map((row) => row[name]);

  expect(readRun(host).stages.map(({ name }) => name)).toEqual(NAMES);
  for (const table of [stderr, await report('table', other)])
    for (const name of NAMES) expect(table).toContain(`\n${name} `);
  const compared = await report('csv', other);
  for (const csv of [readOutput(host, 'samples.csv'), await report('csv'), compared]) {
    expect(column(csv, 'stage')).toEqual(expect.arrayContaining(AS_CELLS));
  }
  expect(column(compared, 'variant')).toContain("'=2+2");
  const pages = [readOutput(host, 'report.html'), ...(await Promise.all([page(), page(other)]))];
  for (const html of pages) expect(html).toMatch(/^<!doctype html>.*<table/is);
  for (const markup of [...pages, await report('svg'), await report('svg', other)]) expectAsText(markup);
});
