import {
  type Attributes,
  type Context,
  context,
  diag,
  type MeterProvider,
  type SpanKind,
  type TracerProvider,
} from '@opentelemetry/api';
import type { GpuUsage } from '../calls/attributes.ts';
import { Calls } from '../calls/calls.ts';
import { usageOfNode, writeFigures } from '../calls/figures.ts';
import { serverDevices } from '../calls/router.ts';
import type { SpanNode } from '../calls/span-node.ts';
import { Engine } from '../engine/engine.ts';
import type { GpuStatus } from '../engine/health.ts';
import { realSurroundings, type Surroundings } from '../engine/sources.ts';
import type { Clock } from '../model/clock.ts';
import { PACKAGE_NAME, PACKAGE_VERSION } from '../model/package-info.ts';
import { type Problem, problem, problemOf } from '../model/problems.ts';
import { choosePoller } from '../poller/client/poller-choice.ts';
import { type CallListener, CallListeners } from './call-listeners.ts';
import { type Otlp, startOtlp } from './export/otlp.ts';
import { InferenceMetrics } from './metrics/inference-metrics.ts';
import { ObservedMetrics } from './metrics/observed-metrics.ts';
import { contextOfRequest, runInside } from './sdk/flow.ts';
import { HeldSpans } from './sdk/held-spans.ts';
import {
  delegateOf,
  isNoopMeterProvider,
  onGlobalProviders,
  type RecordedSpan,
  registered,
  type SpanProcessorLike,
  writableAttributes,
} from './sdk/internals.ts';
import { watchRequests } from './sdk/request-watcher.ts';
import { type SharedRuntime, shared } from './sdk/shared.ts';
import { MEASUREMENT, Tracker } from './sdk/tracker.ts';
import { attach, collectAfterHeldSpans } from './sdk/wiring.ts';
import type { Settings } from './settings.ts';

/** An SDK that starts after us has had time to by then. */
const NO_PROVIDER_MILLIS = 5000;
const DEADLINE_STEP_MILLIS = 25;
const NO_PROVIDER = problem('no_provider', 'There is no tracer or meter provider to export to');

function log({ code, message }: Problem): void {
  try {
    diag.warn(`${PACKAGE_NAME}: ${message} [${code}]`);
  } catch {
    // The logger is the application's, and this may be a timer of ours. The problem is still in status().
  }
}

/** One registration: the engine, and everything that joins it to OpenTelemetry. A process has one at a time. */
export class Runtime implements SharedRuntime {
  readonly settings: Settings;
  readonly engine: SharedRuntime['engine'];
  /** The provider that `withGpuSpan` uses, if it is not the global one. */
  tracerProvider: TracerProvider | undefined;
  readonly #heldSpans: HeldSpans;
  readonly #tracker: Tracker;
  readonly #engine: Engine;
  readonly #clock: Clock;
  readonly #calls: Calls;
  readonly #inference: InferenceMetrics;
  readonly #callListeners: CallListeners;
  readonly #observed: ObservedMetrics;
  #meterProvider: MeterProvider | undefined;
  #givenMeterProvider: MeterProvider | undefined;
  #attached = false;
  #otlp: Otlp | undefined;
  /** The registration before this one, while it is shutting down and may still hold spans. */
  #previous: SharedRuntime | undefined;
  #stopWatching: (() => void) | undefined;
  /** Runs only while the calls wait for something besides readings. */
  #stopTimer: (() => void) | undefined;
  #flushes: { at: number; action: () => void }[] = [];
  #exiting = false;
  #stopped: Promise<void> | undefined;

  constructor(settings: Settings, surroundings: Surroundings = realSurroundings(settings, choosePoller(settings))) {
    const warn = (warning: Problem): void => this.#engine.warn(warning);
    this.settings = settings;
    this.#engine = new Engine(
      { ...settings, serverDevices: serverDevices(settings.servers) },
      {
        onProblem: log,
        beforeAdvance: (time) => this.#guarded(() => this.#calls.review(time)),
      },
      surroundings,
    );
    this.#heldSpans = new HeldSpans(warn);
    this.#inference = new InferenceMetrics(settings, warn);
    this.#callListeners = new CallListeners(settings, surroundings.clock, warn);
    this.#observed = new ObservedMetrics(this.#engine, settings, () => this.#calls.active);
    this.#clock = surroundings.clock;
    const causeOfGapAt = (time: number): string | undefined => this.#engine.causeOfGapAt(time);
    this.#calls = new Calls(this.#engine, settings, {
      warn,
      onCall: (call) => {
        this.#inference.record(call);
        this.#callListeners.tell(call);
      },
      onFigures: (node) => writeFigures(node, settings, causeOfGapAt, writableAttributes(node.span)),
    });
    this.#tracker = new Tracker(this.#calls, surroundings.clock, () => this.#expectAnswers(), warn);
    this.engine = {
      health: { warn },
      ready: () => this.#engine.ready(),
      onReading: (listener) => this.#engine.onReading(listener, 'raw'),
      afterAnswers: (action, shuttingDown) => this.#afterOwnAnswers(action, shuttingDown),
    };
  }

  get stopping(): boolean {
    return this.#stopped !== undefined;
  }

  start(): void {
    const { settings } = this;
    const engine = this.#engine;
    this.#previous = shared.runtime;
    void this.#previous?.stop().then(() => {
      this.#previous = undefined;
    });
    shared.runtime = this;
    engine.start();
    this.#stopWatching = watchRequests<SpanNode>(this.#clock, {
      wants: (path) => this.#tracker.mayBeCall(path, contextOfRequest()),
      start: (record, time) => this.#tracker.startRequest(record, contextOfRequest(), time),
      update: (node, time) => this.#calls.update(node, time),
      end: (node, time) => this.#tracker.endNode(node, time),
      onError: (error) => this.#report(error),
    });
    process.prependListener('exit', this.#onExit);
    this.useProviders(settings);
    this.#guarded(() => {
      onGlobalProviders('runtime', () => shared.runtime?.useProviders({}));
      if (settings.otlp) this.#otlp = startOtlp(settings.otlp, settings, (warning) => engine.warn(warning));
    });
    setTimeout(() => this.#lacksProviders() && engine.reportOnce(NO_PROVIDER), NO_PROVIDER_MILLIS).unref();
  }

  /** Takes up providers that are given, and otherwise the global ones. Those in the options always win. */
  useProviders(given: Pick<Settings, 'tracerProvider' | 'meterProvider'>): void {
    if (this.stopping) return;
    this.#guarded(() => {
      const offered = [this.settings.tracerProvider ?? given.tracerProvider].flat();
      const chosen = offered.flatMap((provider) => delegateOf(provider) ?? []);
      this.tracerProvider = chosen[0] ?? this.tracerProvider;
      const global = chosen.length < offered.length ? delegateOf(registered('trace')) : undefined;
      for (const provider of global ? [...chosen, global] : chosen) {
        this.#attached = true;
        if (!attach(provider))
          this.#engine.warn(problem('cannot_attach', 'The tracer provider is not an SDK that is known'));
      }
    });
    this.#guarded(() => {
      const offered = this.settings.meterProvider ?? given.meterProvider;
      if (offered && !isNoopMeterProvider(offered)) this.#givenMeterProvider = offered;
      const provider = this.#givenMeterProvider ?? (registered('metrics') as MeterProvider | undefined);
      if (!provider || provider === this.#meterProvider) return;
      this.#meterProvider = provider;
      collectAfterHeldSpans(provider);
      const meter = provider.getMeter(PACKAGE_NAME, PACKAGE_VERSION);
      this.#observed.useMeter(meter);
      this.#inference.useMeter(meter);
    });
  }

  status(): GpuStatus {
    const status = this.#engine.status();
    if (this.#lacksProviders()) status.warnings.push({ ...NO_PROVIDER });
    return status;
  }

  needsDropped(parent: Context, name: string, kind: SpanKind, attributes: Attributes): boolean {
    if (this.#engine.state === 'unavailable') return false;
    try {
      // Any span may turn out to be the ancestor that names the tenant.
      if (shared.startingExplicit || this.settings.metricAttributes.length > 0) return true;
      return this.#tracker.needs(parent, name, kind, attributes);
    } catch (error) {
      this.#report(error);
      return false;
    }
  }

  onStart(span: RecordedSpan, parent: Context, explicit: boolean): void {
    try {
      this.#tracker.start(span, parent, explicit);
      if (this.#engine.state === 'unavailable') this.#calls.skipReview();
    } catch (error) {
      this.#report(error);
    }
  }

  /** A span with no `processors` is not passed on. */
  onEnd(span: RecordedSpan, processors: readonly SpanProcessorLike[] | undefined): void {
    let node: SpanNode | undefined;
    try {
      node = this.#tracker.end(span);
    } catch (error) {
      this.#report(error);
    }
    this.#otlp?.noteSpan();
    if (processors) this.#heldSpans.add(span, node, processors);
    if (this.#exiting) this.#heldSpans.handOver();
  }

  async measure<T>(work: () => T): Promise<{ value: Awaited<T>; usage: GpuUsage | undefined }> {
    const measurement = this.#tracker.startMeasurement(context.active());
    const { node } = measurement;
    let value: Awaited<T>;
    try {
      value = await runInside(context.active().setValue(MEASUREMENT, measurement), work);
    } finally {
      this.#guarded(() => this.#tracker.endNode(node, this.#clock.now()));
    }
    if (!node.done) {
      await new Promise<void>((resolve) => {
        node.onDone = resolve;
      });
    }
    return { value, usage: usageOfNode(node, this.settings) };
  }

  onCall(listener: CallListener): () => void {
    return this.#callListeners.add(listener);
  }

  /** Runs `action` once every span that has ended has been passed on. */
  afterHeld(action: () => void, shuttingDown: boolean): void {
    this.#calls.hurry(this.#clock.now());
    const own = (): void => this.#heldSpans.afterHeld(action, shuttingDown);
    if (this.#previous) this.#previous.afterHeld(own, shuttingDown);
    else own();
  }

  /** Runs `action` once every span that has ended is in the metrics. */
  afterAnswers(action: () => void, shuttingDown: boolean): void {
    const own = (): void => this.#afterOwnAnswers(action, shuttingDown);
    if (this.#previous) this.#previous.afterAnswers(own, shuttingDown);
    else own();
  }

  #afterOwnAnswers(action: () => void, shuttingDown: boolean): void {
    const own = (): void => {
      if (shuttingDown) this.#calls.cutAbandoned(this.#clock.now());
      this.#engine.afterAnswers(action);
    };
    if (!this.#calls.waiting) own();
    else this.#flushes.push({ at: this.#calls.hurry(this.#clock.now()), action: own });
    this.#keepDeadlines();
  }

  #expectAnswers(): void {
    if (this.#exiting) this.#calls.stopWaiting(this.#clock.now());
    this.#engine.expectAnswers();
    this.#keepDeadlines();
  }

  #keepDeadlines(): void {
    if (this.#calls.waiting || this.#flushes.length > 0) {
      this.#stopTimer ??= this.#clock.every(DEADLINE_STEP_MILLIS, () => this.#onDeadlineStep(), true);
    } else if (this.#stopTimer) {
      this.#stopTimer();
      this.#stopTimer = undefined;
    }
  }

  #onDeadlineStep(): void {
    const time = this.#clock.now();
    this.#guarded(() => this.#calls.expire(time));
    while ((this.#flushes[0]?.at ?? Infinity) <= time) this.#flushes.shift()?.action();
    this.#expectAnswers();
  }

  stop(): Promise<void> {
    this.#stopped ??= this.#stop();
    return this.#stopped;
  }

  async #stop(): Promise<void> {
    const exported = this.#otlp?.shutdown();
    await Promise.all([
      new Promise<void>((resolve) => this.afterHeld(resolve, true)),
      new Promise<void>((resolve) => this.afterAnswers(resolve, true)),
      exported,
    ]);
    this.#stopWatching?.();
    this.#onExit();
    process.off('exit', this.#onExit);
    this.#observed.useMeter(undefined);
    if (shared.runtime === this) shared.runtime = undefined;
    await this.#engine.stop();
  }

  readonly #onExit = (): void => {
    this.#exiting = true;
    this.#guarded(() => this.#calls.stopWaiting(this.#clock.now()));
    this.#guarded(() => this.#engine.exit());
    this.#heldSpans.handOver();
  };

  #lacksProviders(): boolean {
    return !this.stopping && !this.#attached && !shared.wiredByHand && !this.#meterProvider;
  }

  #guarded(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.#report(error);
    }
  }

  #report(error: unknown): void {
    this.#engine.warn(problemOf(error, 'internal_error'));
  }
}
