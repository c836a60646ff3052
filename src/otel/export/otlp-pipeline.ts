// Built as a file of its own with the SDK inside, and loaded only when the otlp option is set.
import { hostname } from 'node:os';
import type { ContextManager } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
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
  AggregationType,
  ConsoleMetricExporter,
  InstrumentType,
  MeterProvider,
  type MetricProducer,
  type MetricReader,
  PeriodicExportingMetricReader,
  type ResourceMetrics,
} from '@opentelemetry/sdk-metrics';
import {
  BasicTracerProvider,
  BatchSpanProcessor,
  ConsoleSpanExporter,
  type ReadableSpan,
  SimpleSpanProcessor,
  type SpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import { type Problem, problem } from '../../model/problems.ts';
import type { OtlpOptions } from '../settings.ts';
import { ObservedOnly } from './observed-only.ts';
import { type ExporterClass, OtlpSender } from './otlp-sender.ts';
import { type Signal, StandardVariables } from './standard-variables.ts';

/** The providers and exporters of an application that has no SDK. */
export class OtlpPipeline {
  /**
   * A tracer or meter stays with the provider that it first used, so a process has one pipeline for life. It is kept
   * here because the package's ES module and CommonJS builds load this one file.
   */
  static ofProcess: OtlpPipeline | undefined;

  /** Something has been recorded since the last flush. */
  unflushed = true;
  readonly variables = new StandardVariables((warning) => this.#warn(warning));
  readonly resource: Resource = defaultResource()
    .merge(resourceFromAttributes({ 'host.name': hostname(), 'process.pid': process.pid }))
    .merge(detectResources({ detectors: [serviceInstanceIdDetector, envDetector] }));
  #options: OtlpOptions = {};
  #warn: (warning: Problem) => void = () => {};
  #tracerProvider: BasicTracerProvider | undefined;
  #meterProvider: MeterProvider | undefined;
  #hurries = 0;
  readonly #senders: { sender: Pick<OtlpSender<never>, 'hurried' | 'hurry'>; aim(): void }[] = [];

  /** Each registration has its own destination and warnings. */
  configure(options: OtlpOptions, warn: (warning: Problem) => void): void {
    this.#options = options;
    this.#warn = warn;
    this.variables.startLogging();
    this.variables.warnOfUnsupported();
    for (const { aim } of this.#senders) aim();
  }

  createContextManager(): ContextManager {
    return new AsyncLocalStorageContextManager().enable();
  }

  owns(provider: unknown): boolean {
    return provider !== undefined && (provider === this.#tracerProvider || provider === this.#meterProvider);
  }

  tracerProvider(): BasicTracerProvider {
    this.#tracerProvider ??= new BasicTracerProvider({
      resource: this.resource,
      spanProcessors: this.variables
        .exporters('traces')
        .map((name) => (name === 'otlp' ? this.#batchProcessor() : new SimpleSpanProcessor(new ConsoleSpanExporter()))),
    });
    return this.#tracerProvider;
  }

  meterProvider(): MeterProvider {
    this.#meterProvider ??= new MeterProvider({
      resource: this.resource,
      readers: this.variables.exporters('metrics').map((name) => this.createMetricReader(name)),
    });
    return this.#meterProvider;
  }

  /** @param name `otlp` or `console`. */
  createMetricReader(name: string, metricProducers?: MetricProducer[]): MetricReader {
    const exporter =
      name === 'otlp'
        ? this.#sender<ResourceMetrics>('metrics', JsonMetricExporter, ProtoMetricExporter)
        : new ConsoleMetricExporter();
    const preferences = new ProtoMetricExporter();
    const observed = new ObservedOnly((type) => preferences.selectAggregationTemporality(type));
    const exponential = this.variables.exponentialHistograms();
    return new PeriodicExportingMetricReader({
      ...this.variables.metricTimes(),
      metricProducers,
      exporter: {
        export: (batch, done) => exporter.export(observed.restore(batch), done),
        forceFlush: () => exporter.forceFlush(),
        shutdown: () => exporter.shutdown(),
        selectAggregationTemporality: observed.temporality,
        selectAggregation: (type) =>
          exponential && type === InstrumentType.HISTOGRAM
            ? { type: AggregationType.EXPONENTIAL_HISTOGRAM }
            : observed.aggregation(type),
      },
    });
  }

  /** Gives the exports under way a little longer, and keeps the process alive for that long. */
  hurry(): void {
    for (const { sender } of this.#senders) sender.hurry();
  }

  /** Gives exports little time until `finish` is done. Never rejects: a failed export has already been reported. */
  async inHurry(finish: () => (Promise<void> | undefined)[]): Promise<void> {
    const count = (change: number): void => {
      this.#hurries += change;
      for (const { sender } of this.#senders) sender.hurried = this.#hurries > 0;
    };
    count(1);
    this.hurry();
    await Promise.allSettled(finish());
    count(-1);
  }

  flush(): Promise<void> {
    this.unflushed = false;
    return this.inHurry(() => [this.#tracerProvider?.forceFlush(), this.#meterProvider?.forceFlush()]);
  }

  #sender<Batch>(signal: Signal, Json: ExporterClass<Batch>, Proto: ExporterClass<Batch>): OtlpSender<Batch> {
    const sender = new OtlpSender<Batch>((reason) =>
      this.#warn(problem('otlp_failed', `Exporting ${signal} failed: ${reason}`)),
    );
    const aim = (): void => {
      const { endpoint, headers, protocol = this.variables.protocol(signal) } = this.#options;
      sender.aim(protocol === 'http/json' ? Json : Proto, { url: this.variables.url(signal, endpoint), headers });
    };
    aim();
    this.#senders.push({ sender, aim });
    return sender;
  }

  #batchProcessor(): SpanProcessor {
    const sender = this.#sender<ReadableSpan[]>('traces', JsonTraceExporter, ProtoTraceExporter);
    const processor = new BatchSpanProcessor(sender, this.variables.batching());
    const { onEnd, forceFlush } = processor;
    processor.onEnd = (span) => {
      this.unflushed = true;
      onEnd.call(processor, span);
    };
    // A flush waits for the held spans, so they are in it. It also awaits the exports that went on in the background.
    processor.forceFlush = () => {
      if (this.#hurries > 0) this.unflushed = false;
      return forceFlush.call(processor).finally(() => sender.forceFlush());
    };
    return processor;
  }
}
