import { metrics, ValueType } from '@opentelemetry/api';
import { hrTimeToMilliseconds } from '@opentelemetry/core';
import {
  AggregationTemporality,
  DataPointType,
  InMemoryMetricExporter,
  MeterProvider,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import {
  BatchSpanProcessor,
  type NodeTracerConfig,
  NodeTracerProvider,
  type ReadableSpan,
  type SpanExporter,
} from '@opentelemetry/sdk-trace-node';
import { now } from '../../../src/model/clock.ts';
import { lookups } from '../lookups.ts';

export interface SdkOptions extends Omit<NodeTracerConfig, 'spanProcessors'> {
  /** Default: one batch processor. */
  processors?(exporter: SpanExporter): NodeTracerConfig['spanProcessors'];
}

export type VirtualSdk = ReturnType<typeof startSdk>;

/** Registers a real SDK. What it exports can be looked up as in a host's receiver. */
export function startSdk({
  processors = (exporter) => [new BatchSpanProcessor(exporter)],
  ...config
}: SdkOptions = {}) {
  const wallOffset = performance.timeOrigin + performance.now() - now();
  const spans: ReturnType<typeof plainSpan>[] = [];
  const exporter: SpanExporter = {
    export(batch, done) {
      for (const span of batch) spans.push(plainSpan(span, wallOffset));
      done({ code: 0 });
    },
    shutdown: async () => {},
  };
  const tracerProvider = new NodeTracerProvider({ ...config, spanProcessors: processors(exporter) });
  tracerProvider.register();

  const points: ReturnType<typeof plainPoints> = [];
  const metricExporter = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
  metricExporter.export = (collected, done) => {
    points.push(...plainPoints(collected));
    done({ code: 0 });
  };
  const meterProvider = new MeterProvider({
    readers: [new PeriodicExportingMetricReader({ exporter: metricExporter })],
  });
  metrics.setGlobalMeterProvider(meterProvider);

  return {
    tracerProvider,
    meterProvider,
    tracer: tracerProvider.getTracer('app'),
    ...lookups(spans, points),
    /** Exports the spans that have ended, and collects the metrics. */
    flush: () => Promise.all([tracerProvider.forceFlush(), meterProvider.forceFlush()]),
    shutdown: () => Promise.all([tracerProvider.shutdown(), meterProvider.shutdown()]),
  };
}

function plainSpan(span: ReadableSpan, wallOffset: number) {
  const attributes = { ...span.attributes };
  return {
    name: span.name,
    ...span.spanContext(),
    parentSpanId: span.parentSpanContext?.spanId,
    failed: span.status.code === 2,
    /** On the clock of `now()`, as is `end`, unless the wall clock was skewed at its start. */
    start: hrTimeToMilliseconds(span.startTime) - wallOffset,
    end: hrTimeToMilliseconds(span.endTime) - wallOffset,
    receivedAt: now(),
    attributes,
    /** Only the attributes that this package adds. */
    gpu: Object.fromEntries(Object.entries(attributes).filter(([key]) => key.startsWith('gpu.'))),
  };
}

function instrumentOf({ dataPointType, isMonotonic }) {
  if (dataPointType === DataPointType.SUM) return isMonotonic ? 'counter' : 'up-down counter';
  return dataPointType === DataPointType.GAUGE ? 'gauge' : 'histogram';
}

function plainPoints({ scopeMetrics }) {
  return scopeMetrics.flatMap(({ scope, metrics: all }) =>
    all.flatMap((metric) =>
      metric.dataPoints.map(({ attributes, value }) => ({
        scope: scope.name,
        name: metric.descriptor.name,
        unit: metric.descriptor.unit,
        instrument: instrumentOf(metric),
        integer: metric.descriptor.valueType === ValueType.INT,
        attributes,
        /** A histogram's sum. */
        value: value.sum ?? value,
        count: value.count,
      })),
    ),
  );
}
