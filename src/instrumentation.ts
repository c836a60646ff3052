import { isDeepStrictEqual } from 'node:util';
import type { MeterProvider, TracerProvider } from '@opentelemetry/api';
import type { GpuUsage } from './calls/attributes.ts';
import type { GpuStatus } from './engine/health.ts';
import { now } from './model/clock.ts';
import { PACKAGE_NAME, PACKAGE_VERSION } from './model/package-info.ts';
import { messageOf, problem } from './model/problems.ts';
import type { Device, SensorValues } from './model/reading.ts';
import { boolean } from './options/parsers.ts';
import { DEFAULTS, parseOptions } from './options/settings.ts';
import type { GpuOptions } from './options/types.ts';
import { readVariables, sdkDisabled } from './options/variables.ts';
import type { CallListener } from './otel/call-listeners.ts';
import { Runtime } from './otel/runtime.ts';
import type { SamplerLike, SpanProcessorLike } from './otel/sdk/internals.ts';
import { type SharedRuntime, shared } from './otel/sdk/shared.ts';
import { wrapSampler, wrapSpanProcessor } from './otel/sdk/wiring.ts';
import type { Settings } from './otel/settings.ts';

/** One poll of one GPU, as its sensors gave it. */
export interface GpuReading extends SensorValues {
  /** Milliseconds since the epoch. */
  timestamp: number;
  device: Device;
  simulated?: true;
}

interface Subscription {
  listener: CallListener;
  stop?: () => void;
}

export interface GpuInstrumentationConfig extends GpuOptions {
  /** `false` starts nothing until `enable()` is called. Default: `true`. */
  enabled?: boolean;
}

/** Measures inference spans. Make one with `registerGpuInstrumentation()`, or give one to an SDK's `instrumentations`. */
export class GpuInstrumentation {
  readonly instrumentationName: string = PACKAGE_NAME;
  readonly instrumentationVersion: string = PACKAGE_VERSION;
  #config: GpuInstrumentationConfig = {};
  #options: Partial<Settings> = {};
  #providers: Pick<Settings, 'tracerProvider' | 'meterProvider'> = {};
  #runtime: SharedRuntime | undefined;
  /** `onCall`'s listeners, which pass from one registration to the next. */
  readonly #subscriptions = new Set<Subscription>();

  /** Throws a TypeError if an option is wrong. */
  constructor(config: GpuInstrumentationConfig = {}) {
    this.setConfig(config);
    if (this.#config.enabled !== false) this.enable();
  }

  /** Resolves with `status()` once it is known whether there is a GPU to measure. */
  async ready(): Promise<GpuStatus> {
    await this.#runtime?.engine.ready();
    return this.status();
  }

  status(): GpuStatus {
    if (this.#runtime) return this.#runtime.status();
    const disabled = sdkDisabled(process.env) && { reason: problem('disabled', 'OTEL_SDK_DISABLED is true') };
    return { state: 'stopped', ...disabled, warnings: [], devices: [] };
  }

  /**
   * Measures `work` with no tracer. `usage` is `undefined` where there is no GPU.
   *
   * The totals are `usage['gpu.energy.subtree_joules']` and `usage['gpu.cost.subtree_amount']`. If `work` makes a
   * model span, that takes the share, and `gpu.energy.joules` and `gpu.cost.amount` are about 0.
   */
  async measure<T>(work: () => T): Promise<{ value: Awaited<T>; usage: GpuUsage | undefined }> {
    await this.ready();
    return this.#runtime?.stopping === false ? this.#runtime.measure(work) : { value: await work(), usage: undefined };
  }

  /** Calls `listener` with every reading, until the function that this returns is called. */
  onReading(listener: (reading: GpuReading) => void): () => void {
    const runtime = this.#runtime;
    if (!runtime) return () => {};
    const marked = runtime.settings.simulate && ({ simulated: true } as const);
    return runtime.engine.onReading((reading, { index, uuid, name }) => {
      const {
        uuid: _,
        time,
        timing,
        counterVerdict,
        warmingUp,
        callMillis,
        cpuMillis,
        samples,
        resting,
        ringUntested,
        dormant,
        reset,
        ...values
      } = structuredClone(reading);
      const timestamp = Date.now() - (now() - time);
      const result: unknown = listener({ timestamp, device: { index, uuid, name }, ...values, ...marked });
      if (!(result instanceof Promise)) return;
      result.catch((error) => {
        runtime.engine.health.warn(problem('callback_failed', `An onReading listener threw: ${messageOf(error)}`));
      });
    });
  }

  /**
   * Calls `listener` once with each finished call, sampled or not, until the function that this returns is called.
   * That is a moment after the call's end; `shutdown()` waits for the last, but not for what `listener` returns.
   */
  onCall(listener: CallListener): () => void {
    if (typeof listener !== 'function') throw new TypeError(`${PACKAGE_NAME}: onCall takes a function`);
    const subscription: Subscription = { listener };
    this.#subscriptions.add(subscription);
    this.#subscribe(subscription);
    return () => {
      this.#subscriptions.delete(subscription);
      subscription.stop?.();
    };
  }

  /** Passes on the spans that are held, and stops measuring in this process. */
  async shutdown(): Promise<void> {
    await this.#runtime?.stop();
  }

  /** For wiring by hand: holds spans on their way to `processor`. Turns automatic attachment off. */
  wrapSpanProcessor(processor: SpanProcessorLike): SpanProcessorLike {
    return wrapSpanProcessor(processor);
  }

  /** For wiring by hand: lets the inference spans that `sampler` drops take their share all the same. */
  wrapSampler<Sampler extends SamplerLike>(sampler: Sampler): Pick<Sampler, keyof SamplerLike> {
    return wrapSampler(sampler);
  }

  // The rest is OpenTelemetry's Instrumentation interface.

  enable(): void {
    if (sdkDisabled(process.env) || this.#runtime?.stopping === false) return;
    const variables = readVariables(process.env);
    const settings = { ...DEFAULTS, ...variables.settings, ...this.#options };
    const running = shared.runtime?.stopping === false ? shared.runtime : undefined;
    const runtime = running ?? new Runtime(settings);
    this.#runtime = runtime;
    if (running) this.#warnOfDifferences(running);
    else if (runtime instanceof Runtime) runtime.start();
    // After the start, where otlp sets up the logger that OTEL_LOG_LEVEL asks for.
    for (const warning of variables.warnings) runtime.engine.health.warn(warning);
    runtime.useProviders(this.#providers);
    for (const subscription of this.#subscriptions) this.#subscribe(subscription);
  }

  disable(): void {
    void this.shutdown();
  }

  setTracerProvider(tracerProvider: TracerProvider): void {
    this.#providers.tracerProvider = tracerProvider;
    this.#runtime?.useProviders({ tracerProvider });
  }

  setMeterProvider(meterProvider: MeterProvider): void {
    this.#providers.meterProvider = meterProvider;
    this.#runtime?.useProviders({ meterProvider });
  }

  getConfig(): GpuInstrumentationConfig {
    return { ...this.#config, enabled: this.#runtime?.stopping === false };
  }

  /** The options take effect at the next `enable()`. */
  setConfig(config: GpuInstrumentationConfig): void {
    const isObject = typeof config === 'object' && config !== null && !Array.isArray(config);
    const { enabled, ...options } = isObject ? config : {};
    try {
      if (enabled !== undefined) boolean(enabled, 'enabled');
      this.#options = parseOptions(isObject ? options : config);
    } catch (error) {
      throw new TypeError(`${PACKAGE_NAME}: ${messageOf(error)}`);
    }
    this.#config = { ...options, enabled };
    if (this.#runtime?.stopping === false) this.#warnOfDifferences(this.#runtime);
  }

  #subscribe(subscription: Subscription): void {
    const runtime = this.#runtime;
    if (runtime && !runtime.onCall) {
      runtime.engine.health.warn(problem('options_differ', 'Release 0.1.0 was registered first, and has no onCall'));
    }
    // An earlier registration keeps its listener, since it may still be shutting down with calls to tell of.
    const { listener } = subscription;
    subscription.stop = runtime?.onCall?.((call) =>
      this.#subscriptions.has(subscription) ? listener(call) : undefined,
    );
  }

  #warnOfDifferences({ settings, engine }: SharedRuntime): void {
    // A reloaded module brings the same predicate as a new function.
    const comparable = (value: unknown): unknown => (typeof value === 'function' ? String(value) : value);
    const differing = (Object.keys(this.#options) as (keyof Settings)[]).filter(
      (name) => !isDeepStrictEqual(comparable(this.#options[name]), comparable(settings[name])),
    );
    if (differing.length === 0) return;
    engine.health.warn(problem('options_differ', `It was registered again with another ${differing.join(', ')}`));
  }
}

/** Starts measuring inference spans, before or after the application's SDK starts. Throws if an option is wrong. */
export function registerGpuInstrumentation(options: GpuOptions = {}): GpuInstrumentation {
  return new GpuInstrumentation(options);
}
