import { DEVICE_METRICS } from '../support/device-metrics.ts';
import { expect, GIB, startOllama, test, until } from '../support/index.ts';

test('a bare fetch to a local Ollama reaches the backend with every figure of its card', async ({ hostWith }) => {
  const host = await hostWith({ cards: [{ eccCorrected: 7, throttleBits: 0x1 | 0x4 | 0x20 }] });
  const ollama = await startOllama(host);
  const app = await host
    .run(
      `
      const { UndiciInstrumentation } = await import('@opentelemetry/instrumentation-undici');
      const sdk = startSdk({ instrumentations: [new UndiciInstrumentation()] });
      await registerGpuInstrumentation().ready();
      await (await fetch('${ollama.url}/api/tags')).json();
      await sleep(500);
      const body = JSON.stringify({ model: 'tiny', millis: 3000, watts: 400 });
      await (await fetch('${ollama.url}/api/generate', { method: 'POST', body })).json();
      startWork(400);
      await sleep(1200);
      await sdk.shutdown();`,
      { env: { TEST_APP_SDK: undefined } },
    )
    .finally(ollama.close);
  const { span, metric } = host.receiver;
  const post = span('POST');
  const [{ uuid, name }] = host.cards;
  const joules = host.trueJoules(post);
  const watts = (1000 * joules) / (post.end - post.start);
  expect(joules).toBeGreaterThan(1190);
  expect(post.gpu['gpu.energy.joules']).toBeWithin(0.02, joules);
  expect(post.gpu['gpu.power.mean_watts']).toBeWithin(0.02, watts);
  expect(post.gpu['gpu.utilization']).toBeWithin(0.08, (watts - 60) / 340);
  expect(post.gpu['gpu.memory.bandwidth.utilization']).toBeWithin(0.08, (0.6 * (watts - 60)) / 340);
  expect(post.gpu['gpu.throttle.reasons'].toSorted()).toEqual(['power_cap', 'thermal']);
  expect(post.gpu).toMatchObject({
    'gpu.energy.source': 'counter',
    'gpu.ids': [uuid],
    'gpu.measurement.quality': 'measured',
    'gpu.memory.min_free_bytes': 15.75 * GIB,
    'gpu.memory.peak_bytes': 8 * GIB,
    'gpu.temperature.peak_celsius': 55,
  });
  expect(span('GET').gpu).toEqual({});

  for (const [key, attributes, instrument, unit, value] of DEVICE_METRICS) {
    const point = metric(key, { 'hw.id': uuid, 'hw.name': 'gpu0', ...attributes });
    expect.soft(point, key).toMatchObject({ instrument, unit, value: expect.toBeWithin(0.02, value) });
  }
  expect(metric('hw.gpu.utilization').attributes).toMatchObject({
    'hw.model': name,
    'hw.vendor': 'NVIDIA',
    'hw.driver_version': '595.45.04',
  });
  expect(metric('gpu.inference.energy').value).toBeWithin(0.01, post.gpu['gpu.energy.joules']);
  expect(app.output).toBe('');

  expect(host.loaderPids()).toHaveLength(1);
  expect(host.loaderPids()).not.toContain(app.child.pid);
  await until(() => host.pids().length === 0);
  expect(host.calls().references).toBe(0);
});
