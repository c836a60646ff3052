import { FUNCTIONS } from '../../src/backends/nvml/abi.ts';
import { expect, HOPPER, test } from '../support/index.ts';
import { requestOnEachCard } from './card-scripts.ts';

const matching = (pattern: RegExp) => Object.keys(FUNCTIONS).filter((name) => pattern.test(name));

test('what a GB10, a Jetson or WSL2 does not support is absent, and the rest works', async ({ hostWith }) => {
  const host = await hostWith({
    cards: [
      { name: 'NVIDIA GB10', unifiedMemory: true, unsupported: matching(/PowerLimit|Fan|Ecc|BusWidth/) },
      {
        name: 'Orin (nvgpu)',
        unsupported: matching(/Utilization|Power|Field|Energy|Memory|Temperature|Clock|Ecc|Fan|Pci|Gpm/),
      },
      { unsupported: matching(/Utilization|Ecc/) },
    ],
  });
  const { reports } = await host.run(requestOnEachCard(3, { millis: 1500 }));
  const [gb10, jetson, wsl] = [0, 1, 2].map((card) => host.receiver.span(String(card)));
  const keys = ({ gpu }, pattern: RegExp) => Object.keys(gpu).filter((key) => pattern.test(key));
  const metrics = (card: number, pattern: RegExp) => {
    const points = host.receiver.points.filter(({ attributes }) => attributes['hw.id'] === host.cards[card].uuid);
    return [...new Set(points.map(({ name }) => name))].filter((name) => pattern.test(name));
  };

  expect(gb10.gpu['gpu.energy.joules']).toBeWithin(0.05, host.trueJoules(gb10, 0));
  expect(gb10.gpu['gpu.utilization']).toBeWithin(0.15, 1);
  expect(keys(gb10, /memory/)).toEqual([]);
  expect(metrics(0, /memory|fan|limit|errors|hw.power/)).toEqual(['hw.power']);

  expect(keys(jetson, /energy|power|utilization|memory|temperature|activity/)).toEqual([]);
  expect(metrics(1, /./)).toEqual(['hw.status']);
  expect(host.receiver.metric('hw.status', { 'hw.id': host.cards[1].uuid, 'hw.state': 'ok' }).value).toBe(1);

  expect(wsl.gpu['gpu.energy.joules']).toBeWithin(0.05, host.trueJoules(wsl, 2));
  expect(wsl.gpu['gpu.memory.peak_bytes']).toBe(host.cards[2].memoryUsedBytes);
  expect(keys(wsl, /utilization|activity/)).toEqual([]);
  expect(metrics(2, /utilization|busy|errors/)).toEqual(['hw.gpu.memory.utilization']);

  expect(reports.status).toMatchObject({
    state: 'running',
    warnings: [{ code: 'energy_unavailable', message: expect.stringContaining('GPU 1') }],
  });
});

test('GPM that reads 0 on a busy card gives way to busy time, and a sound card keeps it', async ({ hostWith }) => {
  const host = await hostWith({ cards: [{ ...HOPPER, gpm: 'zeros' }, HOPPER] });
  const { reports } = await host.run(requestOnEachCard(2));
  const [zeros, sound] = [0, 1].map((card) => host.receiver.span(String(card)).gpu);
  expect(zeros['gpu.activity.source']).toBe('busy_time');
  expect(zeros['gpu.sm.utilization']).toBeWithin(0.1, 1);
  expect(zeros['gpu.memory.bandwidth.utilization']).toBeWithin(0.1, 0.6);
  expect(zeros).not.toHaveProperty(['gpu.memory.bandwidth.bytes_per_second']);
  expect(sound['gpu.activity.source']).toBe('gpm');
  expect(sound['gpu.sm.utilization']).toBeWithin(0.1, 0.8);
  expect(reports.status.warnings).toEqual([{ code: 'gpm_dropped', message: expect.stringContaining('GPU 0') }]);
});
