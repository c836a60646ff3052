import { withGpuSpan } from '../../src/index.ts';
import { expect, skewWallClock, startApp, test, work } from '../support/virtual.ts';

const HOUR_MILLIS = 3_600_000;

test('a wall clock that jumps an hour on, and then two back, costs no span its figures', async () => {
  const app = await startApp();
  setTimeout(() => skewWallClock(HOUR_MILLIS), 1000);
  setTimeout(() => skewWallClock(-HOUR_MILLIS), 2200);
  for (let count = 0; count < 8; count++) {
    await withGpuSpan('request', () => work(400, 400));
    await app.meterProvider.forceFlush();
  }
  await app.shutdown();
  expect(app.spans).toHaveLength(8);
  for (const { gpu } of app.spans) {
    expect(gpu['gpu.energy.joules']).toBeWithin(0.1, 160);
    expect(gpu['gpu.measurement.quality']).toBe('measured');
  }
  const totals = app.series('hw.energy').map(({ value }) => value);
  expect(totals).toEqual(totals.toSorted((a, b) => a - b));
  expect(new Set(app.series('gpu.poller.up').map(({ value }) => value))).toEqual(new Set([1]));
  expect(app.gpu.status()).toMatchObject({ state: 'running', warnings: [] });
});
