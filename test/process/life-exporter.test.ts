import { expect, test, until } from '../support/index.ts';

test.for([
  ['awaits an answer', { delayMillis: 600_000 }, 'await gpu.shutdown();'],
  ['awaits an answer', { delayMillis: 600_000 }, ''],
  ['is being retried', { status: 503, retryAfterSeconds: 300 }, ''],
] as const)('with otlp, an export that %s holds up no exit (%#)', async ([, behaviour, ending], { host }) => {
  Object.assign(host.receiver.behaviour, behaviour);
  const app = host.start(
    `const gpu = registerGpuInstrumentation({ otlp: true });
    trace.getTracer('app').startSpan('early').end();
    await told('exporting');
    trace.getTracer('app').startSpan('late').end();
    process.on('exit', () => report('warnings', gpu.status().warnings));
    ${ending}`,
    // Left to itself, the export would outlast the test.
    { env: { OTEL_BSP_SCHEDULE_DELAY: '10', OTEL_BSP_EXPORT_TIMEOUT: '600000', OTEL_EXPORTER_OTLP_TIMEOUT: '600000' } },
  );
  await until(() => host.receiver.requests.length > 0);
  app.tell('exporting');
  await app.finished();
  expect(app.reports.warnings).toContainEqual(expect.objectContaining({ code: 'otlp_failed' }));
  expect(app.output).toBe('');
});

test("with otlp and a slow receiver, the app's own flush waits for the answer", async ({ host }) => {
  host.receiver.behaviour.delayMillis = 900;
  const { reports } = await host.run(`
    registerGpuInstrumentation({ otlp: true });
    metrics.getMeter('app').createCounter('requests').add(1);
    trace.getTracer('app').startSpan('request').end();
    for (const provider of [trace.getTracerProvider().getDelegate(), metrics.getMeterProvider()]) {
      const start = now();
      await provider.forceFlush();
      report('getTracer' in provider ? 'traces' : 'metrics', now() - start);
    }
    process.exit();`);
  expect(reports.traces).toBeGreaterThan(890);
  expect(reports.metrics).toBeGreaterThan(890);
  expect(host.receiver.spans).toHaveLength(1);
  expect(host.receiver.metric('requests').value).toBe(1);
});
