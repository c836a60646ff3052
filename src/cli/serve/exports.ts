import { resourceFromAttributes } from '@opentelemetry/resources';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import type { Engine } from '../../engine/engine.ts';
import type { Processes } from '../../engine/processes.ts';
import { PACKAGE_NAME, PACKAGE_VERSION } from '../../model/package-info.ts';
import { sdkDisabled } from '../../options/variables.ts';
import { OtlpPipeline } from '../../otel/export/otlp-pipeline.ts';
import { hasEndpoint } from '../../otel/export/standard-variables.ts';
import { ObservedMetrics } from '../../otel/metrics/observed-metrics.ts';
import type { Settings } from '../../otel/settings.ts';
import { processMetrics } from './process-metrics.ts';
import { PrometheusReader } from './prometheus.ts';

export interface Exports {
  prometheus: PrometheusReader;
  byOtlp: boolean;
  shutdown(): Promise<void>;
}

/** The metrics are always there to be scraped, and are pushed as well where the standard variables ask for that. */
export function startExports(engine: Engine, processes: Processes, settings: Settings): Exports {
  const pipeline = new OtlpPipeline();
  pipeline.configure(settings.otlp || {}, (warning) => engine.warn(warning));
  const wanted = sdkDisabled(process.env) ? [] : pipeline.variables.exporters('metrics', 'prometheus');
  const pushed = wanted.filter((name) =>
    name === 'otlp' ? settings.otlp || hasEndpoint('metrics') : name === 'console',
  );
  const producers = settings.deviceMetrics ? [processMetrics(engine, processes, settings.simulate)] : [];
  const prometheus = new PrometheusReader(producers);
  const unnamed = String(pipeline.resource.attributes['service.name']).startsWith('unknown_service');
  const resource = pipeline.resource.merge(resourceFromAttributes(unnamed ? { 'service.name': 'otel-gpu' } : {}));
  // Readers of one provider each get what the others' collections observed, so a stale point would linger.
  const providers = [prometheus, ...pushed.map((name) => pipeline.createMetricReader(name, producers))].map(
    (reader) => {
      const provider = new MeterProvider({ resource, readers: [reader] });
      new ObservedMetrics(engine, settings).useMeter(provider.getMeter(PACKAGE_NAME, PACKAGE_VERSION));
      return provider;
    },
  );
  return {
    prometheus,
    byOtlp: pushed.includes('otlp'),
    shutdown: () => pipeline.inHurry(() => providers.map((provider) => provider.shutdown())),
  };
}
