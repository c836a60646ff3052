import { withGpuSpan } from '../../src/index.ts';
import { expect, startApp, test, work } from '../support/virtual.ts';

async function generate(setUp: Parameters<typeof startApp>[0]) {
  const app = await startApp(setUp);
  await withGpuSpan('generate', async (span) => {
    await work(1200, 400);
    span.setAttribute('gen_ai.usage.output_tokens', 50);
  });
  await app.shutdown();
  return { app, gpu: app.span('generate').gpu };
}

test('idle power is learned, and no price or carbon figure is invented', async () => {
  const { app, gpu } = await generate({ cards: [{ idleWatts: 85 }] });
  expect(app.metric('gpu.power.idle').value).toBeWithin(0.02, 85);
  expect(gpu['gpu.energy.above_idle_joules']).toBeWithin(0.04, (400 - 85) * 1.2);
  expect(gpu['gpu.energy.joules_per_token']).toBeWithin(0.04, 480 / 50);
  expect(Object.keys(gpu).filter((key) => /cost|carbon/.test(key))).toEqual([]);
  expect(app.series('gpu.inference.cost')).toEqual([]);
});

test('idleWatts replaces what is learned, and prices give cost and carbon', async () => {
  const options = { idleWatts: 150, pricePerKwh: 3, pricePerGpuHour: 2, gramsCo2PerKwh: 400 };
  const { app, gpu } = await generate({ options });
  const joules = gpu['gpu.energy.joules'];
  const cost = (joules / 3.6e6) * 3 + (1.2 / 3600) * 2;
  expect(app.metric('gpu.power.idle').value).toBe(150);
  expect(gpu['gpu.energy.above_idle_joules']).toBeWithin(0.02, joules - 150 * 1.2);
  expect(gpu['gpu.carbon.grams']).toBeWithin(0.001, (joules / 3.6e6) * 400);
  expect(gpu['gpu.cost.amount']).toBeWithin(0.001, cost);
  expect(app.metric('gpu.inference.cost').value).toBeWithin(0.001, cost);
});
