// Puts this package between an SDK's tracers and the application's own processors and sampler.
import { type Context, type MeterProvider, SamplingDecision, type TracerProvider } from '@opentelemetry/api';
import { messageOf, problem } from '../../model/problems.ts';
import {
  innermostOf,
  onProcessorAdded,
  partsOf,
  type RecordedSpan,
  type SamplerLike,
  type SpanProcessorLike,
} from './internals.ts';
import { shared } from './shared.ts';

type Gate = Required<Pick<SpanProcessorLike, 'onStart' | 'onEnding' | 'onEnd'>>;
type Flushable = Partial<Pick<SpanProcessorLike, 'forceFlush' | 'shutdown'>>;

/** These are made once, since a closure for each call is a good part of what a span that is not measured costs. */
type Tell<T> = (processor: SpanProcessorLike, span: RecordedSpan, given: T) => void;
const START: Tell<Context> = (processor, span, context) => processor.onStart(span, context);
const ENDING: Tell<undefined> = (processor, span) => processor.onEnding?.(span);
const END: Tell<undefined> = (processor, span) => processor.onEnd(span);

function firstTime(target: object): boolean {
  if (shared.patched.has(target)) return false;
  shared.patched.add(target);
  return true;
}

/** `processors` may be the SDK's own list, and change later. */
function gateFor(processors: readonly SpanProcessorLike[]): Gate {
  const isHidden = (span: RecordedSpan): boolean =>
    (span.spanContext().traceFlags & 1) === 0 && shared.hidden.has(span);
  const tellEach = <T>(span: RecordedSpan, tell: Tell<T>, given: T): void => {
    if (isHidden(span)) return;
    for (const processor of processors) {
      try {
        tell(processor, span, given);
      } catch (error) {
        if (!shared.runtime) throw error;
        shared.runtime.engine.health.warn(problem('callback_failed', `A span processor threw: ${messageOf(error)}`));
      }
    }
  };
  return {
    onStart(span: RecordedSpan, context: Context) {
      const explicit = shared.startingExplicit;
      if (shared.startingHidden) shared.hidden.add(span);
      shared.startingHidden = false;
      shared.startingExplicit = false;
      shared.runtime?.onStart(span, context, explicit);
      tellEach(span, START, context);
    },
    onEnding(span: RecordedSpan) {
      tellEach(span, ENDING, undefined);
    },
    onEnd(span: RecordedSpan) {
      if (shared.runtime) shared.runtime.onEnd(span, isHidden(span) ? undefined : processors);
      else tellEach(span, END, undefined);
    },
  };
}

/** Makes a flush or shutdown wait its turn, also when the application calls it directly. */
function deferFlushes(target: Flushable, wait: (action: () => void, shuttingDown: boolean) => void): void {
  if (!firstTime(target)) return;
  for (const method of ['forceFlush', 'shutdown'] as const) {
    const original = target[method];
    if (typeof original !== 'function') continue;
    const deferred = (...args: []): Promise<void> =>
      new Promise((resolve, reject) => {
        const run = (): void => {
          try {
            resolve(original.apply(target, args));
          } catch (error) {
            reject(error);
          }
        };
        if (shared.runtime) wait(run, method === 'shutdown');
        else run();
      });
    // A frozen object is left as it is.
    Reflect.set(target, method, deferred);
  }
}

function flushAfterHeldSpans(processor: SpanProcessorLike): void {
  for (const each of [processor, ...innermostOf(processor)]) {
    deferFlushes(each, (action, shuttingDown) => shared.runtime?.afterHeld(action, shuttingDown));
  }
}

/** An SDK shuts its providers down together, and the last collection must include the last spans. */
export function collectAfterHeldSpans(provider: MeterProvider): void {
  deferFlushes(provider as Flushable, (action, shuttingDown) => shared.runtime?.afterAnswers(action, shuttingDown));
}

export function wrapSpanProcessor(processor: SpanProcessorLike): SpanProcessorLike {
  flushAfterHeldSpans(processor);
  shared.wiredByHand = true;
  return { ...gateFor([processor]), forceFlush: () => processor.forceFlush(), shutdown: () => processor.shutdown() };
}

function recordingDropped(shouldSample: SamplerLike['shouldSample']): SamplerLike['shouldSample'] {
  return (context, traceId, name, kind, attributes, links) => {
    shared.startingHidden = false;
    const result = shouldSample(context, traceId, name, kind, attributes, links);
    if (result.decision !== SamplingDecision.NOT_RECORD) return result;
    shared.startingHidden = shared.runtime?.needsDropped(context, name, kind, attributes) ?? false;
    return shared.startingHidden ? { ...result, decision: SamplingDecision.RECORD } : result;
  };
}

export function wrapSampler(sampler: SamplerLike): SamplerLike {
  return { shouldSample: recordingDropped(sampler.shouldSample.bind(sampler)), toString: () => String(sampler) };
}

/** Says whether the provider is one that can be attached to. */
export function attach(provider: TracerProvider): boolean {
  const parts = partsOf(provider);
  if (firstTime(provider)) onProcessorAdded(provider, () => attach(provider));
  if (shared.wiredByHand) return true;
  if (!parts) return 'addSpanProcessor' in provider;
  const { fanOut, processors, sampler } = parts;
  for (const processor of processors) flushAfterHeldSpans(processor);
  if (firstTime(fanOut)) Object.assign(fanOut, gateFor(processors));
  if (sampler && firstTime(sampler))
    Reflect.set(sampler, 'shouldSample', recordingDropped(sampler.shouldSample.bind(sampler)));
  return true;
}
