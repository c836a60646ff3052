// Built as a file of its own with the SDK inside, and loaded only when the otlp option is set.
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type {
  MeterProvider as AnyMeterProvider,
  ContextManager,
  TextMapPropagator,
  TracerProvider,
} from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import {
  CompositePropagator,
  type ExportResult,
  ExportResultCode,
  getNumberFromEnv,
  getStringFromEnv,
  W3CBaggagePropagator,
  W3CTraceContextPropagator,
} from '@opentelemetry/core';
import { OTLPMetricExporter as JsonMetricExporter } from '@opentelemetry/exporter-metrics-otlp-http';
import { OTLPMetricExporter as ProtoMetricExporter } from '@opentelemetry/exporter-metrics-otlp-proto';
import { OTLPTraceExporter as JsonTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtoTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import {
  defaultResource,
  detectResources,
  envDetector,
  type Resource,
  resourceFromAttributes,
  serviceInstanceIdDetector,
} from '@opentelemetry/resources';
import {
  AggregationTemporality,
  InstrumentType,
  MeterProvider,
  type MetricReader,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, BatchSpanProcessor, type ReadableSpan } from '@opentelemetry/sdk-trace-base';
import { messageOf, type Problem, problem } from '../../model/problems.ts';
import type { OtlpOptions } from '../settings.ts';
import { inBackground } from './otlp-background.ts';

type Signal = 'traces' | 'metrics';
type Flushable = { forceFlush(): Promise<void>; shutdown(): Promise<void> };
type Exporter<Batch> = Flushable & { export(batch: Batch, done: (result: ExportResult) => void): void };

/** The exporters retry a dead receiver for ten seconds, which would hold up the application's exit. */
const LAST_EXPORT_MILLIS = 2000;
/**
 * The SDK keeps the process alive while it awaits an export, so a slower one goes on in the background. At most 25
 * then overlap, of the 30 that an exporter takes.
 */
const AWAITED_MILLIS = 400;

export class OtlpPipeline {
  #hurried = false;
  readonly #options: OtlpOptions;
  readonly #warn: (warning: Problem) => void;
  readonly #providers: Flushable[] = [];
  /** For each export under way, what puts it on the clock. */
  readonly #underWay = new Set<() => void>();
  readonly resource: Resource = defaultResource()
    .merge(resourceFromAttributes({ 'host.name': hostname(), 'process.pid': process.pid }))
    .merge(detectResources({ detectors: [serviceInstanceIdDetector, envDetector] }));

  constructor(options: OtlpOptions, warn: (warning: Problem) => void) {
    this.#options = options;
    this.#warn = warn;
  }

  createContextManager(): ContextManager {
    return new AsyncLocalStorageContextManager().enable();
  }

  createPropagator(): TextMapPropagator {
    return new CompositePropagator({ propagators: [new W3CTraceContextPropagator(), new W3CBaggagePropagator()] });
  }

  createTracerProvider(): TracerProvider {
    const Exporter = this.#usesJson('traces') ? JsonTraceExporter : ProtoTraceExporter;
    const spanProcessors = isOff('traces') ? [] : [batchProcessor(this.#exporter('traces', Exporter))];
    return this.#own(new BasicTracerProvider({ resource: this.resource, spanProcessors }));
  }

  createMeterProvider(): AnyMeterProvider {
    const readers = isOff('metrics') ? [] : [this.createMetricReader()];
    return this.#own(new MeterProvider({ resource: this.resource, readers }));
  }

  createMetricReader(): MetricReader {
    const Exporter = this.#usesJson('metrics') ? JsonMetricExporter : ProtoMetricExporter;
    const preferences = new Exporter();
    const exportIntervalMillis = Math.max(1, getNumberFromEnv('OTEL_METRIC_EXPORT_INTERVAL') ?? 60_000);
    const timeoutMillis = Math.max(1, getNumberFromEnv('OTEL_METRIC_EXPORT_TIMEOUT') ?? 30_000);
    return new PeriodicExportingMetricReader({
      exporter: {
        ...this.#exporter('metrics', Exporter),
        // OTLP gauges have no temporality, and under delta the SDK forgets one that is no longer observed.
        selectAggregationTemporality: (type) =>
          type === InstrumentType.OBSERVABLE_GAUGE
            ? AggregationTemporality.DELTA
            : preferences.selectAggregationTemporality(type),
      },
      exportIntervalMillis,
      exportTimeoutMillis: Math.min(exportIntervalMillis, timeoutMillis),
    });
  }

  /** The process is ending, so exports get little time. */
  set hurried(hurried: boolean) {
    this.#hurried = hurried;
    if (hurried) this.hurry();
  }

  /** Gives the exports under way a little longer, and keeps the process alive for that long. */
  hurry(): void {
    for (const hurry of this.#underWay) hurry();
  }

  /** Never rejects: a failed export has already been reported. */
  async finish(method: keyof Flushable): Promise<void> {
    this.hurried = true;
    await Promise.allSettled(this.#providers.map((provider) => provider[method]()));
    this.hurried = false;
  }

  #own<Provider extends Flushable>(provider: Provider): Provider {
    this.#providers.push(provider);
    return provider;
  }

  #usesJson(signal: Signal): boolean {
    const variable =
      getStringFromEnv(`OTEL_EXPORTER_OTLP_${signal.toUpperCase()}_PROTOCOL`) ??
      getStringFromEnv('OTEL_EXPORTER_OTLP_PROTOCOL');
    const protocol = this.#options.protocol ?? variable?.replace(/['"\s]/g, '').toLowerCase() ?? 'http/protobuf';
    if (protocol !== 'http/json' && protocol !== 'http/protobuf') {
      this.#warn(problem('invalid_variable', `The OTLP protocol must be http/protobuf or http/json, not ${protocol}`));
    }
    return protocol === 'http/json';
  }

  #exporter<Batch>(signal: Signal, Create: new (config: object) => Exporter<Batch>): Exporter<Batch> {
    const { endpoint, headers } = this.#options;
    const url = endpoint && `${endpoint.replace(/(\/v1\/(traces|metrics))?\/*$/, '')}/v1/${signal}`;
    const patient = inBackground(new Create({ url, headers }));
    const hurried = inBackground(new Create({ url, headers, timeoutMillis: LAST_EXPORT_MILLIS }));
    const results = new Set<Promise<ExportResult>>();
    const allSettled = async (): Promise<void> => void (await Promise.all(results));
    return {
      export: (batch, done) => {
        const settled = this.#send(this.#hurried ? hurried : patient, batch).then((result) => {
          results.delete(settled);
          if (result.error)
            this.#warn(problem('otlp_failed', `Exporting ${signal} failed: ${messageOf(result.error) || 'no answer'}`));
          return result;
        });
        results.add(settled);
        const slow = sleep(AWAITED_MILLIS, { code: ExportResultCode.SUCCESS }, { ref: false });
        void Promise.race([settled, slow]).then(done);
      },
      forceFlush: allSettled,
      shutdown: allSettled,
    };
  }

  async #send<Batch>(exporter: Exporter<Batch>, batch: Batch): Promise<ExportResult> {
    let timer: NodeJS.Timeout | undefined;
    let hurry = (): void => {};
    try {
      return await new Promise<ExportResult>((resolve, reject) => {
        hurry = () => {
          timer ??= setTimeout(reject, LAST_EXPORT_MILLIS, new Error('it was not accepted before the exit'));
        };
        this.#underWay.add(hurry);
        if (this.#hurried) hurry();
        exporter.export(batch, resolve);
      });
    } catch (error) {
      return { code: ExportResultCode.FAILED, error: new Error(messageOf(error)) };
    } finally {
      clearTimeout(timer);
      this.#underWay.delete(hurry);
    }
  }
}

/** Its flush also awaits the exports that have gone on in the background. */
function batchProcessor(exporter: Exporter<ReadableSpan[]>): BatchSpanProcessor {
  const processor = new BatchSpanProcessor(exporter);
  const flushQueue = processor.forceFlush.bind(processor);
  processor.forceFlush = () => flushQueue().finally(exporter.forceFlush);
  return processor;
}

function isOff(signal: Signal): boolean {
  return getStringFromEnv(`OTEL_${signal.toUpperCase()}_EXPORTER`)?.trim().toLowerCase() === 'none';
}
