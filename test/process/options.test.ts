import { expect, test } from '../support/index.ts';

test('variables set options, code wins over them, and a wrong one only warns', async ({ hostWith }) => {
  const host = await hostWith({ cards: [{}, {}] });
  const { reports } = await host.run(
    `const gpu = registerGpuInstrumentation({ energySource: 'instant_power' });
    report('status', await gpu.ready());
    report('usage', (await gpu.measure(() => sleep(400))).usage);`,
    {
      env: {
        OTEL_INSTRUMENTATION_GPU_DEVICES: '1',
        OTEL_INSTRUMENTATION_GPU_ENERGY_SOURCE: 'counter',
        OTEL_INSTRUMENTATION_GPU_POLL_INTERVAL_MILLIS: 'often',
      },
    },
  );
  expect(reports.status).toMatchObject({ state: 'running', devices: [{ index: 1 }] });
  expect(reports.status.warnings).toContainEqual({
    code: 'invalid_variable',
    message: expect.stringContaining('OTEL_INSTRUMENTATION_GPU_POLL_INTERVAL_MILLIS'),
  });
  expect(reports.usage['gpu.energy.source']).toBe('instant_power');
  expect(host.calls().nvmlDeviceGetTotalEnergyConsumption).toBeUndefined();
});

test('OTEL_SDK_DISABLED starts nothing', async ({ host }) => {
  const { reports } = await host.run(
    `report('status', await registerGpuInstrumentation({ otlp: true }).ready());
    report('value', await withGpuSpan('generate', () => sleep(300, 42)));`,
    { env: { OTEL_SDK_DISABLED: 'true' } },
  );
  expect(reports).toMatchObject({ status: { reason: { code: 'disabled' } }, value: 42 });
  expect(host.loaderPids()).toEqual([]);
  expect(host.receiver.requests).toEqual([]);
});

test('a simulated GPU loads no driver, and each process counts its calls apart, sampled or not', async ({ host }) => {
  const script = `
    await registerGpuInstrumentation({ simulate: true, otlp: true }).ready();
    await withGpuSpan('generate', () => sleep(300));`;
  await Promise.all([host.run(script), host.run(script, { env: { OTEL_TRACES_SAMPLER: 'always_off' } })]);
  expect(host.receiver.spans.map(({ gpu }) => gpu['gpu.simulated'])).toEqual([true]);
  const instances = host.receiver.series('gpu.inference.energy').map(({ resource }) => resource['service.instance.id']);
  expect(new Set(instances).size).toBe(2);
  expect(host.loaderPids()).toEqual([]);
});
