import { cli, ended, startProfile } from '../support/cli.ts';
import { expect, HOPPER, test } from '../support/index.ts';
import { startServing } from '../support/served.ts';

test('doctor and profile wait for a driver that takes 10 s to start, and say so', async ({ hostWith }) => {
  const [one, other] = [await hostWith({ initMillis: 10_000 }), await hostWith({ initMillis: 10_000 })];
  const results = await Promise.all([cli(one, ['doctor', '--seconds', '1']), ended(startProfile(other, ['true']))]);
  for (const { code, stdout, stderr } of results) {
    expect(stderr).toContain('The driver is slow to start');
    expect(stdout + stderr).not.toMatch(/driver_hung|does not return/);
    expect(code).toBe(0);
  }
});

test('a board that is partitioned anew shows its new instances within 10 s, and not the old', async ({ hostWith }) => {
  const host = await hostWith({ cards: [{ ...HOPPER, migInstances: 1 }] });
  const served = await startServing(host);
  const instances = async () => Object.entries(await served.states('hw_id')).filter(([id]) => id.startsWith('MIG-'));
  await expect.poll(instances, { timeout: 10_000 }).toHaveLength(1);
  const [[old]] = await instances();
  host.set({ migInstances: 3, migGeneration: 1 });
  const fresh = [expect.not.stringContaining(old), 'ok'];
  await expect.poll(instances, { timeout: 10_000 }).toEqual([fresh, fresh, fresh]);
});

test('an idle H200 whose power and counter fail, and then mend, says both', async ({ hostWith }) => {
  const host = await hostWith({ cards: [{ ...HOPPER, rings: 'on' }] });
  const app = host.start(`
    const gpu = registerGpuInstrumentation();
    await gpu.ready();
    const warned = () => gpu.status().warnings.some(({ code }) => code === 'energy_unavailable');
    await sleep(3000);
    const energy = ['TotalEnergyConsumption', 'PowerUsage', 'FieldValues', 'Samples'];
    setCards({ unsupported: energy.map((name) => 'nvmlDeviceGet' + name) });
    await until(warned);
    setCards({ unsupported: [] });
    await until(() => !warned());
    await sleep(500);
    report('usage', (await gpu.measure(() => work(1000, 400))).usage);`);
  expect((await app.finished()).reports.usage['gpu.energy.joules']).toBeWithin(0.05, 400);
});
