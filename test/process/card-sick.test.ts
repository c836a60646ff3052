import { expect, HOPPER, test } from '../support/index.ts';
import { startServing } from '../support/served.ts';

const SOON = { timeout: 20_000, interval: 200 };
const codesOf = ({ warnings }) => warnings.map(({ code }) => code).sort();

test('a card with no handle has failed, one that needs a reset is degraded, and their notices clear', async ({
  hostWith,
}) => {
  const host = await hostWith({ cards: [{}, { status: 15 }, { recoveryAction: 1 }, { celsius: 510 }] });
  const served = await startServing(host);
  await expect.poll(served.states, SOON).toEqual({ gpu0: 'ok', gpu1: 'failed', gpu2: 'degraded', gpu3: 'ok' });
  await expect.poll(() => served.health().then(codesOf), SOON).toEqual(['gpu_lost', 'reset_advised', 'sensor_dropped']);
  expect(await served.get('/healthz')).toContain('advises a reset of GPU 2. Drain the GPU');
  expect(await served.get('/metrics')).not.toMatch(/^hw_temperature.*"gpu3"/m);

  host.set({ status: 0, recoveryAction: 0, celsius: 55 });
  await expect.poll(served.states, SOON).toEqual({ gpu0: 'ok', gpu1: 'ok', gpu2: 'ok', gpu3: 'ok' });
  expect(Object.keys(await served.states('hw_id'))).toHaveLength(4);
  for (const route of ['/healthz', '/live.json'])
    await expect.poll(() => served.get(route), SOON).not.toMatch(/reboot|sensor_dropped/);
});

test('a MIG board with no instance to be seen is named, and one that denies its memory is still read', async ({
  hostWith,
}) => {
  const hidden = { ...HOPPER, migInstances: 2, unsupported: ['nvmlDeviceGetMigDeviceHandleByIndex'] };
  const host = await hostWith({ cards: [hidden, { ...HOPPER, migInstances: 2 }] });
  const { reports } = await host.run(`
    startSdk();
    const gpu = registerGpuInstrumentation({ energySource: 'counter' });
    await gpu.ready();
    await sleep(1000);
    report('status', gpu.status());`);
  expect(reports.status).toMatchObject({
    state: 'running',
    warnings: [{ code: 'no_mig_instances', message: expect.stringContaining('GPU 0 is in MIG mode') }],
  });
  expect(reports.status.devices).toHaveLength(2);
});
