import { cli } from '../support/cli.ts';
import { expect, test } from '../support/index.ts';
import { saved, summaryOf } from '../support/report.ts';

test('a page names what was left out, what differs and what failed, and is whole though the exit code is 1', async ({
  host,
}) => {
  const paths = saved(
    summaryOf('q4', 900, { command: ['answer', '--quant', 'q 4'] }),
    summaryOf('q4', 921, { parameters: { batch: '8' } }),
    summaryOf('q8', 100, { exitCode: 1 }),
    summaryOf('q8', 1000),
    summaryOf('q8', 1020),
  );
  const { code, stdout, stderr } = await cli(host, ['report', ...paths, '--format=html', '--fail-above=joules=5']);
  const shown = stdout.replace(/<script.*?<\/script>/gs, '');
  expect(shown).toMatch(/2\.json, since its command exited with code 1/);
  expect(shown).toContain('The runs of q4 differ in the parameter batch');
  expect(shown).toMatch(/Command.*answer --quant .{1,6}q 4.*Parameters.*batch=8/s);
  expect(shown).toContain('FAILED: joules of q8');
  expect(stdout.trimEnd()).toMatch(/<\/html>$/);
  expect(stderr).toBe(
    'otel-gpu: joules of q8 is 1,010 against 911 for q4 (+10.9 %, beyond noise); the limit is +5.0 %.\n',
  );
  expect(code).toBe(1);
});
