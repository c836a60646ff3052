import { expect, HOPPER, test } from '../support/index.ts';

const PEAK_BYTES_PER_SECOND = (2 * 10_501e6 * 384) / 8;

test('on Hopper, activity is true SM and DRAM activity, with bytes per second', async ({ hostWith }) => {
  const host = await hostWith({ cards: [HOPPER] });
  await host.run(`
    const sdk = startSdk();
    await registerGpuInstrumentation().ready();
    startWork(600);
    await sleep(1000);
    await withGpuSpan('generate', () => sleep(2000));
    await sdk.shutdown();`);
  const { gpu } = host.receiver.span('generate');
  expect(gpu['gpu.activity.source']).toBe('gpm');
  expect(gpu['gpu.sm.utilization']).toBeWithin(0.06, 0.8);
  expect(gpu['gpu.utilization']).toBeWithin(0.08, 1);
  expect(gpu['gpu.memory.bandwidth.utilization']).toBeWithin(0.06, 0.5);
  expect(gpu['gpu.memory.bandwidth.bytes_per_second']).toBeWithin(0.06, 0.5 * PEAK_BYTES_PER_SECOND);

  const { metric } = host.receiver;
  expect(metric('gpu.sm.utilization', { 'gpu.activity.source': 'gpm' })?.value).toBeCloseTo(0.8);
  expect(metric('gpu.sm.occupancy')?.value).toBeCloseTo(0.3);
  expect(metric('gpu.tensor.utilization')?.value).toBeCloseTo(0.2);
  expect(metric('gpu.memory.bandwidth.usage')?.value).toBeWithin(0.01, 0.5 * PEAK_BYTES_PER_SECOND);
  const [sent, received] = ['transmit', 'receive'].map((way) => metric('hw.gpu.io', { 'network.io.direction': way }));
  expect(sent.value).toBeGreaterThan(150 * 2 ** 20);
  expect(received.value).toBeWithin(0.01, 2 * sent.value);
});
