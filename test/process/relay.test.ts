import { gzipSync } from 'node:zlib';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { BasicTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { MAX_REQUEST_BYTES } from '../../src/relay/receive/intake.ts';
import { cli } from '../support/cli.ts';
import { expect, now, sleep, test, until } from '../support/index.ts';
import { FREE_PORTS, grpcFrame, startRelay } from '../support/relay.ts';
import { encodeSpans, span, vllmSpan } from '../support/relay-spans.ts';

const JSON_TYPE = { 'content-type': 'application/json' };
const plain = (name: string) => span({ name, start: now() - 5, end: now() });

test('spans come by each transport, and on SIGTERM leave with their shares and the metrics', async ({ host }) => {
  const env = { OTEL_EXPORTER_OTLP_HEADERS: 'x-key=a%20b', OTEL_INSTRUMENTATION_GPU_PRICE_PER_KWH: '3600000' };
  const { app, post, grpcUrl, health } = await startRelay(host, [], { env });
  expect(grpcUrl).toMatch(/^http:\/\/127\.0\.0\.1:/);
  const exporter = new OTLPTraceExporter({ url: grpcUrl, compression: 'gzip' });
  const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  await sleep(700);
  const byGrpc = provider.getTracer('vllm').startSpan('llm_request', { kind: 1 });
  const start = host.load(400);
  await sleep(1500);
  const times = { start, end: host.load(0) };
  byGrpc.end();
  await provider.shutdown();
  const json = encodeSpans([vllmSpan(times), plain('by JSON')], 'json');
  expect(await (await post(gzipSync(json), { ...JSON_TYPE, 'content-encoding': 'gzip' })).text()).toBe('{}');
  expect((await post(encodeSpans([vllmSpan(times)], 'protobuf'))).status).toBe(200);
  await until(() => host.receiver.spans.length > 0);
  expect(host.receiver.spans).toMatchObject([{ name: 'by JSON' }]);
  expect((await health()).spans).toMatchObject({ received: 4, held: 3 });

  app.kill('SIGTERM');
  await app.finished();
  const { spans, requests, metric } = host.receiver;
  const total = (key: string) => spans.reduce((sum, { gpu }) => sum + (gpu[key] ?? 0), 0);
  expect(spans).toHaveLength(4);
  expect(total('gpu.energy.joules')).toBeWithin(0.1, host.trueJoules(times));
  expect(total('gpu.cost.amount')).toBeWithin(0.001, total('gpu.energy.joules'));
  const traces = requests.filter(({ path }) => path === '/v1/traces');
  expect(traces.map(({ encoding }) => encoding).sort()).toEqual(['json', 'json', 'protobuf', 'protobuf']);
  expect(requests.every(({ headers }) => headers['x-key'] === 'a b')).toBe(true);
  expect(metric('gpu.inference.energy', { 'gpu.inference.tokens_reported': true }).count).toBe(2);
  expect(metric('gpu.relay.spans.enriched')).toMatchObject({
    value: 3,
    resource: { 'service.name': 'otel-gpu-relay' },
  });
  expect(metric('hw.energy').value).toBeGreaterThan(total('gpu.energy.joules'));
});

test('with no GPU it only forwards, and bad requests get their status and cost the good nothing', async ({
  hostWith,
}) => {
  const host = await hostWith({ driver: 'none' });
  const { post, grpc, url, health } = await startRelay(host, ['--library', './absent.so']);
  const good = encodeSpans([vllmSpan({ start: now() - 100, end: now() })], 'protobuf');
  const [huge, gzipped] = [Buffer.alloc(MAX_REQUEST_BYTES + 100), { 'content-encoding': 'gzip' }];
  const bomb = Buffer.concat(Array(100).fill(gzipSync(huge)));
  const byHttp = await Promise.all([
    post(good),
    post(''),
    post('\ufeff{"resourceLogs":[]}\r\n', { 'content-type': 'Application/JSON; charset=utf-8' }, '/v1/logs'),
    post(good.subarray(0, -1)),
    post('{"resourceMetrics":{}}', JSON_TYPE, '/v1/metrics'),
    post(good, gzipped),
    post(good, {}, '/'),
    fetch(`${url}/v1/traces`),
    post(huge),
    post(bomb, gzipped),
    post(good, { 'content-type': 'text/plain' }),
    post(good, { 'content-encoding': 'br' }),
  ]);
  expect(byHttp.map(({ status }) => status)).toEqual([200, 200, 200, 400, 400, 400, 404, 405, 413, 413, 415, 415]);
  expect(await byHttp[4].json()).toEqual({ code: 3, message: expect.stringContaining("'[' should be at byte 19") });
  const byGrpc = await Promise.all([
    grpc(grpcFrame(good)),
    grpc(grpcFrame(Buffer.alloc(0)), { ':path': '/opentelemetry.proto.collector.logs.v1.LogsService/Export' }),
    grpc(good),
    grpc(grpcFrame(good.subarray(0, -1))),
    grpc(grpcFrame(huge)),
    grpc(grpcFrame(bomb, true), { 'grpc-encoding': 'gzip' }),
    grpc(grpcFrame(good, true), { 'grpc-encoding': 'snappy' }),
    grpc(grpcFrame(good), { ':path': '/other' }),
  ]);
  expect(byGrpc).toEqual([0, 0, 3, 3, 8, 8, 12, 12]);
  await until(() => host.receiver.requests.length === 3);
  expect(host.receiver.spans.map(({ gpu }) => gpu)).toEqual([{}, {}]);
  expect(await health()).toMatchObject({ accepting: true, gpu: { reason: { code: 'library_not_found' } } });

  host.receiver.behaviour.status = 503;
  await post(good);
  await until(async () => (await fetch(`${url}/healthz`)).status === 503);
  const refused = await post(good);
  expect([refused.status, refused.headers.get('retry-after'), await grpc(grpcFrame(good))]).toEqual([503, '1', 14]);
  host.receiver.behaviour.status = 200;
  await until(() => host.receiver.spans.length === 3);
});

test('what the library takes is not given out again, and both warn', async ({ host }) => {
  const { app, post } = await startRelay(host, ['--hold', '20']);
  const library = await host.run(`
    const gpu = registerGpuInstrumentation();
    await gpu.ready();
    await sleep(500);
    const start = now();
    const { usage } = await gpu.measure(() => work(1000));
    console.log(JSON.stringify({ start, end: start + 1000, usage, warnings: gpu.status().warnings }));
  `);
  const { usage, warnings, ...times } = JSON.parse(library.stdout);
  await post(encodeSpans([vllmSpan(times)], 'protobuf'));
  app.kill('SIGTERM');
  await app.finished();
  const { gpu } = host.receiver.span('llm_request');
  expect(gpu['gpu.energy.joules']).toBeLessThan(0.1 * usage['gpu.energy.joules']);
  expect(gpu['gpu.measurement.quality']).toBe('partial');
  expect(warnings).toContainEqual(expect.objectContaining({ code: 'relay_conflict' }));
  expect(app.stderr).toContain('[relay_conflict]');
});

test('it does not start with nowhere to send, or with itself as the next hop', async ({ host }) => {
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: undefined };
  const taken = new URL(host.receiver.url).port;
  const results = await Promise.all([
    cli(host, ['relay', ...FREE_PORTS], { env }),
    cli(host, ['relay', '--grpc-port', '0', '--http-port', taken]),
  ]);
  expect(results).toMatchObject([
    { code: 1, stderr: expect.stringContaining('give --to URL') },
    { code: 1, stderr: expect.stringContaining('is the relay itself') },
  ]);
});
