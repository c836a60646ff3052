// Compares the built package with nvidia-smi and NVML's raw energy counter. It puts no load on the card:
// run it once idle, and once beside a steady workload.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import type * as Package from '../../src/index.ts';
import { expectWithin, MEBIBYTE, openEnergyCounters, querySmi, type SmiRow, whyNoCard } from './references.ts';

const WINDOW_MILLIS = 8000;
/** The raw counter moves in steps of about 100 ms, so each end of the window is uncertain by that much. */
const ENERGY_TOLERANCE = 0.05;
/** nvidia-smi gives only a few samples of power, each up to a second old. */
const POWER_TOLERANCE = 0.1;
const POWER_SLACK_WATTS = 3;
const USED_MEMORY_SLACK_BYTES = 64 * MEBIBYTE;

const missing = await whyNoCard();
if (missing) process.stderr.write(`\nSKIPPED: no NVIDIA GPU to test (${missing}). Nothing was checked.\n\n`);

let gpu: ReturnType<typeof Package.registerGpuInstrumentation>;

function sum(values: (number | undefined)[]): number | undefined {
  return values.every((value) => value !== undefined) ? values.reduce((a, b) => a + b, 0) : undefined;
}

describe('on a real card', () => {
  beforeAll(async () => {
    if (missing) return;
    // nvidia-smi ignores this variable, and the two must see the same cards.
    delete process.env.CUDA_VISIBLE_DEVICES;
    const built: typeof Package = await import(new URL('../../dist/index.mjs', import.meta.url).href);
    gpu = built.registerGpuInstrumentation({ simulate: false, socketPath: false });
    const { state, reason } = await gpu.ready();
    expect(state, reason?.message).toBe('running');
  });
  beforeEach(({ skip }) => skip(missing !== undefined, missing));
  afterAll(() => gpu?.shutdown());

  test('the devices are those that nvidia-smi lists', async () => {
    const listed = (await querySmi()).map(({ index, uuid, name }) => ({ index, uuid, name }));
    expect(gpu.status().devices).toEqual(listed);
  });

  test('memory agrees with nvidia-smi', async ({ skip }) => {
    const before = (await querySmi()).filter((card) => card.totalBytes !== undefined);
    skip(before.length === 0, 'nvidia-smi gives no memory for this card');
    const latest = new Map<string, { memoryTotalBytes?: number; memoryUsedBytes?: number }>();
    const stop = gpu.onReading((reading) => {
      if (reading.memoryTotalBytes !== undefined) latest.set(reading.device.uuid, reading);
    });
    await expect.poll(() => before.every(({ uuid }) => latest.has(uuid)), { timeout: 10_000 }).toBe(true);
    stop();
    const after = await querySmi();

    for (const { index, uuid, totalBytes = 0, usedBytes = 0 } of before) {
      const { memoryTotalBytes = Number.NaN, memoryUsedBytes = Number.NaN } = latest.get(uuid) ?? {};
      const drift = Math.abs((after.find((card) => card.uuid === uuid)?.usedBytes ?? usedBytes) - usedBytes);
      const slack = (drift + USED_MEMORY_SLACK_BYTES) / MEBIBYTE;
      expectWithin(`GPU ${index}, total MiB`, memoryTotalBytes / MEBIBYTE, totalBytes / MEBIBYTE, 1);
      expectWithin(`GPU ${index}, used MiB`, memoryUsedBytes / MEBIBYTE, usedBytes / MEBIBYTE, slack);
    }
  });

  test('mean power agrees with nvidia-smi', async ({ skip }) => {
    skip(
      (await querySmi()).some((card) => card.watts === undefined),
      'nvidia-smi gives no power for this card',
    );
    const samples: SmiRow[][] = [];
    const { usage } = await gpu.measure(async () => {
      const end = performance.now() + WINDOW_MILLIS;
      while (performance.now() < end) {
        samples.push(await querySmi());
        await sleep(250);
      }
    });

    const ids = usage?.['gpu.ids'] ?? [];
    expect(ids).not.toHaveLength(0);
    const kept = samples.flat().filter((card) => ids.includes(card.uuid));
    const watts = (sum(kept.map((card) => card.watts)) ?? Number.NaN) / samples.length;
    expectWithin('Mean watts', usage?.['gpu.power.mean_watts'], watts, watts * POWER_TOLERANCE + POWER_SLACK_WATTS);
  });

  test("a window's energy agrees with the raw counter", async ({ skip, onTestFinished }) => {
    const cards = await querySmi();
    const counters = openEnergyCounters();
    onTestFinished(counters.close);
    const readAll = () => cards.map((card) => counters.joules(card.index));
    skip(readAll().includes(undefined), 'this card has no energy counter');

    const { value: used, usage } = await gpu.measure(async () => {
      const before = readAll();
      await sleep(WINDOW_MILLIS);
      return readAll().map((joules, at) => (joules ?? Number.NaN) - (before[at] ?? Number.NaN));
    });
    const dropped = gpu.status().warnings.find(({ code }) => code === 'counter_dropped');
    skip(dropped !== undefined, `the counter is no reference here: ${dropped?.message}`);

    const ids = usage?.['gpu.ids'] ?? [];
    expect(ids).not.toHaveLength(0);
    const joules = sum(cards.map((card, at) => (ids.includes(card.uuid) ? used[at] : 0))) ?? Number.NaN;
    const tolerance = joules * ENERGY_TOLERANCE;
    expectWithin(
      `Window joules, from ${usage?.['gpu.energy.source']}`,
      usage?.['gpu.energy.window_joules'],
      joules,
      tolerance,
    );
    // The only claim on the card has all of its energy.
    expectWithin('Own share in joules', usage?.['gpu.energy.joules'], joules, tolerance);
  });
});
