import { join } from 'node:path';
import { cli } from '../support/cli.ts';
import type { Host } from '../support/host.ts';
import { expect, now, test } from '../support/index.ts';
import { APU, ARC_XE, buildSysfs, type Model, RADEON } from '../support/sysfs.ts';

function withCards(host: Host, models: Model[]) {
  host.env.OTEL_INSTRUMENTATION_GPU_SYSFS_PATH = join(host.dir, 'sys');
  return buildSysfs(join(host.dir, 'sys'), models);
}

test('spans and metrics come from a Radeon and an Arc, and a suspended card gives none', async ({ hostWith }) => {
  const host = await hostWith({ driver: 'none' });
  const [radeon, arc, asleep] = withCards(host, [RADEON, ARC_XE, RADEON, APU]);
  radeon.set({ gpu_busy_percent: 90 });
  radeon.setHwmon({ power1_average: 200e6 });
  asleep.set({ 'power/runtime_status': 'suspended' });
  const start = now();
  const counting = setInterval(() => arc.setHwmon({ energy2_input: Math.round(7e9 + 100e3 * (now() - start)) }), 20);
  await host
    .run(`
      const sdk = startSdk();
      await registerGpuInstrumentation().ready();
      await withGpuSpan('short', () => sleep(600));
      await withGpuSpan('long', () => sleep(1200));
      await sdk.shutdown();`)
    .finally(() => clearInterval(counting));
  const { span, metric } = host.receiver;
  expect(span('short').gpu['gpu.measurement.quality']).toBe('estimated');
  const long = span('long');
  expect(long.gpu['gpu.measurement.quality']).toMatch(/measured|shared/);
  expect(long.gpu['gpu.energy.joules']).toBeWithin(0.15, 0.3 * (long.end - long.start));
  expect(metric('hw.power', { 'hw.vendor': 'AMD' })).toMatchObject({ value: 200, attributes: { 'hw.name': 'gpu0' } });
  expect(metric('hw.power', { 'hw.vendor': 'Intel' })?.value).toBeWithin(0.3, 100);
  expect(metric('hw.status', { 'hw.name': 'gpu2', 'hw.state': 'ok' })?.value).toBe(1);
  expect(metric('hw.temperature', { 'hw.name': 'gpu2' })).toBeUndefined();
  expect(metric('hw.status', { 'hw.name': 'gpu3' })).toBeUndefined();
});

test('processes that want different vendors share a poller, which loads NVML only once one needs it', async ({
  host,
}) => {
  withCards(host, [APU]);
  const script = (options: string) => `
    startSdk();
    const gpu = registerGpuInstrumentation(${options});
    await gpu.ready();
    report('first', gpu.status());
    await told('again');
    let read = false;
    gpu.onReading(() => (read = true));
    await until(() => read);
    report('then', gpu.status());`;
  const amd = host.start(script("{ vendors: ['amd'], devices: [0] }"));
  const first = await amd.reported('first');
  expect(first).toMatchObject({ state: 'running', warnings: [{ code: 'power_includes_cpu' }] });
  expect(host.loaderPids()).toEqual([]);
  const plain = host.start(script(''));
  expect(await plain.reported('first')).toMatchObject({ warnings: [], devices: [{ uuid: host.cards[0].uuid }] });
  amd.tell('again');
  expect(await amd.reported('then')).toEqual(first);
  expect(host.pollerPids()).toHaveLength(1);
});

test('with only an integrated GPU, doctor says how to ask for it', async ({ hostWith }) => {
  const host = await hostWith({ driver: 'none' });
  withCards(host, [APU]);
  const { code, stdout } = await cli(host, ['doctor']);
  expect(code).toBe(1);
  expect(stdout).toMatch(/library_not_found: .* The integrated .* only if --vendors or --devices asks/);
});
