import { context, type Span, type SpanOptions, SpanStatusCode, trace } from '@opentelemetry/api';
import { PACKAGE_NAME, PACKAGE_VERSION } from '../../model/package-info.ts';
import { messageOf } from '../../model/problems.ts';
import { follow, runInside } from './flow.ts';
import { shared } from './shared.ts';

function startMarked(name: string, options?: SpanOptions): Span {
  // A tracer taken before the SDK started might never record, so none is kept.
  const tracer = (shared.runtime?.tracerProvider ?? trace).getTracer(PACKAGE_NAME, PACKAGE_VERSION);
  shared.startingExplicit = true;
  try {
    return tracer.startSpan(name, options);
  } finally {
    shared.startingExplicit = false;
  }
}

/** Starts an ordinary span that is measured, with the local model requests of the code that follows. The caller ends it. */
export function startGpuSpan(name: string, options?: SpanOptions): Span {
  const span = startMarked(name, options);
  follow(span);
  return span;
}

/** A thenable comes back as a plain promise, without methods of its own. */
type Settled<T> = T extends PromiseLike<infer Value> ? Promise<Value> : T;

/** Runs `work` in a measured span, which ends when it returns or its promise settles, and records its error. */
export function withGpuSpan<T>(name: string, work: (span: Span) => T): Settled<T>;
export function withGpuSpan<T>(name: string, options: SpanOptions | undefined, work: (span: Span) => T): Settled<T>;
export function withGpuSpan(name: string, ...args: unknown[]): unknown {
  const work = args.at(-1);
  if (typeof work !== 'function') throw new TypeError('withGpuSpan takes a function as its last argument');
  const span = startMarked(name, args.length > 1 ? (args[0] as SpanOptions | undefined) : undefined);
  const succeed = (value: unknown): unknown => {
    span.end();
    return value;
  };
  const fail = (error: unknown): never => {
    span.recordException(error instanceof Error ? error : messageOf(error));
    span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
    span.end();
    throw error;
  };
  let result: unknown;
  try {
    result = runInside(trace.setSpan(context.active(), span), () => work(span));
  } catch (error) {
    fail(error);
  }
  return isThenable(result) ? Promise.resolve(result).then(succeed, fail) : succeed(result);
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}
