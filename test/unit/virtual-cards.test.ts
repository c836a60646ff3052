import { withGpuSpan } from '../../src/index.ts';
import { problem } from '../../src/model/problems.ts';
import { expect, sleep, startApp, test, work } from '../support/virtual.ts';

test('with GPM, activity is that of the multiprocessors', async () => {
  const app = await startApp({ cards: [{ gpm: true }] });
  await withGpuSpan('generate', () => work(3000, 400));
  await app.shutdown();
  const { gpu } = app.span('generate');
  expect(gpu['gpu.activity.source']).toBe('gpm');
  expect(gpu['gpu.sm.utilization']).toBeWithin(0.08, 0.8);
});

test("a MIG instance has its own activity, and none of its board's energy", async () => {
  const app = await startApp({ cards: [{ gpm: true, migInstances: 2, migBusyInstance: 1 }] });
  await withGpuSpan('generate', () => work(3000, 400));
  await app.shutdown();
  const { gpu } = app.span('generate');
  expect(gpu['gpu.ids']).toEqual(['MIG-virtual-0-1']);
  expect(gpu['gpu.sm.utilization']).toBeWithin(0.08, 0.8);
  expect(gpu).not.toHaveProperty(['gpu.energy.joules']);
});

test('a span within an outage names its cause, and one after it is measured', async () => {
  const app = await startApp();
  app.poller.goDown(problem('driver_hung', 'A call did not return'));
  await sleep(2000);
  await withGpuSpan('during', () => work(2000, 400));
  app.poller.comeBack();
  await sleep(2000);
  await withGpuSpan('after', () => work(2000, 400));
  await app.shutdown();
  expect(app.span('during').gpu).toEqual({ 'gpu.skipped': 'driver_hung' });
  expect(app.span('after').gpu['gpu.energy.joules']).toBeWithin(0.02, 800);
  expect(app.gpu.status().warnings).toEqual([{ code: 'outage', message: expect.stringContaining('driver_hung') }]);
});
