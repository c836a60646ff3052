// A request claims the GPU for itself, so marked work around it must know it for its own, or the two would each get
// half. OpenTelemetry's context cannot say so for a span that is never active, nor where there is no context manager.
import { AsyncLocalStorage } from 'node:async_hooks';
import { type Context, context, type Span, trace } from '@opentelemetry/api';
import { isPost } from '../../calls/conventions.ts';
import type { SpanRecord } from '../../calls/span.ts';
import { type Flow, shared } from './shared.ts';

function flows(): AsyncLocalStorage<Flow> {
  shared.flows ??= new AsyncLocalStorage();
  return shared.flows;
}

const isOver = (inside: Context): boolean => trace.getSpan(inside)?.isRecording() === false;

/** As `context.with`, but its requests are known with no context manager too. */
export function runInside<T>(inside: Context, work: () => T): T {
  return context.with(inside, () => {
    const under = context.active();
    return under === inside || isOver(inside) ? work() : flows().run({ under, inside }, work);
  });
}

/** Until the span ends, the requests of the code that follows are its own, unless they are made in another context. */
export function follow(span: Span): void {
  const under = context.active();
  if (span.isRecording()) flows().enterWith({ under, inside: trace.setSpan(under, span) });
}

export function contextOfRequest(given: Context = context.active()): Context {
  const flow = shared.flows?.getStore();
  return flow?.under === given && !isOver(flow.inside) ? flow.inside : given;
}

/** A span that stands for a request belongs where the request does. */
export function contextOfSpan({ kind, attributes }: SpanRecord, given: Context): Context {
  return isPost(kind, attributes) ? contextOfRequest(given) : given;
}
