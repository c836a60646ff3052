import { AS_CELLS, column, expectAsText, NAMES } from '../support/awkward-names.ts';
import { BRIEFLY, cli, nodeCommand, readOutput, readRun, startProfile } from '../support/cli.ts';
import { expect, test } from '../support/index.ts';
import { span, writeRecording } from '../support/recordings.ts';

test('awkward stage names stay text in what profile writes, and in pages', async ({ host }) => {
  const script = `for (const name of ${JSON.stringify(NAMES)}) {
    const span = trace.getTracer('app').startSpan(name);
    await work(300, 400);
    span.end();
  }`;
  const { stderr } = await startProfile(host, nodeCommand(host, script), [...BRIEFLY, '--label', '=2+2']).finished();
  const other = writeRecording({ notes: span('=1+1', 3500, 4500) }).path;
  const page = async (...more: string[]) => (await cli(host, ['report', 'out', ...more, '--format', 'html'])).stdout;

  expect(readRun(host).stages.map(({ name }) => name)).toEqual(NAMES);
  for (const name of NAMES) expect(stderr).toContain(`\n${name} `);
  expect(column(readOutput(host, 'samples.csv'), 'stage')).toEqual(expect.arrayContaining(AS_CELLS));
  for (const html of [readOutput(host, 'report.html'), ...(await Promise.all([page(), page(other)]))]) {
    expect(html).toMatch(/^<!doctype html>.*<table/is);
    expectAsText(html);
  }
});
