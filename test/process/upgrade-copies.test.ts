import { expect, until } from '../support/index.ts';
import { fairShare } from '../support/sharing.ts';
import { EITHER_ORDER, expectOnePollerOf, test } from '../support/upgrade.ts';

const script = (urls: string[]) => `
  const { BatchSpanProcessor, OTLPTraceExporter } = sdkParts();
  const fail = (when) => (span) => { if (span.name === 'refused') throw new Error('broken at the ' + when); };
  const nothing = async () => {};
  const broken = { onStart: fail('start'), onEnd: fail('end'), forceFlush: nothing, shutdown: nothing };
  const sdk = startSdk({ spanProcessors: [broken, new BatchSpanProcessor(new OTLPTraceExporter())] });
  const listeners = process.listenerCount('exit');

  const copies = [];
  const gpus = [];
  for (const url of ${JSON.stringify(urls)}) {
    copies.push(await import(url));
    gpus.push(copies.at(-1).registerGpuInstrumentation({ pricePerKwh: 1 }));
  }
  report('ready', await Promise.all(gpus.map((gpu) => gpu.ready())));
  startWork(400);
  const readings = [];
  const stops = gpus.map((gpu, at) => gpu.onReading((reading) => (readings[at] = { reading, at: Date.now() })));
  await until(() => gpus.every((_, at) => readings[at]?.reading.instantWatts > 395));
  for (const stop of stops) stop();
  report('readings', readings);
  await sleep(200);
  const measured = [];
  for (const gpu of gpus) {
    const outer = { start: now() };
    const { value: inner, usage } = await gpu.measure(async () => ({ start: now(), end: (await sleep(700), now()) }));
    measured.push({ inner, outer: { ...outer, end: now() }, usage });
  }
  report('measured', measured);
  await Promise.all(copies.map((copy, at) => copy.withGpuSpan('copy ' + at, () => sleep(1200))));

  trace.getTracer('app').startSpan('refused').end();
  const stop = gpus[1].onReading(async () => { stop(); throw new Error('broken listener'); });
  copies[1].registerGpuInstrumentation({ pricePerKwh: 9 });
  await until(() => gpus[0].status().warnings.length >= 4);
  report('warnings', gpus.map((gpu) => gpu.status().warnings));
  await told('shut down');

  await copies[1].withGpuSpan('held', () => sleep(800));
  await gpus[1].shutdown();
  report('stopped', { states: gpus.map((gpu) => gpu.status().state), leaked: process.listenerCount('exit') - listeners });
  await told('go on');
  await gpus[0].shutdown();

  await copies[1].registerGpuInstrumentation().ready();
  await copies[0].withGpuSpan('taken over', () => sleep(700));
  await sdk.shutdown();`;

test.for(EITHER_ORDER)('in one process, $second.name joins $first.name', async ({ first, second }, { host }) => {
  const app = host.start(script([first.url, second.url]), { bare: true });
  const warnings = await app.reported('warnings');
  expectOnePollerOf(host, first);
  app.tell('shut down');
  expect(await app.reported('stopped')).toEqual({ states: ['stopped', 'stopped'], leaked: 0 });
  await until(() => host.pollerPids().length === 0);
  app.tell('go on');
  const { reports, output } = await app.finished();
  expect(output).toBe('');

  const device = { index: 0, uuid: host.cards[0].uuid, name: host.cards[0].name };
  expect(reports.ready).toEqual(Array(2).fill({ state: 'running', warnings: [], devices: [device] }));
  for (const { reading, at } of reports.readings) {
    expect(reading).toMatchObject({ device, temperatureCelsius: 55, instantWatts: expect.toBeWithin(0.03, 400) });
    expect(reading.timestamp).toBeWithin(1e-7, at);
  }
  for (const { inner, outer, usage } of reports.measured) {
    expect(usage['gpu.power.mean_watts']).toBeWithin(0.05, 400);
    expect(usage['gpu.energy.joules']).toBeGreaterThan(0.95 * host.trueJoules(inner));
    expect(usage['gpu.energy.joules']).toBeLessThan(1.05 * host.trueJoules(outer));
  }
  const pair = ['copy 0', 'copy 1'].map(host.receiver.span);
  for (const span of pair) {
    expect(span.gpu['gpu.energy.joules']).toBeWithin(0.05, fairShare(host, span, pair));
    expect(span.gpu['gpu.cost.amount']).toBeWithin(0.001, span.gpu['gpu.energy.joules'] / 3.6e6);
  }

  expect(warnings[1]).toEqual(warnings[0]);
  expect(warnings[0]).toEqual([
    { code: 'callback_failed', message: expect.stringContaining('broken at the start') },
    { code: 'callback_failed', message: expect.stringContaining('broken at the end') },
    { code: 'options_differ', message: expect.stringContaining('pricePerKwh') },
    { code: 'callback_failed', message: expect.stringContaining('broken listener') },
  ]);
  expect(host.receiver.span('refused').gpu).toEqual({});
  // For the last, the first copy's hooks in the SDK call into the second copy's runtime.
  for (const span of ['held', 'taken over'].map(host.receiver.span)) {
    expect(span.gpu['gpu.energy.joules'], span.name).toBeWithin(0.1, host.trueJoules(span));
  }
});
