import { registerGpuInstrumentation, withGpuSpan } from '../../src/index.ts';
import { expect, sleep, startSdk, test } from '../support/virtual.ts';

test('a simulated GPU works while a span is open, and is marked everywhere', async () => {
  const sdk = startSdk();
  const status = await registerGpuInstrumentation({ simulate: true }).ready();
  await withGpuSpan('generate', () => sleep(1000));
  await sdk.shutdown();
  const { gpu } = sdk.span('generate');
  expect(status).toMatchObject({ state: 'running', devices: [{ name: expect.stringMatching(/simulated/i) }] });
  expect(gpu['gpu.simulated']).toBe(true);
  expect(gpu['gpu.energy.joules']).toBeWithin(0.1, 400);
  expect(gpu['gpu.sm.utilization']).toBeGreaterThan(0.6);
  expect(sdk.metric('hw.energy').value).toBeGreaterThan(350);
  expect(sdk.points.filter(({ attributes }) => attributes['gpu.simulated'] !== true)).toEqual([]);
});
