import { withGpuSpan } from '../../src/index.ts';
import {
  expect,
  register,
  sleep,
  startApp,
  test,
  trueJoules,
  useCards,
  work,
  workBlocking,
} from '../support/virtual.ts';

test('status() and measure() need no tracer, and measure() waits until readings flow', async () => {
  const [card] = useCards([{}]);
  const { gpu } = register();
  expect(gpu.status()).toMatchObject({ state: 'starting', devices: [] });
  const { value, usage } = await gpu.measure(() => work(1000, 400));
  expect(gpu.status().state).toBe('running');
  expect(gpu.status().devices).toEqual([{ index: 0, uuid: card.uuid, name: card.settings.name }]);
  expect(usage['gpu.energy.joules']).toBeWithin(0.05, trueJoules(value));
  expect(usage['gpu.measurement.quality']).not.toBe('partial');
  await expect(gpu.measure(() => Promise.reject(new Error('out of memory')))).rejects.toThrow('out of memory');
});

test('onReading() delivers each GPU until it is stopped', async () => {
  const cards = useCards([{}, {}]);
  const readings = [];
  const stop = register().gpu.onReading((reading) => readings.push(reading));
  await sleep(1000);
  stop();
  const atStop = readings.length;
  await sleep(400);
  expect(readings).toHaveLength(atStop);
  for (const { uuid } of cards)
    expect(readings.filter(({ device }) => device.uuid === uuid).length).toBeGreaterThan(10);
});

test('withGpuSpan() returns what its function does, and a throw still ends a measured span', async () => {
  const app = await startApp();
  const returned = withGpuSpan('sync', { attributes: { model: 'tiny' } }, () => {
    workBlocking(300, 400);
    return 42;
  });
  expect(returned).toBe(42);
  const failing = withGpuSpan('failing', async () => {
    await work(300, 400);
    throw new Error('out of memory');
  });
  await expect(failing).rejects.toThrow('out of memory');
  await app.shutdown();
  expect(app.span('sync')).toMatchObject({ failed: false, attributes: { model: 'tiny' } });
  expect(app.span('failing').failed).toBe(true);
  for (const span of app.spans) expect(span.gpu['gpu.energy.joules']).toBeWithin(0.1, trueJoules(span));
});
