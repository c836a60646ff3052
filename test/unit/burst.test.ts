import { startGpuSpan } from '../../src/index.ts';
import { block, expect, sleep, startApp, startWork, test } from '../support/virtual.ts';

test('8,000 spans a second for 3 s, then a blocked second, all arrive once and measured', async () => {
  const app = await startApp();
  const stop = startWork(400);
  for (let sent = 0; sent < 24_000; ) {
    const spans = Array.from({ length: 40 }, () => startGpuSpan('infer', { attributes: { sent: sent++ } }));
    await sleep(5);
    for (const span of spans) span.end();
  }
  block(1000);
  stop();
  await app.shutdown();
  expect(app.spans.length).toBe(24_000);
  expect(new Set(app.spans.map((span) => span.attributes.sent)).size).toBe(24_000);
  expect(app.spans.filter((span) => !(span.gpu['gpu.energy.joules'] > 0)).length).toBe(0);
  expect(app.spans.reduce((sum, { gpu }) => sum + gpu['gpu.energy.joules'], 0)).toBeWithin(0.02, 1200);
});
