import { expect, test } from 'vitest';
import { AS_CELLS, column, expectAsText, NAMES } from '../support/awkward-names.ts';
import { span, writeRecording } from '../support/recordings.ts';
import { runReport } from '../support/report.ts';

test('awkward stage names stay text in tables, CSV and pictures', async () => {
  const notes = NAMES.flatMap((name, at) => span(name, 3200 + 600 * at, 3700 + 600 * at));
  const one = [writeRecording({ header: { label: '=2+2' }, notes }).path];
  const two = [...one, writeRecording({ notes: span('=1+1', 3500, 4500) }).path];
  for (const paths of [one, two]) {
    const table = await runReport(paths);
    for (const name of NAMES) expect(table).toContain(`\n${name} `);
    expect(column(await runReport(paths, 'csv'), 'stage')).toEqual(expect.arrayContaining(AS_CELLS));
    expectAsText(await runReport(paths, 'svg'));
  }
  expect(column(await runReport(two, 'csv'), 'variant')).toContain("'=2+2");
});
