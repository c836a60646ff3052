// Everything that this package knows of the OpenTelemetry SDK beyond its public interfaces, for 1.x, 2.x and 3.x.
import type {
  Attributes,
  Context,
  HrTime,
  Link,
  SpanContext,
  SpanKind,
  SpanStatus,
  TracerProvider,
} from '@opentelemetry/api';
import { PACKAGE_NAME } from '../../model/package-info.ts';

/** The part of an SDK's span that we read. */
export interface RecordedSpan {
  readonly name: string;
  readonly kind: SpanKind;
  readonly attributes: Attributes;
  readonly startTime: HrTime;
  readonly endTime: HrTime;
  readonly status: SpanStatus;
  spanContext(): SpanContext;
}

/** Any SDK's `SpanProcessor`. */
export interface SpanProcessorLike {
  onStart(span: object, parentContext: Context): void;
  onEnding?(span: object): void;
  onEnd(span: object): void;
  forceFlush(): Promise<void>;
  shutdown(): Promise<void>;
}

/** Any SDK's `Sampler`. */
export interface SamplerLike {
  shouldSample(
    context: Context,
    traceId: string,
    spanName: string,
    spanKind: SpanKind,
    attributes: Attributes,
    links: Link[],
  ): { decision: number };
  toString(): string;
}

type Fields = Record<PropertyKey, unknown>;

const fieldsOf = (value: unknown): Fields => Object(value);

/** `setAttribute` is dropped once a span has ended. This also skips the limit on attributes, so ours are never lost. */
export function writableAttributes(span: { attributes: object }): object {
  return span.attributes;
}

export interface ProviderParts {
  /** What tracers call. It passes each span to `processors`. */
  fanOut: object;
  processors: SpanProcessorLike[];
  /** Tracers keep their sampler, so it can only be changed in place. */
  sampler: SamplerLike | undefined;
}

export function partsOf(provider: TracerProvider): ProviderParts | undefined {
  const fanOut = fieldsOf(fieldsOf(provider)._activeSpanProcessor ?? fieldsOf(provider).activeSpanProcessor);
  const processors = fanOut._spanProcessors;
  if (!Array.isArray(processors)) return undefined;
  const sampler = fieldsOf(provider.getTracer(PACKAGE_NAME))._sampler;
  const isSampler = typeof fieldsOf(sampler).shouldSample === 'function';
  return { fanOut, processors, sampler: isSampler ? (sampler as SamplerLike) : undefined };
}

/** Calls `after` whenever `target[method]` has been called, if there is such a method. */
function afterEachCall(target: unknown, method: string, after: () => void): void {
  const original = fieldsOf(target)[method];
  if (typeof original !== 'function') return;
  fieldsOf(target)[method] = function (this: unknown, ...args: unknown[]): unknown {
    const result = original.apply(this, args);
    after();
    return result;
  };
}

/** SDK 1.x builds a new fan-out for each processor that is added, and has none before the first. */
export function onProcessorAdded(provider: TracerProvider, listener: () => void): void {
  afterEachCall(provider, 'addSpanProcessor', listener);
}

/** The provider behind the API's proxy, if one has been set, or the provider itself if it is no proxy. */
export function delegateOf(provider: unknown): TracerProvider | undefined {
  const fields = fieldsOf(provider);
  return (typeof fields.setDelegate === 'function' ? fields._delegate : provider) as TracerProvider | undefined;
}

/** Before an SDK starts, the API hands out a provider that does nothing. */
export function isNoopMeterProvider(provider: object): boolean {
  return provider.constructor?.name === 'NoopMeterProvider';
}

const REGISTRY = Symbol.for('opentelemetry.js.api.1');

export function registered(signal: 'trace' | 'metrics' | 'context' | 'propagation' | 'diag'): unknown {
  return fieldsOf(fieldsOf(globalThis)[REGISTRY])[signal];
}

function onAssignment(target: object, key: PropertyKey, listener: (value: object) => void): void {
  let value = fieldsOf(target)[key];
  if (!Object.getOwnPropertyDescriptor(target, key)?.set) {
    const set = (next: unknown): void => {
      value = next;
      if (next) listener(next);
    };
    Object.defineProperty(target, key, { configurable: true, enumerable: true, get: () => value, set });
  }
  if (value) listener(value);
}

/** The registry can be watched only once, so every copy of this file puts its listeners here. */
const WATCH = Symbol.for(`${PACKAGE_NAME}.watch`);

/**
 * Calls `listener` the moment that a global tracer or meter provider is registered. The API's registry is watched
 * rather than its objects, of which a process may have several copies (ESM and CommonJS, or two versions).
 * A listener replaces an earlier one of the same name.
 */
export function onGlobalProviders(name: string, listener: () => void): void {
  const holder = globalThis as { [WATCH]?: { listeners: Map<string, () => void>; proxies: WeakSet<object> } };
  holder[WATCH] ??= { listeners: new Map(), proxies: new WeakSet() };
  const { listeners, proxies } = holder[WATCH];
  listeners.set(name, listener);
  const tellAll = (): void => {
    for (const each of listeners.values()) each();
  };
  onAssignment(globalThis, REGISTRY, (registry) => {
    onAssignment(registry, 'metrics', tellAll);
    onAssignment(registry, 'trace', (proxy) => {
      if (!proxies.has(proxy)) afterEachCall(proxy, 'setDelegate', tellAll);
      proxies.add(proxy);
      tellAll();
    });
  });
}

/** Gives a copy of the API a tracer and a context manager for as long as none is registered, registering nothing. */
export function setFallbacks(api: unknown, getTracer: TracerProvider['getTracer'], contextManager: object): void {
  const { trace, context } = fieldsOf(api);
  fieldsOf(fieldsOf(trace)._proxyTracerProvider).getDelegateTracer = getTracer;
  fieldsOf(context)._getContextManager = () => registered('context') ?? contextManager;
}

/** Deeper than any real nesting, and an end to a cycle. */
const MAX_NESTING = 4;

/** The processors that do the work: `@vercel/otel` keeps its own behind a composite and a filter. */
export function innermostOf(processor: SpanProcessorLike, depth = 0): SpanProcessorLike[] {
  const { processors, processor: single } = fieldsOf(processor);
  const inner = (Array.isArray(processors) ? processors : [single]).filter(
    (each) => typeof fieldsOf(each).onEnd === 'function',
  );
  return inner.length > 0 && depth < MAX_NESTING ? inner.flatMap((each) => innermostOf(each, depth + 1)) : [processor];
}

/** The OTLP exporters refuse a 31st export at once, and spans that we do not hold need room too. */
const EXPORTS_AT_ONCE = 26;

/** It has no queue to overflow, only an exporter that may limit its exports at once. */
export function exportsEachSpan(processor: unknown): boolean {
  return fieldsOf(processor)._pendingExports instanceof Set;
}

/** How many more spans a processor can take just now with room to spare, if that can be seen. */
export function roomIn(processor: unknown): number | undefined {
  const {
    _finishedSpans: queue,
    _maxQueueSize: size,
    _maxExportBatchSize: batch,
    _pendingExports: exports,
  } = fieldsOf(processor);
  if (Array.isArray(queue) && typeof size === 'number' && typeof batch === 'number') {
    // It exports only on a full batch, or after seconds.
    return Math.max(batch, size / 2) - queue.length;
  }
  return exports instanceof Set ? EXPORTS_AT_ONCE - exports.size : undefined;
}
