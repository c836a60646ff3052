import { defaultTextMapSetter, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { PrometheusReader } from '../../src/cli/serve/prometheus.ts';
import type { Problem } from '../../src/model/problems.ts';
import { OtlpPipeline } from '../../src/otel/export/otlp-pipeline.ts';
import { StandardVariables } from '../../src/otel/export/standard-variables.ts';
import type { OtlpOptions } from '../../src/otel/settings.ts';
import { startReceiver } from '../support/receiver.ts';

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

function variablesOf(env: Record<string, string>) {
  for (const name of Object.keys(process.env)) if (name.startsWith('OTEL_')) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const warnings: Problem[] = [];
  return { variables: new StandardVariables((warning) => warnings.push(warning)), warnings };
}

async function pipelineOf(env: Record<string, string> = {}, options: OtlpOptions = {}) {
  const receiver = await startReceiver();
  const { warnings } = variablesOf({ OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url, ...env });
  const pipeline = new OtlpPipeline();
  pipeline.configure(options, (warning) => warnings.push(warning));
  onTestFinished(async () => {
    await pipeline.meterProvider().shutdown();
    await receiver.close();
  });
  const exportBoth = () => {
    pipeline.tracerProvider().getTracer('app').startSpan('request').end();
    pipeline.meterProvider().getMeter('app').createCounter('requests').add(1);
    return pipeline.flush();
  };
  return { receiver, pipeline, warnings, exportBoth };
}

const wrong = (text: string) => [{ code: 'invalid_variable', message: expect.stringContaining(text) }];

describe('standard variables', () => {
  test.for(['0', '-1', '3000000000', '5s'])('an interval of %s is 60 s, with a warning', (value) => {
    const { variables, warnings } = variablesOf({ OTEL_METRIC_EXPORT_INTERVAL: value });
    expect(variables.metricTimes()).toEqual({ exportIntervalMillis: 60_000, exportTimeoutMillis: 30_000 });
    expect(warnings).toEqual(wrong('OTEL_METRIC_EXPORT_INTERVAL'));
  });

  test('a value may come with quotes and spaces, and a timeout of 0 is no limit', () => {
    const env = { OTEL_METRIC_EXPORT_INTERVAL: ' "90000"\r', OTEL_METRIC_EXPORT_TIMEOUT: '0' };
    const { variables, warnings } = variablesOf(env);
    expect(variables.metricTimes()).toEqual({ exportIntervalMillis: 90_000, exportTimeoutMillis: 90_000 });
    expect(warnings).toEqual([]);
  });

  test.for([
    ['', ['traceparent']],
    ['none', []],
    ['b3', ['b3']],
    ['B3multi, tracecontext', ['x-b3-traceid', 'x-b3-spanid', 'x-b3-sampled', 'traceparent']],
    ['xray,b3', ['b3']],
  ] as const)('OTEL_PROPAGATORS=%s injects %j', ([value, expected]) => {
    const { variables, warnings } = variablesOf({ OTEL_PROPAGATORS: value });
    const parent = { traceId: '1'.repeat(32), spanId: '2'.repeat(16), traceFlags: 1 };
    const headers = {};
    variables.propagator().inject(trace.setSpanContext(ROOT_CONTEXT, parent), headers, defaultTextMapSetter);
    expect(Object.keys(headers)).toEqual(expected);
    expect(warnings).toEqual(value.includes('xray') ? wrong('xray') : []);
  });

  test("a signal's path goes before the query, wherever the endpoint is given", () => {
    const { variables } = variablesOf({
      OTEL_EXPORTER_OTLP_ENDPOINT: 'http://h/all/?key=1',
      OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: 'http://h/own?key=2',
    });
    expect(variables.url('traces', undefined)).toBe('http://h/all/v1/traces?key=1');
    expect(variables.url('metrics', undefined)).toBe('http://h/own?key=2');
    expect(variables.url('metrics', 'http://h/v1/traces?key=3')).toBe('http://h/v1/metrics?key=3');
  });

  test('an endpoint that is no URL is named, but not repeated', () => {
    const { variables, warnings } = variablesOf({ OTEL_EXPORTER_OTLP_ENDPOINT: 'secret:4318' });
    expect(variables.url('traces', undefined)).toBeUndefined();
    expect(warnings).toEqual(wrong('OTEL_EXPORTER_OTLP_ENDPOINT'));
    expect(warnings[0].message).not.toContain('secret');
  });

  test('nothing goes by OTLP under another exporter', async () => {
    const printed = vi.spyOn(console, 'dir').mockReturnValue();
    const env = { OTEL_TRACES_EXPORTER: 'console', OTEL_METRICS_EXPORTER: 'prometheus' };
    const { receiver, warnings, exportBoth } = await pipelineOf(env);
    await exportBoth();
    expect(printed.mock.calls.map(([{ name }]) => name)).toEqual(['request']);
    expect(receiver.requests).toEqual([]);
    expect(warnings).toEqual(wrong('prometheus'));
  });

  test('a batch size of 0 loses no span, and a variable that cannot be obeyed is named', async () => {
    const env = { OTEL_BSP_MAX_EXPORT_BATCH_SIZE: '0', OTEL_CONFIG_FILE: 'otel.yaml' };
    const { receiver, warnings, exportBoth } = await pipelineOf(env);
    await exportBoth();
    expect(receiver.spans).toHaveLength(1);
    expect(warnings).toEqual([...wrong('OTEL_CONFIG_FILE'), ...wrong('OTEL_BSP_MAX_EXPORT_BATCH_SIZE')]);
  });
});

test('an endpoint keeps its query', async () => {
  const { receiver, pipeline, exportBoth } = await pipelineOf();
  pipeline.configure({ endpoint: `${receiver.url}/otlp?key=1` }, () => {});
  await exportBoth();
  expect(receiver.requests.map(({ path }) => path).sort()).toEqual(['/otlp/v1/metrics?key=1', '/otlp/v1/traces?key=1']);
});

test.for([
  ['http/json', '{"partialSuccess":{"rejectedSpans":"1","errorMessage":"too old"}}', 2],
  ['http/json', '{"partialSuccess":{"rejectedDataPoints":3,"errorMessage":"too\\nold"}}', 2],
  ['http/protobuf', Buffer.from('\x0a\x0b\x08\x01\x12\x07too old'), 2],
  ['http/json', '{"partialSuccess":{"rejectedSpans":"0","errorMessage":"only advice"}}', 0],
  ['http/json', '{"partialSuccess":{}}', 0],
] as const)('data that a 200 rejects is a failure (%#)', async ([protocol, body, failures]) => {
  const { receiver, warnings, exportBoth } = await pipelineOf({}, { protocol });
  receiver.behaviour.body = body;
  await exportBoth();
  expect(warnings).toEqual(Array(failures).fill({ code: 'otlp_failed', message: expect.stringContaining('too old') }));
});

describe('a point that is no longer observed', () => {
  function observe(provider: MeterProvider, values: Map<string, number>) {
    const meter = provider.getMeter('app');
    for (const instrument of [
      meter.createObservableUpDownCounter('memory'),
      meter.createObservableCounter('energy'),
      meter.createObservableGauge('power'),
    ]) {
      instrument.addCallback((result) => {
        for (const [card, value] of values) result.observe(value, { card });
      });
    }
  }

  test('is dropped by OTLP, and the others keep their kind and value', async () => {
    const { receiver, pipeline } = await pipelineOf();
    const values = new Map(Object.entries({ kept: 5, lost: 7 }));
    observe(pipeline.meterProvider(), values);
    const exported = async () => {
      await pipeline.flush();
      return receiver.points.splice(0).map((point) => `${point.instrument} ${point.attributes.card} ${point.value}`);
    };
    expect(await exported()).toHaveLength(6);
    values.set('kept', 8).delete('lost');
    expect(await exported()).toEqual(['up-down counter kept 8', 'counter kept 8', 'gauge kept 8']);
    values.set('lost', 9);
    expect(await exported()).toEqual(expect.arrayContaining(['up-down counter lost 9', 'counter lost 9']));
  });

  test('leaves a counter its delta temporality', async () => {
    const { receiver, pipeline } = await pipelineOf({ OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE: 'delta' });
    const values = new Map([['kept', 5]]);
    observe(pipeline.meterProvider(), values);
    await pipeline.flush();
    values.set('kept', 8);
    await pipeline.flush();
    expect(receiver.points.slice(3).map(({ value }) => value)).toEqual([8, 3, 8]);
  });

  test('is dropped from /metrics', async () => {
    const reader = new PrometheusReader();
    const values = new Map(Object.entries({ kept: 5, lost: 7 }));
    observe(new MeterProvider({ readers: [reader] }), values);
    expect((await reader.scrape()).match(/lost/g)).toHaveLength(3);
    values.delete('lost');
    const scraped = await reader.scrape();
    expect(scraped).not.toContain('lost');
    expect(scraped).toMatch(/# TYPE energy_total counter\nenergy_total\{card="kept".*\} 5/);
  });
});
