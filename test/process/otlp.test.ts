import { expect, test } from '../support/index.ts';

const REQUEST = `
  await trace.getTracer('app').startActiveSpan('request', async (request) => {
    await sleep(10);
    await withGpuSpan('generate', () => work(1000, 400));
    const headers = {};
    propagation.inject(context.active(), headers);
    report('headers', headers);
    request.end();
  });`;

function expectExported(host, app, encoding) {
  const { receiver } = host;
  const [request, generate] = ['request', 'generate'].map((name) => receiver.span(name));
  expect(generate.parentSpanId).toBe(request.spanId);
  expect(generate.gpu['gpu.energy.joules']).toBeWithin(0.05, host.trueJoules(generate));
  expect(app.reports.headers.traceparent).toContain(request.traceId);
  expect(receiver.metric('gpu.inference.energy')).toMatchObject({
    count: 1,
    value: expect.closeTo(generate.gpu['gpu.energy.joules'], 3),
  });
  expect(receiver.metric('hw.energy')?.value).toBeGreaterThan(350);
  expect(new Set(receiver.requests.map((each) => each.encoding))).toEqual(new Set([encoding]));
  expect(receiver.requests.every((each) => each.headers['x-team'] === 'inference')).toBe(true);
  expect(app.output).toBe('');
}

test('with no SDK, otlp: true exports nested spans and the last metrics at exit, as protobuf', async ({ host }) => {
  const app = await host.run(`await registerGpuInstrumentation({ otlp: true }).ready(); ${REQUEST}`, {
    env: { OTEL_SERVICE_NAME: 'chatbot', OTEL_EXPORTER_OTLP_HEADERS: 'x-team=inference' },
  });
  expectExported(host, app, 'protobuf');
  expect(host.receiver.span('generate').resource['service.name']).toBe('chatbot');
});

test('endpoint, headers and JSON can be given in code', async ({ host }) => {
  const otlp = { endpoint: host.receiver.url, headers: { 'x-team': 'inference' }, protocol: 'http/json' };
  const app = await host.run(`await registerGpuInstrumentation(${JSON.stringify({ otlp })}).ready(); ${REQUEST}`, {
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: `${host.receiver.url}/overridden` },
  });
  expectExported(host, app, 'json');
  expect(new Set(host.receiver.requests.map(({ path }) => path))).toEqual(new Set(['/v1/traces', '/v1/metrics']));
});

test('otlp never replaces an SDK that is registered', async ({ host }) => {
  const { reports } = await host.run(`
    const sdk = startSdk({ serviceName: 'own-sdk' });
    report('status', await registerGpuInstrumentation({ otlp: true }).ready());
    await withGpuSpan('generate', () => work(400, 400));
    await sdk.shutdown();`);
  expect(host.receiver.span('generate').resource['service.name']).toBe('own-sdk');
  expect(host.receiver.span('generate').gpu['gpu.energy.joules']).toBeGreaterThan(100);
  expect(reports.status.warnings.map(({ code }) => code)).toContain('otlp_unused');
});

test('a tracer and a meter outlive disable() and shutdown(), and follow the next endpoint', async ({ host }) => {
  const { reports, output } = await host.run(
    `const gpu = registerGpuInstrumentation({ otlp: true });
    const tracer = trace.getTracer('app');
    const counter = metrics.getMeter('app').createCounter('requests');
    const use = (name) => { tracer.startSpan(name).end(); counter.add(1); };
    use('first');
    gpu.disable();
    use('disabled');
    gpu.enable();
    use('enabled');
    await gpu.shutdown();
    const next = registerGpuInstrumentation({ otlp: { endpoint: '${host.receiver.url}/next' } });
    report('status', await next.ready());
    await withGpuSpan('generate', () => work(300, 400));
    await next.shutdown();
    use('last');`,
    { env: { OTEL_LOG_LEVEL: 'WARN', OTEL_INSTRUMENTATION_GPU_SPANS: 'some' } },
  );
  const { receiver } = host;
  expect(receiver.spans.map(({ name }) => name)).toEqual(['first', 'disabled', 'enabled', 'generate', 'last']);
  expect(receiver.span('generate').gpu['gpu.energy.joules']).toBeGreaterThan(50);
  expect(receiver.metric('requests').value).toBe(4);
  expect(receiver.requests.at(-1).path).toMatch(/^\/next\//);
  expect(reports.status.warnings.map(({ code }) => code)).toEqual(['invalid_variable']);
  expect(output.match(/SPANS is wrong/g)).toHaveLength(3);
});
