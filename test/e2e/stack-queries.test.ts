// Every PromQL query that the project ships, on Prometheus, over what the package reports of stand-in cards.
import { join } from 'node:path';
import type { Host } from '../support/host.ts';
import { expect, GIB, HOPPER, startOllama, until } from '../support/index.ts';
import { serveLoopback } from '../support/loopback.ts';
import { joulesOf } from '../support/sharing.ts';
import { eventually, readYaml, test } from './support/backends.ts';
import {
  boards,
  EXAMPLE,
  environmentOf,
  expand,
  panelQuery,
  recipes,
  startExample,
  startServe,
  sumOf,
  valuesOf,
} from './support/stack.ts';

const THERMAL_BIT = 0x20;
const GPU_LOST = 15;
/** Host metrics and span durations, which only the Collector makes. */
const FROM_COLLECTOR = /\b(system|span_duration)_/;

const alerts: { alert: string; expr: string }[] = readYaml('deploy/prometheus/alerts.yaml').groups[0].rules;

/** So that a test need not run for minutes. */
const hurried = (expression: string) => expression.replaceAll('5m]', '5s]');

/** A second reporter of the same cards, whose own SDK repeats stale gauges. It has a call open once told `call`. */
function startBystander(host: Host, env: object) {
  const script = `
    startSdk();
    await registerGpuInstrumentation({ socketPath: process.argv[2] }).ready();
    await told('call');
    startGpuSpan('call');
    await told('exit');`;
  const identity = {
    OTEL_SERVICE_NAME: 'bystander',
    OTEL_NODE_RESOURCE_DETECTORS: 'env,serviceinstance',
    OTEL_METRIC_EXPORT_TIMEOUT: '1000',
  };
  const args = [join(host.dir, 'poller.sock')];
  return host.start(script, { args, env: { ...environmentOf('otel-gpu', host), ...identity, ...env } });
}

test('dashboards and recipes show an app with no GPU beside Ollama', { timeout: 120_000 }, async ({
  hostWith,
  backends,
  onTestFinished,
}) => {
  const lacking = ['Temperature', 'TemperatureV', 'FanSpeed', 'EnforcedPowerLimit', 'TotalEnergyConsumption'];
  const host = await hostWith({
    cards: [
      { ...HOPPER, throttleBits: THERMAL_BIT, processes: [`${process.pid}:2048:60`] },
      { unsupported: lacking.map((name) => `nvmlDeviceGet${name}`) },
    ],
  });
  const ollama = await startOllama(host);
  const dcgm = await serveLoopback((_request, _body, reply) =>
    reply.end(`DCGM_FI_DEV_MEMORY_TEMP{gpu="0",UUID="${host.cards[0].uuid}"} 61\n`),
  );
  onTestFinished(() => void [ollama.close(), dcgm.close()]);
  const { env, query } = await backends.metricsStack([new URL(dcgm.url).host]);
  await startServe(host, env);
  startBystander(host, env);
  const app = startExample(host, ollama.url, env);

  const panels = boards.flatMap((board) => board.panels).filter(({ datasource }) => datasource.type === 'prometheus');
  const shown: string[] = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
  const annotations: string[] = boards.flatMap((board) => board.annotations.list.map(({ expr }) => expr));
  const ours = [...shown, ...annotations].filter((expression) => !FROM_COLLECTOR.test(expression));
  const groupings = { gen_ai_request_model: 2, tenant_id: 3, experiment_name: 1 };
  const hasFigures = async (expression: string, count?: number) => {
    const samples = await query(expression);
    expect(samples, expression).not.toEqual([]);
    for (const { value } of samples) expect(value, expression).toSatisfy(Number.isFinite);
    if (count) expect(samples, expression).toHaveLength(count);
  };
  await eventually(async () => {
    for (const expression of ours) {
      if (!expression.includes('$by')) await hasFigures(expand(expression));
      else for (const [by, count] of Object.entries(groupings)) await hasFigures(expand(expression, { by }), count);
    }
    for (const recipe of recipes) await hasFigures(hurried(recipe));
  }, 60_000);
  // These can only be parsed here.
  for (const expression of shown.filter((one) => FROM_COLLECTOR.test(one))) {
    expect(await query(expand(expression))).toEqual([]);
  }
  for (const variable of boards.flatMap(({ templating }) => templating.list).filter(({ type }) => type === 'query')) {
    const [, series, label] = /^label_values\((.+), (\w+)\)$/.exec(variable.query);
    expect(valuesOf(await query(expand(series)), label), variable.query).toContainEqual(expect.any(String));
  }

  const panel = (title: string, at?: number, chosen?: object) => query(expand(panelQuery(title, at), chosen));
  expect(valuesOf(await query('hw_power_watts'), 'job')).toEqual(['bystander', 'otel-gpu']);
  for (const title of ['GPUs', 'Activity', 'Memory bandwidth', 'Memory', 'Power']) {
    expect(valuesOf(await panel(title), 'hw_name'), title).toEqual(['gpu0', 'gpu1']);
  }
  expect(valuesOf(await panel('Temperature'), 'hw_name')).toEqual(['gpu0']);
  // A reporter that took the example's calls for unattributed would lift this to about 200 W.
  for (const { value } of await panel('Power', 1, { __rate_interval: '1m' })) expect(value).toBeLessThan(120);
  expect((await panel('Memory')).map(({ value }) => value)).toEqual([8 * GIB, 8 * GIB]);
  expect(await panel('Joules per token', 0, { experiment: 'another' })).toEqual([]);
  // The mock answers with 100 tokens after half a second at 400 W.
  for (const { value } of await panel('Joules per token', 0, { experiment: 'baseline' }))
    expect(value).toBeWithin(0.3, 2);

  app.kill();
  await app.finished();
  const calls = host.receiver.spans.filter(({ name }) => name === 'generate');
  await eventually(async () => {
    const bill = await query(recipes[0]);
    expect(valuesOf(bill, 'tenant_id')).toEqual(['acme', 'globex', 'initech']);
    expect(sumOf(bill)).toBeWithin(0.01, (joulesOf(calls) / 3.6e6) * 0.25);
  });
});

test('each alert sees its fault on the right card, and none sees a stale gauge', { timeout: 120_000 }, async ({
  hostWith,
  backends,
}) => {
  const host = await hostWith({ cards: [{}, {}, {}, { status: GPU_LOST }] });
  const { env, query } = await backends.metricsStack();
  await startServe(host, env);
  const bystander = startBystander(host, env);
  const expectAlerts = (expected: Record<string, string[]>) =>
    eventually(async () => {
      const raised = {};
      for (const { alert, expr } of alerts) {
        const subjects = (await query(hurried(expr))).map(
          ({ labels }) => labels.hw_name ?? labels.job ?? labels.host_name,
        );
        if (subjects.length > 0) raised[alert] = subjects.sort();
      }
      expect(raised).toEqual(expected);
    });
  await eventually(async () => expect(await query('changes(hw_power_watts[1m]) > 0')).toHaveLength(6), 40_000);
  // The last card has had no handle from the start.
  await expectAlerts({ GpuLost: ['gpu3'] });

  host.set({ memoryUsedBytes: 23 * GIB, celsius: 88, throttleBits: THERMAL_BIT }, 0);
  host.set({ eccUncorrected: 1 }, 1);
  host.set({ noise: 0, recoveryAction: 1 }, 2);
  bystander.tell('call');
  const lasting = {
    GpuLost: ['gpu3'],
    GpuUncorrectedErrors: ['gpu1', 'gpu2'],
    GpuReadingsStuck: ['gpu2'],
    GpuIdleWithRequests: ['local'],
  };
  await expectAlerts({ ...lasting, GpuMemoryHigh: ['gpu0'], GpuHot: ['gpu0'], GpuThermalThrottling: ['gpu0'] });

  host.set({ status: GPU_LOST }, 0);
  await expectAlerts({ ...lasting, GpuLost: ['gpu0', 'gpu3'] });
  expect(await query('hw_temperature_celsius{job="bystander"} == 88')).toHaveLength(1);
  expect(valuesOf(await query(expand(panelQuery('Temperature'))), 'hw_name')).toEqual(['gpu1', 'gpu2']);

  host.set({ status: GPU_LOST });
  await expectAlerts({ GpuPollerDown: ['bystander', 'otel-gpu'] });
});

test('the example measures with no GPU at all under the simulate profile', async ({ hostWith }) => {
  const host = await hostWith({ driver: 'none' });
  const app = host.startFile(EXAMPLE, {
    env: { ...environmentOf('simulated-app', host), OTEL_BSP_SCHEDULE_DELAY: '100' },
  });
  const call = await until(() => host.receiver.spans.find(({ name }) => name === 'generate'));
  app.kill();
  await app.finished();
  expect(call.gpu['gpu.simulated']).toBe(true);
  expect(host.receiver.metric('gpu.inference.cost', { 'tenant.id': 'acme' }).value).toBeGreaterThan(0);
});
