import { withGpuSpan } from '../../src/index.ts';
import { expect, sleep, startApp, startWork, test, trueJoules } from '../support/virtual.ts';

test('on a card that another process keeps busy, windows are right and a long span says shared', async () => {
  startWork(300);
  const app = await startApp();
  for (let count = 0; count < 8; count++) {
    await withGpuSpan('short', () => sleep(50));
    await sleep(170);
  }
  await withGpuSpan('long', () => sleep(600));
  await app.shutdown();
  expect(app.spans).toHaveLength(9);
  for (const span of app.spans) expect(span.gpu['gpu.energy.window_joules']).toBeWithin(0.05, trueJoules(span));
  const { gpu } = app.span('long');
  expect(gpu['gpu.measurement.quality']).toBe('shared');
  expect(Object.keys(gpu)).not.toContain('gpu.energy.above_idle_joules');
});
