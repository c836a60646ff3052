import { expect, test } from 'vitest';
import { span, writeRecording } from '../support/recordings.ts';
import { runReport } from '../support/report.ts';

test('throttling, full memory, a busy card and a model stage that left the GPU idle are each named', async () => {
  const { path } = writeRecording({
    bursts: [[{ from: 0, to: 3200, watts: 300 }]],
    notes: span('chat', 4000, 4600),
    alter: () => ({ throttleReasons: ['power_cap'], memoryUsedBytes: 23 * 2 ** 30, memoryTotalBytes: 24 * 2 ** 30 }),
  });
  const { warnings } = JSON.parse(await runReport([path], 'json'));
  const text = await runReport([path]);
  expect(warnings.map(({ code }) => code)).toEqual(['throttled', 'memory_high', 'not_idle', 'stage_idle']);
  for (const { message } of warnings) expect(text).toContain(`warning: ${message}`);
  expect(text).toMatch(/power_cap.*96 % of its memory.*not idle at the start.*"chat".*CPU/s);
});
