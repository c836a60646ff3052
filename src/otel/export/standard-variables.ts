// The standard OTEL_* variables that only NodeSDK would read, and those that the SDK's parts read without a check.
import { DiagConsoleLogger, diag, type TextMapPropagator } from '@opentelemetry/api';
import {
  CompositePropagator,
  diagLogLevelFromString,
  W3CBaggagePropagator,
  W3CTraceContextPropagator,
} from '@opentelemetry/core';
import { B3InjectEncoding, B3Propagator } from '@opentelemetry/propagator-b3';
import type { BufferConfig } from '@opentelemetry/sdk-trace-base';
import { type Problem, problem } from '../../model/problems.ts';
import { registered } from '../sdk/internals.ts';
import type { OtlpOptions } from '../settings.ts';

export type Signal = 'traces' | 'metrics';

/** A timer takes anything longer for 1 ms. */
const LARGEST = 2 ** 31 - 1;

const PROPAGATORS = {
  tracecontext: () => new W3CTraceContextPropagator(),
  baggage: () => new W3CBaggagePropagator(),
  b3: () => new B3Propagator(),
  b3multi: () => new B3Propagator({ injectEncoding: B3InjectEncoding.MULTI_HEADER }),
};

/** In the specification, but not in the JavaScript SDK's parts. */
const UNSUPPORTED = [
  'OTEL_CONFIG_FILE',
  'OTEL_EXPERIMENTAL_CONFIG_FILE',
  'OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT',
  'OTEL_LINK_ATTRIBUTE_COUNT_LIMIT',
  'OTEL_METRICS_EXEMPLAR_FILTER',
];

/** Env files pass quotes on. An empty variable is unset. */
const textOf = (variable: string): string | undefined =>
  process.env[variable]?.replace(/^[\s'"]+|[\s'"]+$/g, '') || undefined;

const ownVariable = (signal: Signal | 'logs', setting: string): string =>
  `OTEL_EXPORTER_OTLP_${signal.toUpperCase()}_${setting}`;

export const hasEndpoint = (signal: Signal): boolean =>
  Boolean(textOf(ownVariable(signal, 'ENDPOINT')) ?? textOf('OTEL_EXPORTER_OTLP_ENDPOINT'));

/** A value that cannot be obeyed gives a warning, and the default. */
export class StandardVariables {
  readonly #warn: (warning: Problem) => void;

  constructor(warn: (warning: Problem) => void) {
    this.#warn = warn;
  }

  /** An application's own logger stays. */
  startLogging(): void {
    const level = this.#choice('OTEL_LOG_LEVEL', ['all', 'verbose', 'debug', 'info', 'warn', 'error', 'none']);
    if (level && !registered('diag')) diag.setLogger(new DiagConsoleLogger(), diagLogLevelFromString(level));
  }

  warnOfUnsupported(): void {
    for (const variable of UNSUPPORTED.filter(textOf)) this.#wrong(`${variable} is not supported`);
  }

  propagator(): TextMapPropagator {
    const known = Object.keys(PROPAGATORS) as (keyof typeof PROPAGATORS)[];
    const names = this.#choices('OTEL_PROPAGATORS', known) ?? ['tracecontext', 'baggage'];
    return new CompositePropagator({ propagators: names.map((name) => PROPAGATORS[name]()) });
  }

  /** @param others exporters that the caller provides itself. */
  exporters(signal: Signal, ...others: string[]): string[] {
    return this.#choices(`OTEL_${signal.toUpperCase()}_EXPORTER`, ['otlp', 'console', ...others]) ?? ['otlp'];
  }

  protocol(signal: Signal): OtlpOptions['protocol'] {
    const known = ['http/protobuf', 'http/json'] as const;
    return this.#choice(ownVariable(signal, 'PROTOCOL'), known) ?? this.#choice('OTEL_EXPORTER_OTLP_PROTOCOL', known);
  }

  /** The exporters would put a signal's path after the query. `undefined` leaves them their default. */
  url(signal: Signal | 'logs', endpoint: string | undefined): string | undefined {
    const own = endpoint ? undefined : this.#url(ownVariable(signal, 'ENDPOINT'));
    if (own) return own.href;
    const base = endpoint ? new URL(endpoint) : this.#url('OTEL_EXPORTER_OTLP_ENDPOINT');
    if (base) base.pathname = `${base.pathname.replace(/(\/v1\/(traces|metrics))?\/*$/, '')}/v1/${signal}`;
    return base?.href;
  }

  exponentialHistograms(): boolean {
    const known = ['explicit_bucket_histogram', 'base2_exponential_bucket_histogram'];
    return this.#choice(ownVariable('metrics', 'DEFAULT_HISTOGRAM_AGGREGATION'), known) === known[1];
  }

  metricTimes(): { exportIntervalMillis: number; exportTimeoutMillis: number } {
    const exportIntervalMillis = this.#number('OTEL_METRIC_EXPORT_INTERVAL', 1, 60_000) ?? 60_000;
    const timeoutMillis = this.#timeout('OTEL_METRIC_EXPORT_TIMEOUT') ?? 30_000;
    return { exportIntervalMillis, exportTimeoutMillis: Math.min(exportIntervalMillis, timeoutMillis) };
  }

  /** The processor would read these itself, and with a batch size of 0 its flush never ends. */
  batching(): BufferConfig {
    return {
      scheduledDelayMillis: this.#number('OTEL_BSP_SCHEDULE_DELAY', 0, 5000),
      exportTimeoutMillis: this.#timeout('OTEL_BSP_EXPORT_TIMEOUT'),
      maxQueueSize: this.#number('OTEL_BSP_MAX_QUEUE_SIZE', 1, 2048),
      maxExportBatchSize: this.#number('OTEL_BSP_MAX_EXPORT_BATCH_SIZE', 1, 512),
    };
  }

  /** A timeout of 0 is no limit. */
  #timeout(variable: string): number | undefined {
    const millis = this.#number(variable, 0, 30_000);
    return millis === 0 ? LARGEST : millis;
  }

  #number(variable: string, least: number, ifWrong: number): number | undefined {
    const text = textOf(variable);
    if (text === undefined) return undefined;
    if (Number(text) >= least && Number(text) <= LARGEST) return Math.floor(Number(text));
    this.#wrong(`${variable} must be a number from ${least} to ${LARGEST}, not ${text}`);
    return ifWrong;
  }

  #url(variable: string): URL | undefined {
    const text = textOf(variable);
    if (text === undefined) return undefined;
    if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
    // It may hold a secret, so it is not repeated.
    this.#wrong(`${variable} must be an http or https URL`);
    return undefined;
  }

  #choice<Name extends string>(variable: string, known: readonly Name[]): Name | undefined {
    const text = textOf(variable);
    return text === undefined ? undefined : this.#among(variable, known, text.toLowerCase());
  }

  /** As in NodeSDK, a list that names nothing known is empty: data must not go where it was not meant to. */
  #choices<Name extends string>(variable: string, known: readonly Name[]): Name[] | undefined {
    const names = new Set(
      textOf(variable)
        ?.toLowerCase()
        .match(/[^\s,]+/g),
    );
    if (names.size === 0) return undefined;
    names.delete('none');
    return [...names].flatMap((name) => this.#among(variable, known, name) ?? []);
  }

  #among<Name extends string>(variable: string, known: readonly Name[], name: string): Name | undefined {
    const found = known.find((each) => each === name);
    if (!found) this.#wrong(`${variable} names ${name}, which is not one of ${known.join(', ')}`);
    return found;
  }

  #wrong(what: string): void {
    this.#warn(problem('invalid_variable', what));
  }
}
