import { PrometheusSerializer } from '@opentelemetry/exporter-prometheus';
import { type MetricData, type MetricProducer, MetricReader } from '@opentelemetry/sdk-metrics';
import { ObservedOnly } from '../../otel/export/observed-only.ts';

const UNIT_SUFFIXES: Record<string, string> = {
  By: 'bytes',
  'By/s': 'bytes_per_second',
  Cel: 'celsius',
  Hz: 'hertz',
  J: 'joules',
  s: 'seconds',
  W: 'watts',
};

/** The name that OTLP ingestion gives, less `_total`. The JavaScript exporter adds no unit itself. */
function ingestedName(metric: MetricData): string {
  const { name, unit } = metric.descriptor;
  const suffix = unit === '1' && !('isMonotonic' in metric) ? 'ratio' : UNIT_SUFFIXES[unit];
  return suffix && !name.endsWith(`_${suffix}`) ? `${name}_${suffix}` : name;
}

/** OpenTelemetry's Prometheus format, under the same names as by OTLP, and with no point that has gone stale. */
export class PrometheusReader extends MetricReader {
  readonly #serializer = new PrometheusSerializer();
  readonly #observed: ObservedOnly;

  constructor(metricProducers: MetricProducer[] = []) {
    const observed = new ObservedOnly();
    super({
      metricProducers,
      aggregationTemporalitySelector: observed.temporality,
      aggregationSelector: observed.aggregation,
    });
    this.#observed = observed;
  }

  async scrape(): Promise<string> {
    const { resource, scopeMetrics } = this.#observed.restore((await this.collect()).resourceMetrics);
    const renamed = scopeMetrics.map(({ scope, metrics }) => ({
      scope,
      metrics: metrics.map((metric) => ({
        ...metric,
        descriptor: { ...metric.descriptor, name: ingestedName(metric), unit: '' },
      })),
    }));
    return this.#serializer.serialize({ resource, scopeMetrics: renamed });
  }

  protected async onForceFlush(): Promise<void> {}

  protected async onShutdown(): Promise<void> {}
}
