import { createRequire } from 'node:module';
import { context, metrics, propagation, trace } from '@opentelemetry/api';
import { type Problem, problem } from '../../model/problems.ts';
import { siblingFile } from '../../poller/protocol/launch.ts';
import { registered } from '../sdk/internals.ts';
import { shared } from '../sdk/shared.ts';
import type { OtlpOptions, Settings } from '../settings.ts';
import type * as Chunk from './otlp-pipeline.ts';

export interface Otlp {
  /** Call for each span that ends. */
  noteSpan(): void;
  shutdown(): Promise<void>;
}

/** Registers whatever of a tracing and metrics pipeline the application has not, and flushes it at exit. */
export function startOtlp(options: OtlpOptions, settings: Settings, warn: (warning: Problem) => void): Otlp {
  // Loaded synchronously, so that a span on the very next line is recorded.
  const file = siblingFile('otlp.cjs');
  const pipeline = new (createRequire(file)(file) as typeof Chunk).OtlpPipeline(options, warn);
  const owned: { disable(): void }[] = [];
  const lacks = (signal: 'trace' | 'metrics', given: unknown): boolean => {
    const present = Boolean(given ?? registered(signal));
    if (present)
      warn(problem('otlp_unused', `The otlp option is not used for ${signal}, which already has a provider`));
    return !present;
  };
  if (!registered('context')) context.setGlobalContextManager(pipeline.createContextManager());
  if (!registered('propagation')) propagation.setGlobalPropagator(pipeline.createPropagator());
  if (lacks('metrics', settings.meterProvider) && metrics.setGlobalMeterProvider(pipeline.createMeterProvider())) {
    owned.push(metrics);
  }
  if (lacks('trace', settings.tracerProvider) && trace.setGlobalTracerProvider(pipeline.createTracerProvider())) {
    owned.push(trace);
  }

  // Flushing gives the event loop work, after which this event comes again.
  let unflushed = true;
  const flush = (): void => {
    pipeline.hurry();
    if (unflushed) shared.runtime?.engine.afterAnswers(() => void pipeline.finish('forceFlush'), true);
    unflushed = false;
  };
  process.on('beforeExit', flush);
  return {
    noteSpan() {
      unflushed = true;
    },
    async shutdown() {
      process.off('beforeExit', flush);
      const finished = pipeline.finish('shutdown');
      for (const api of owned) api.disable();
      await finished;
    },
  };
}
