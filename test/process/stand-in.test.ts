import { FUNCTIONS } from '../../src/backends/nvml/abi.ts';
import { expect, test } from '../support/index.ts';

const OPEN_CARD = `
  const library = (await import('koffi')).default.load('libnvidia-ml.so.1');
  const handle = Buffer.alloc(8);
  library.func('int nvmlInit_v2()')();
  library.func('int nvmlDeviceGetHandleByIndex_v2(uint32_t, void *)')(0, handle);
  const read = (name) => {
    const out = Buffer.alloc(8);
    const status = library.func('int ' + name + '(uint64_t, void *)')(handle.readBigUInt64LE(), out);
    return status === 0 ? Number(out.readBigUInt64LE()) : { status };
  };`;

test('the stand-in exports every function that is bound', async ({ host }) => {
  const app = await host.run(
    `${OPEN_CARD}
    report('found', ${JSON.stringify(Object.keys(FUNCTIONS))}.filter((name) => library.symbol(name)));`,
    { bare: true },
  );
  expect(app.reports.found).toEqual(Object.keys(FUNCTIONS));
});

test("the stand-in's counter agrees with the harness's truth, while its average power lags", async ({ host }) => {
  const { reports } = await host.run(
    `${OPEN_CARD}
    const before = read('nvmlDeviceGetTotalEnergyConsumption');
    const start = now();
    await work(500, 400);
    await sleep(150);
    report('laggingWatts', read('nvmlDeviceGetPowerUsage') / 1000);
    report('joules', (read('nvmlDeviceGetTotalEnergyConsumption') - before) / 1000);
    report('interval', { start, end: now() });
    setCards({ status: 15 });
    report('lost', read('nvmlDeviceGetPowerUsage'));`,
    { bare: true },
  );
  expect(reports.joules).toBeWithin(0.04, host.trueJoules(reports.interval));
  expect(reports.laggingWatts).toBeGreaterThan(100);
  expect(reports.lost).toEqual({ status: 15 });
  expect(host.calls()).toMatchObject({ nvmlDeviceGetTotalEnergyConsumption: 2, references: 1 });
});
