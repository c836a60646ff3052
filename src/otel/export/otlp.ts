import { createRequire } from 'node:module';
import { context, metrics, propagation, trace } from '@opentelemetry/api';
import { type Problem, problem } from '../../model/problems.ts';
import { siblingFile } from '../../poller/protocol/launch.ts';
import { delegateOf, registered } from '../sdk/internals.ts';
import { shared } from '../sdk/shared.ts';
import type { OtlpOptions, Settings } from '../settings.ts';
import type * as Chunk from './otlp-pipeline.ts';

export interface Otlp {
  /** Call for each span that ends. */
  noteSpan(): void;
  /** Flushes. The providers stay registered, since the application's tracers and meters still lead to them. */
  shutdown(): Promise<void>;
}

function flushLast(pipeline: Chunk.OtlpPipeline): Promise<void> {
  pipeline.hurry();
  return new Promise((resolve) => {
    const flush = (): void => resolve(pipeline.flush());
    if (shared.runtime) shared.runtime.afterAnswers(flush, true);
    else flush();
  });
}

function pipelineOfProcess(): Chunk.OtlpPipeline {
  // Loaded synchronously, so that a span on the very next line is recorded.
  const file = siblingFile('otlp.cjs');
  const { OtlpPipeline } = createRequire(file)(file) as typeof Chunk;
  if (OtlpPipeline.ofProcess) return OtlpPipeline.ofProcess;
  const pipeline = new OtlpPipeline();
  OtlpPipeline.ofProcess = pipeline;
  // Flushing gives the event loop work, after which this event comes again.
  process.on('beforeExit', () => (pipeline.unflushed ? void flushLast(pipeline) : pipeline.hurry()));
  return pipeline;
}

/** Registers whatever of a tracing and metrics pipeline the application has not, and flushes it at exit. */
export function startOtlp(options: OtlpOptions, settings: Settings, warn: (warning: Problem) => void): Otlp {
  const pipeline = pipelineOfProcess();
  pipeline.configure(options, warn);
  pipeline.unflushed = true;
  const lacks = (signal: 'trace' | 'metrics', given: unknown): boolean => {
    const present = given ?? registered(signal);
    if (present && !pipeline.owns(delegateOf(present)))
      warn(problem('otlp_unused', `The otlp option is not used for ${signal}, which already has a provider`));
    return !present;
  };
  if (!registered('context')) context.setGlobalContextManager(pipeline.createContextManager());
  if (!registered('propagation')) propagation.setGlobalPropagator(pipeline.variables.propagator());
  if (lacks('metrics', settings.meterProvider)) metrics.setGlobalMeterProvider(pipeline.meterProvider());
  if (lacks('trace', settings.tracerProvider)) trace.setGlobalTracerProvider(pipeline.tracerProvider());
  return {
    noteSpan() {
      pipeline.unflushed = true;
    },
    shutdown: () => flushLast(pipeline),
  };
}
