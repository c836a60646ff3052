import { vi } from 'vitest';
import { registerGpuInstrumentation, withGpuSpan } from '../../src/index.ts';
import { expect, register, sleep, startApp, startSdk, test, work } from '../support/virtual.ts';

test.for([
  ['spans', 'some', /spans.*inference.*all/],
  ['energySource', 'guess', /energySource.*counter.*average_power/],
  ['pollIntervalMillis', -1, /pollIntervalMillis.*(number|\d)/],
  ['devices', {}, /devices.*UUID/],
  ['simulat', true, /simulat\b.*simulate/],
] as const)(
  'a wrong %s throws at registration, with what is accepted, and starts nothing',
  ([name, value, message]) => {
    const listeners = process.listenerCount('exit');
    expect(() => registerGpuInstrumentation({ [name]: value })).toThrow(message);
    expect(process.listenerCount('exit')).toBe(listeners);
  },
);

test('a second registration joins the first, and warns only if its options differ', async () => {
  const app = await startApp({ options: { pricePerKwh: 1 } });
  expect((await registerGpuInstrumentation({ pricePerKwh: 1 }).ready()).warnings).toEqual([]);
  expect((await registerGpuInstrumentation({ pricePerKwh: 9 }).ready()).warnings).toEqual([
    { code: 'options_differ', message: expect.stringContaining('pricePerKwh') },
  ]);
  await withGpuSpan('generate', () => work(2000, 400));
  await app.shutdown();
  expect(app.span('generate').gpu['gpu.cost.amount']).toBeWithin(0.02, 800 / 3.6e6);
  expect(app.metric('gpu.inference.energy').count).toBe(1);
});

test('registered again after shutdown(), it measures with the new options and leaks no listener', async () => {
  const sdk = startSdk();
  const listeners = process.listenerCount('exit');
  const sources = ['counter', 'instant_power'] as const;
  for (const energySource of sources) {
    const { gpu } = register({ energySource });
    expect(await gpu.ready()).toMatchObject({ state: 'running', warnings: [] });
    await withGpuSpan(energySource, () => work(700, 400));
    await gpu.shutdown();
  }
  expect(process.listenerCount('exit')).toBe(listeners);
  await sdk.shutdown();
  for (const source of sources) {
    expect(sdk.span(source).gpu).toMatchObject({ 'gpu.energy.source': source, 'gpu.concurrency': 1 });
    expect(sdk.span(source).gpu['gpu.energy.joules']).toBeWithin(0.1, 280);
  }
});

test('a span that the last registration still holds is not lost to a flush under the next', async () => {
  const app = await startApp();
  await withGpuSpan('generate', () => work(700, 400));
  app.gpu.disable();
  register();
  await app.shutdown();
  expect(app.span('generate').gpu['gpu.energy.joules']).toBeWithin(0.1, 280);
  expect(app.span('generate').gpu['gpu.concurrency']).toBe(1);
  expect(app.metric('gpu.inference.energy')?.count).toBe(1);
});

test('a variable sets an option, code wins over it, and a wrong one only warns', async () => {
  vi.stubEnv('OTEL_INSTRUMENTATION_GPU_SIMULATE', 'true');
  vi.stubEnv('OTEL_INSTRUMENTATION_GPU_ENERGY_SOURCE', 'counter');
  vi.stubEnv('OTEL_INSTRUMENTATION_GPU_POLL_INTERVAL_MILLIS', 'often');
  const gpu = registerGpuInstrumentation({ energySource: 'instant_power', socketPath: false });
  const { usage } = await gpu.measure(() => sleep(400));
  expect(usage).toMatchObject({ 'gpu.simulated': true, 'gpu.energy.source': 'instant_power' });
  expect(gpu.status().warnings).toContainEqual({
    code: 'invalid_variable',
    message: expect.stringContaining('OTEL_INSTRUMENTATION_GPU_POLL_INTERVAL_MILLIS'),
  });
});
