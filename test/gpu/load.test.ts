// Loads the card with engine.py, and checks what needs a load: repeatability, lag, sums and the poller's cost.
// Nothing else may be using the card.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { median } from '../../bench/cost/row.ts';
import { seeded } from '../../bench/virtual/random.ts';
import type { Diagnosis } from '../../src/cli/doctor/text.ts';
import type * as Package from '../../src/index.ts';
import { cpuPercent } from '../support/cpu.ts';
import { startEngine, type Tokens, whyNoEngine } from './engine.ts';
import { expectWithin, openEnergyCounters, whyNoCard } from './references.ts';

const CLI = fileURLToPath(new URL('../../dist/cli/otel-gpu.mjs', import.meta.url));
const REPEATS = 12;
const COST_MILLIS = 30_000;
const FIGURES = [
  'gpu.energy.joules',
  'gpu.sm.utilization',
  'gpu.memory.bandwidth.utilization',
  'gpu.utilization',
] as const;

const missing = (await whyNoCard()) ?? (await whyNoEngine());
if (missing) process.stderr.write(`\nSKIPPED: no load can be run (${missing}). Nothing was checked under load.\n\n`);

const random = seeded(1);
let gpu: ReturnType<typeof Package.registerGpuInstrumentation>;
let engine: Awaited<ReturnType<typeof startEngine>>;
let prefill: Tokens;
let decode: Tokens;

/** Finds the request that takes about `millis` on this card. */
async function sized(millis: number, field: keyof Tokens): Promise<Tokens> {
  const tokens = { prompt: 32, output: 1, [field]: 32 };
  for (let round = 0; round < 5; round++) {
    // The first run of a new size also chooses its kernels.
    await engine.ask(tokens);
    tokens[field] = Math.min(4000, Math.ceil((tokens[field] * millis) / (await engine.ask(tokens))));
  }
  await engine.ask(tokens);
  return tokens;
}

/** Requests with uneven pauses. It does not wait for their figures. */
async function keepAsking(millis: number, ask: () => Promise<unknown>): Promise<void> {
  for (const end = performance.now() + millis; performance.now() < end; await sleep(random(100, 500))) await ask();
}

/** Resolves once the work is done, with a promise of its figures. */
async function measured(work: () => Promise<unknown>) {
  const working = Promise.resolve().then(work);
  const usage = gpu.measure(() => working).then((result) => result.usage);
  await working;
  return { usage };
}

/** What the targets for short spans assume. */
function hasRings(): Promise<boolean> {
  return gpu.measure(() => sleep(60)).then(({ usage }) => usage?.['gpu.measurement.quality'] !== 'estimated');
}

function pollerPid(): number {
  const isPoller = (pid: string): boolean => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'latin1').includes(`"token":"${process.pid}-`);
    } catch {
      return false;
    }
  };
  return Number(readdirSync('/proc').find(isPoller));
}

describe('on a real card under load', () => {
  beforeAll(async () => {
    if (missing) return;
    engine = await startEngine();
    [prefill, decode] = [await sized(62, 'prompt'), await sized(250, 'output')];
    console.log(`Engine ${engine.description}; prefill ${JSON.stringify(prefill)}; decode ${JSON.stringify(decode)}`);
    const built: typeof Package = await import(new URL('../../dist/index.mjs', import.meta.url).href);
    gpu = built.registerGpuInstrumentation({ simulate: false, socketPath: false });
    const { state, reason } = await gpu.ready();
    expect(state, reason?.message).toBe('running');
    await sleep(3000);
  }, 180_000);
  beforeEach(({ skip }) => skip(missing !== undefined, missing));
  afterAll(async () => {
    engine?.stop();
    await gpu?.shutdown();
  });

  test.for([
    ['a prefill of about 62 ms', () => prefill, 0.05, 0.15],
    ['decoding for about 250 ms', () => decode, 0.05, 0.08],
  ] as const)('%s reads the same each time', async ([, tokens, energySpread, activitySpread], { skip }) => {
    const runs = [];
    for (let run = 0; run < REPEATS; run++) {
      await sleep(random(500, 2000));
      runs.push(await gpu.measure(() => engine.ask(tokens())));
    }
    const spreadOf = (label: string, values: number[]): number => {
      const middle = median(values);
      const spread = values.reduce((sum, value) => sum + Math.abs(value / middle - 1), 0) / values.length;
      console.log(
        `${label}: ${values.map((value) => value.toPrecision(3)).join(' ')} (±${(100 * spread).toFixed(1)} %)`,
      );
      return spread;
    };
    // Requests that took unlike times were not the same work.
    const unlike = spreadOf(
      'ms',
      runs.map(({ value }) => value),
    );
    const given = FIGURES.filter((figure) => runs.some(({ usage }) => usage?.[figure] !== undefined));
    const spreads = given.map((figure) =>
      spreadOf(
        figure,
        runs.map(({ usage }) => usage?.[figure] ?? NaN),
      ),
    );
    skip(!(await hasRings()), 'this card has no power ring, so spans this short are estimates');
    expect(given).toContain('gpu.energy.joules');
    for (const [at, figure] of given.entries())
      expect
        .soft(spreads[at], figure)
        .toBeLessThan(figure === 'gpu.energy.joules' ? energySpread + unlike : activitySpread);
  });

  test("late sensors do not move a request's activity into the span after it", async ({ skip }) => {
    const pairs = [];
    await keepAsking(12_000, async () =>
      pairs.push([await measured(() => engine.ask(decode)), await measured(() => sleep(250))]),
    );
    const activity = async (at: number) =>
      median(await Promise.all(pairs.map(async (pair) => (await pair[at].usage)?.['gpu.sm.utilization'] ?? NaN)));
    const [working, after] = [await activity(0), await activity(1)];
    console.log(`SM activity: ${working.toFixed(2)} in the request, ${after.toFixed(2)} in the idle 250 ms after it`);
    skip(!(await hasRings()), 'this card has no power ring by which to place activity');
    expect(after).toBeLessThan(0.15 * working);
  });

  test('doctor learns the lag of each late sensor', async () => {
    const [{ stdout }] = await Promise.all([
      promisify(execFile)(process.execPath, [CLI, 'doctor', '--json', '--seconds', '20']),
      keepAsking(22_000, () => engine.ask(decode)),
    ]);
    const { gpus, problems }: Diagnosis = JSON.parse(stdout);
    for (const { name, driverVersion, sensors } of gpus) {
      console.log(`${name}, driver ${driverVersion}`);
      console.table(
        sensors.filter(({ lagMillis }) => lagMillis !== undefined),
        ['name', 'periodMillis', 'cpuMillis', 'lagMillis', 'lagAssumed'],
      );
    }
    expect(problems).toEqual([]);
    const gpm = gpus.flatMap(({ sensors }) =>
      sensors.filter(({ name, supported }) => supported && name.includes('GPM')),
    );
    if (gpm.length > 0) expect(gpm).toContainEqual(expect.objectContaining({ lagAssumed: false }));
  });

  test('the shares of a batch add up to the raw counter', async ({ skip, onTestFinished }) => {
    const counters = openEnergyCounters();
    onTestFinished(counters.close);
    const { devices } = gpu.status();
    const readAll = () => devices.map(({ index }) => counters.joules(index) ?? NaN);
    const before = readAll();
    skip(before.some(Number.isNaN), 'this card has no energy counter');
    const end = performance.now() + 10_000;
    const shares = [];
    const client = async () => {
      while (performance.now() < end) {
        const tokens = { prompt: Math.ceil(random(0.1, 1) * prefill.prompt), output: Math.min(90, decode.output) };
        shares.push((await measured(() => engine.ask(tokens))).usage);
      }
    };
    await Promise.all(Array.from({ length: 12 }, client));
    const after = readAll();
    const usages = await Promise.all(shares);
    const ids = usages.flatMap((usage) => usage?.['gpu.ids'] ?? []);
    const joules = devices.reduce((sum, { uuid }, at) => sum + (ids.includes(uuid) ? after[at] - before[at] : 0), 0);
    const ours = usages.reduce((sum, usage) => sum + (usage?.['gpu.energy.joules'] ?? NaN), 0);
    expectWithin(`Joules of ${usages.length} requests`, ours, joules, 0.03 * joules);
  });

  test('the poller takes 3 % of a core a GPU while spans are open, and 0.5 % while none is', {
    timeout: 4 * COST_MILLIS,
  }, async ({ skip }) => {
    skip(process.platform !== 'linux', 'CPU time is read from /proc');
    const poller = pollerPid();
    const percent = async (meanwhile: () => Promise<unknown>) =>
      (await cpuPercent(poller, meanwhile)) / gpu.status().devices.length;
    const busy = await percent(() => keepAsking(COST_MILLIS, () => measured(() => engine.ask(decode))));
    await sleep(3000);
    const idle = await percent(() => sleep(COST_MILLIS));
    console.log(`The poller, in % of a core a GPU: ${busy.toFixed(2)} with spans, ${idle.toFixed(2)} without`);
    skip(!(await hasRings()), 'this card has no power ring, and is always polled at the full rate');
    expect.soft(busy).toBeLessThan(3);
    expect.soft(idle).toBeLessThan(0.5);
  });

  test('no sensor was doubted meanwhile', () => {
    expect(gpu.status().warnings.filter(({ code }) => code !== 'no_provider')).toEqual([]);
  });
});
