// Charges three tenants for one card, by the recipes and the dashboard, and compares that with what the card really did.
import { expect, now, sleep, startOllama, until } from '../support/index.ts';
import { eventually, test } from './support/backends.ts';
import { expand, panelQuery, recipes, startExample, startServe, sumOf, valuesOf } from './support/stack.ts';

/** Energy and time cost about the same, so that neither can hide an error in the other. */
const [PER_KWH, PER_HOUR] = [5, 2];
const SETTINGS = {
  OTEL_INSTRUMENTATION_GPU_PRICE_PER_KWH: String(PER_KWH),
  OTEL_INSTRUMENTATION_GPU_PRICE_PER_GPU_HOUR: String(PER_HOUR),
  OTEL_INSTRUMENTATION_GPU_SERVERS: undefined,
  OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
  OTEL_TRACES_SAMPLER_ARG: '0.1',
};

type Interval = { start: number; end: number };

/** The stretches in which at least one of the intervals is open. */
function union(intervals: Interval[]) {
  const merged: Interval[] = [];
  for (const { start, end } of intervals.toSorted((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else merged.push({ start, end });
  }
  return merged;
}

test("tenants and unattributed add up to the card's cost, over four sampled processes and a restart", {
  timeout: 150_000,
}, async ({ host, backends, onTestFinished }) => {
  const served: Interval[] = [];
  const ollama = await startOllama(host, (interval) => served.push(interval));
  onTestFinished(() => ollama.close());
  const stack = await backends.metricsStack([], true);
  const env = { ...stack.env, ...SETTINGS };
  const epoch = Date.now() - now();
  const costOf = ({ start, end }: Interval) =>
    (host.trueJoules({ start, end }) / 3.6e6) * PER_KWH + ((end - start) / 3.6e6) * PER_HOUR;
  /** The time of an export by `serve`, after `time`, that Prometheus has. */
  const exportAfter = (time: number) =>
    eventually(async () => {
      const [{ value }] = await stack.query('timestamp(gpu_cost_unattributed_total{job="otel-gpu"})');
      expect(value * 1000 - epoch).toBeGreaterThan(time);
      return Math.round(value * 1000);
    }, 40_000);

  await startServe(host, env);
  const from = await exportAfter(now() + 1000);
  const apps = [0, 1, 2, 3].map(() => startExample(host, ollama.url, env));
  await until(() => served.length >= 40, 50_000);
  apps[0].kill();
  await apps[0].finished();
  apps[0] = startExample(host, ollama.url, env);
  await until(() => served.length >= 100, 50_000);
  // Only the restart is to cut a call off.
  ollama.close();
  await sleep(500);
  for (const app of apps) app.kill();
  for (const app of apps) await app.finished();
  // Another program, which is nobody's call.
  host.load(250);
  await sleep(1000);
  const to = await exportAfter(host.load(0) + 1000);

  const range = `${to - from}ms`;
  const query = (expression: string) => stack.query(expression.replaceAll('30d', range), to / 1000);
  const panel = (title: string) => query(expand(panelQuery(title), { __range: range }));
  const [tenants, rest] = [await query(recipes[0]), await query(recipes[1])];
  const cardCost = costOf({ start: from - epoch, end: to - epoch });
  expect(sumOf(tenants) + sumOf(rest)).toBeWithin(0.01, cardCost);
  // A call is open a little longer than the server works on it, and one that a shutdown cuts off is billed to nobody.
  expect(sumOf(tenants)).toBeWithin(
    0.1,
    union(served).reduce((sum, busy) => sum + costOf(busy), 0),
  );
  expect(valuesOf(tenants, 'tenant_id')).toEqual(['acme', 'globex', 'initech']);

  expect(valuesOf(await panel('Bill'), 'tenant_id')).toEqual(['(unattributed)', 'acme', 'globex', 'initech']);
  expect(sumOf(await panel('Total'))).toBeWithin(0.01, cardCost);
  expect(sumOf(await panel('Energy accounted for'))).toBeWithin(0.01, 1);
  const calls = await query('last_over_time(gpu_inference_energy_joules_count[30d])');
  expect(valuesOf(calls, 'instance')).toHaveLength(5);
  expect(sumOf(await panel('Input tokens'))).toBeWithin(0.1, 20 * served.length);
  expect(host.receiver.spans.filter(({ name }) => name === 'generate').length).toBeLessThan(sumOf(calls) / 3);
});
