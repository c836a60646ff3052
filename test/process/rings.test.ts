import { join } from 'node:path';
import { eachReading, openRecording } from '../../src/recording/reader.ts';
import { cli } from '../support/cli.ts';
import { expect, H200, sleep, test } from '../support/index.ts';

/** Asleep in its calls, so as to leave the cores to the tests alongside. */
const CARD = { ...H200, spins: false };

test('the ring is read on either clock and in any order, and without it the counter serves', async ({ hostWith }) => {
  const kinds = [
    {},
    { ringClock: 'monotonic', rings: 'unordered' },
    { ringClock: 'unknown' },
    { rings: 'empty' },
  ] as const;
  const found = kinds.map(async (kind, at) => {
    const host = await hostWith({ cards: [{ ...CARD, ...kind }] });
    const { reports } = await host.run(`
      const gpu = registerGpuInstrumentation();
      await gpu.ready();
      const resolves = async () => (await gpu.measure(() => sleep(60))).usage?.['gpu.measurement.quality'] === 'measured';
      const sampled = await (${at < 2} ? until(resolves) : sleep(2500).then(resolves));
      const { value, usage } = await gpu.measure(() => work(1000, 680));
      report('found', { value, usage, sampled });`);
    const { value, usage, sampled } = reports.found;
    expect(usage['gpu.energy.joules']).toBeWithin(0.1, host.trueJoules(value));
    return sampled;
  });
  expect(await Promise.all(found)).toEqual([true, true, false, false]);
});

test.for([
  ['nothing wants it', false, 'registerGpuInstrumentation()'],
  ['onReading listens', true, 'registerGpuInstrumentation().onReading(() => {})'],
  ['an interval is given', true, 'registerGpuInstrumentation({ pollIntervalMillis: 50 })'],
  [
    'a span was backdated',
    true,
    `await registerGpuInstrumentation().ready();
    trace.getTracer('app').startSpan('chat', { startTime: Date.now() - 400, attributes: { 'gen_ai.operation.name': 'chat', 'gen_ai.provider.name': 'ollama' } }).end()`,
  ],
] as const)(
  'with no span open and where %s, the full rate is %s',
  { concurrent: true },
  async ([, full, script], { hostWith }) => {
    const host = await hostWith({ cards: [CARD] });
    await host
      .start(`startSdk(); ${script}; await sleep(4000); report('settled'); await told('stop');`)
      .reported('settled');
    const polls = () => host.calls().nvmlDeviceGetUtilizationRates;
    const atFullRate = async () => {
      const before = polls();
      await sleep(1500);
      return polls() - before > 6;
    };
    // A starved poller takes longer to trust its ring, and polls less often than it means to.
    await expect.poll(atFullRate, { timeout: 60_000 }).toBe(full);
  },
);

test("doctor shows each sensor's lag and cost, and records the ring's samples", async ({ hostWith }) => {
  const host = await hostWith({ cards: [H200] });
  const { stdout } = await cli(host, ['doctor', '--json', '--seconds', '1', '--record', 'card.jsonl']);
  const [{ sensors, driverCpu }] = JSON.parse(stdout).gpus;
  const named = (start: string) => sensors.find(({ name }) => name.startsWith(start));
  expect(named('power samples')).toMatchObject({ supported: true, lagMillis: 15 });
  expect(named('SM and DRAM')).toMatchObject({ lagMillis: 100, lagAssumed: true });
  expect(named('energy counter').cpuMillis).toBeGreaterThan(named('memory').cpuMillis);
  expect(driverCpu.resting).toBeLessThan(driverCpu.claimed);

  const recording = openRecording(join(host.dir, 'card.jsonl'));
  const watts = [];
  eachReading(recording, ({ samples }) => watts.push(...(samples?.power_samples?.values ?? [])));
  expect(recording.header.version).toBeGreaterThan(1);
  expect(watts.length).toBeGreaterThan(0);
  for (const each of watts) expect(each).toBeWithin(0.01, 120);
});
