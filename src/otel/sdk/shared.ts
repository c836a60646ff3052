import type { AsyncLocalStorage } from 'node:async_hooks';
import type { Attributes, Context, SpanKind, TracerProvider } from '@opentelemetry/api';
import type { GpuUsage } from '../../calls/attributes.ts';
import type { ReadingListener } from '../../engine/engine.ts';
import type { GpuStatus } from '../../engine/health.ts';
import { PACKAGE_NAME } from '../../model/package-info.ts';
import type { Problem } from '../../model/problems.ts';
import type { CallListener } from '../call-listeners.ts';
import type { Settings } from '../settings.ts';
import type { RecordedSpan, SpanProcessorLike } from './internals.ts';

/**
 * A registration, as every copy of this package in the process uses it. Those may be of different releases, back to
 * 0.1.0, and any of them may have made it: so nothing here may change, and what is added must be optional.
 */
export interface SharedRuntime {
  readonly settings: Settings;
  readonly stopping: boolean;
  /** The provider that `withGpuSpan` uses, if it is not the global one. */
  readonly tracerProvider: TracerProvider | undefined;
  readonly engine: {
    readonly health: { warn(warning: Problem): void };
    ready(): Promise<void>;
    onReading(listener: ReadingListener): () => void;
    afterAnswers(action: () => void, shuttingDown: boolean): void;
  };
  status(): GpuStatus;
  useProviders(given: Pick<Settings, 'tracerProvider' | 'meterProvider'>): void;
  needsDropped(parent: Context, name: string, kind: SpanKind, attributes: Attributes): boolean;
  onStart(span: RecordedSpan, parent: Context, explicit: boolean): void;
  onEnd(span: RecordedSpan, processors: readonly SpanProcessorLike[] | undefined): void;
  measure<T>(work: () => T): Promise<{ value: Awaited<T>; usage: GpuUsage | undefined }>;
  onCall?(listener: CallListener): () => void;
  afterHeld(action: () => void, shuttingDown: boolean): void;
  afterAnswers(action: () => void, shuttingDown: boolean): void;
  stop(): Promise<void>;
}

/** A request that is made in the context `under` belongs in the context `inside`. */
export interface Flow {
  under: Context;
  inside: Context;
}

/** What every copy of this package in a process has in common: ESM and CommonJS, and a dev server's reloads. */
export interface Shared {
  /** From registration until shutdown. What we have changed in an SDK stays changed, and does nothing without this. */
  runtime: SharedRuntime | undefined;
  /** The objects of an SDK that have been changed, so that none is changed twice. */
  patched: WeakSet<object>;
  /** `wrapSpanProcessor` has been used, which turns automatic attachment off. */
  wiredByHand: boolean;
  /** Spans that head sampling dropped and only we may see. */
  hidden: WeakSet<object>;
  /** These two describe the span that is being started. */
  startingHidden: boolean;
  startingExplicit: boolean;
  flows?: AsyncLocalStorage<Flow>;
}

const KEY = Symbol.for(`${PACKAGE_NAME}.shared`);
const holder = globalThis as { [KEY]?: Shared };

holder[KEY] ??= {
  runtime: undefined,
  patched: new WeakSet(),
  wiredByHand: false,
  hidden: new WeakSet(),
  startingHidden: false,
  startingExplicit: false,
};

export const shared: Shared = holder[KEY];
