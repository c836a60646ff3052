import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Tracer, TracerProvider } from '@opentelemetry/api';
import * as ownApi from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { AlwaysOnSampler, BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { delegateOf, registered, type SpanProcessorLike, setFallbacks } from '../../otel/sdk/internals.ts';

/** The copies of the API that the program may load: CommonJS and, from 1.10, a separate ES module. */
async function programApis(): Promise<unknown[]> {
  const require = createRequire(resolve(process.argv[1] ?? 'eval.js'));
  try {
    const main = require.resolve('@opentelemetry/api');
    const module = main.replace(/\.cjs$/, '.mjs');
    return module !== main && existsSync(module)
      ? [require(main), await import(pathToFileURL(module).href)]
      : [require(main)];
  } catch {
    // A program without the API has no spans.
    return [];
  }
}

/**
 * Records the spans of a program that has no SDK. Nothing is registered, so an SDK that starts later takes over,
 * also for tracers that were taken before it.
 */
export async function standInForSdk(processor: SpanProcessorLike): Promise<void> {
  let fallback: TracerProvider | undefined;
  const current = (): TracerProvider => {
    const own = delegateOf(registered('trace'));
    if (own) return own;
    fallback ??= new BasicTracerProvider({ sampler: new AlwaysOnSampler(), spanProcessors: [processor] });
    return fallback;
  };
  const getTracer: TracerProvider['getTracer'] = (...scope) =>
    delegateOf(registered('trace'))?.getTracer(...scope) ??
    new Proxy({} as Tracer, {
      get(_, key) {
        const tracer = current().getTracer(...scope);
        const value: unknown = Reflect.get(tracer, key);
        return typeof value === 'function' ? value.bind(tracer) : value;
      },
    });
  const contextManager = new AsyncLocalStorageContextManager();
  const ownCopies = [ownApi, createRequire(import.meta.url)('@opentelemetry/api')];
  for (const api of [...ownCopies, ...(await programApis())]) setFallbacks(api, getTracer, contextManager);
}
