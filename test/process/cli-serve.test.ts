import { cli, servedUrl, startCli } from '../support/cli.ts';
import { expect, HOPPER, test, until } from '../support/index.ts';
import type { Point } from '../support/otlp.ts';

const UNITS = { By: 'bytes', s: 'seconds', Cel: 'celsius', Hz: 'hertz', J: 'joules', W: 'watts' };

/** The "OTLP metric points to Prometheus" rules of the OpenTelemetry specification. */
function translated({ name, unit, instrument }: Point) {
  const [main, per] = unit.replace(/\{.*?\}/g, '').split('/');
  const words = main === '1' ? (instrument === 'gauge' ? 'ratio' : '') : (UNITS[main] ?? main);
  const suffix = per ? `${words}_per_${{ s: 'second' }[per]}` : words;
  const base = name.replaceAll('.', '_');
  return `${base}${suffix && !base.endsWith(`_${suffix}`) ? `_${suffix}` : ''}${instrument === 'counter' ? '_total' : ''}`;
}

const text = async (url: string) => (await fetch(url)).text();

test('/metrics has the names that OTLP ingestion gives, on loopback, and a signal stops it cleanly', async ({
  hostWith,
}) => {
  const host = await hostWith({ cards: [HOPPER] });
  const app = startCli(host, ['serve', '--port', '0']);
  const url = await servedUrl(app);
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  await until(async () => (await text(`${url}/metrics`)).includes('\ngpu_power_idle_watts'));
  const metrics = await text(`${url}/metrics`);
  const health = await fetch(`${url}/healthz`);
  expect([health.status, (await health.json()).state]).toEqual([200, 'running']);
  expect(await text(url)).toMatch(/^<!doctype html>/i);
  expect((await fetch(`${url}/other`)).status).toBe(404);

  const port = new URL(url).port;
  expect(await cli(host, ['serve', '--port', port])).toMatchObject({
    code: 1,
    stderr: `otel-gpu: cannot listen on 127.0.0.1:${port}: the port is in use\n`,
  });
  app.kill('SIGTERM');
  await app.finished();

  const scraped = new Set(metrics.match(/^(?!target_info)\w+/gm));
  expect(scraped).toEqual(new Set(host.receiver.points.map(translated)));
  expect([...scraped]).toEqual(
    expect.arrayContaining(['hw_energy_joules_total', 'hw_gpu_utilization_ratio', 'hw_status']),
  );
  expect(Number(/^hw_power_watts\{.*\} (\S+)/m.exec(metrics)[1])).toBeWithin(0.05, 60);
  expect(host.receiver.points[0].resource['service.name']).toBe('otel-gpu');
});

test('with no driver it keeps serving, and /healthz says why it is not well', async ({ hostWith }) => {
  const host = await hostWith({ driver: 'none' });
  const url = await servedUrl(startCli(host, ['serve', '--port', '0', '--library', './absent.so']));
  const health = await fetch(`${url}/healthz`);
  expect(health.status).toBe(503);
  expect(await health.json()).toMatchObject({ state: 'unavailable', reason: { code: 'library_not_found' } });
  expect(await text(`${url}/metrics`)).toMatch(/^gpu_poller_up(\{.*\})? 0$/m);
});

test('--simulate plays a load and says so, and with no endpoint nothing is pushed', async ({ host }) => {
  const app = startCli(host, ['serve', '--port', '0', '--simulate'], {
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: undefined },
  });
  const url = await servedUrl(app);
  const live = async () => JSON.parse(await text(`${url}/live.json`));
  await until(async () => (await live()).gpus[0]?.samples.some(({ watts }) => watts > 300));
  expect((await live()).simulated).toBe(true);
  expect(await text(`${url}/metrics`)).toMatch(/^hw_power_watts\{.*gpu_simulated="true"/m);
  expect(app.stderr).toBe(`otel-gpu: serving a SIMULATED GPU at ${url}/\n`);
  expect(host.loaderPids()).toEqual([]);
});

test.for([{ OTEL_METRICS_EXPORTER: 'none' }, { OTEL_SDK_DISABLED: 'true' }])(
  'under %j nothing is pushed, and /metrics still answers',
  async (env, { host }) => {
    const app = startCli(host, ['serve', '--port', '0', '--simulate'], { env });
    expect(await text(`${await servedUrl(app)}/metrics`)).toMatch(/^hw_power_watts/m);
    app.kill('SIGTERM');
    await app.finished();
    expect(app.stderr).not.toContain('OTLP');
    expect(host.receiver.requests).toEqual([]);
  },
);
