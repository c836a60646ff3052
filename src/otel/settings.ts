import type { Attributes, MeterProvider, SpanKind, TracerProvider } from '@opentelemetry/api';
import type { BackendOptions } from '../backends/backend.ts';
import type { Server } from '../calls/router.ts';
import type { Allocation } from '../ledger/usage.ts';
import type { EnergySource } from '../model/reading.ts';
import type { DeviceSelector } from '../poller/protocol/messages.ts';

export type SpanPredicate = (span: { name: string; kind: SpanKind; attributes: Attributes }) => boolean;

export interface OtlpOptions {
  /** The base URL, to which `/v1/traces` and `/v1/metrics` are added. Default: `OTEL_EXPORTER_OTLP_ENDPOINT`. */
  endpoint?: string;
  headers?: Record<string, string>;
  /** Default: `OTEL_EXPORTER_OTLP_PROTOCOL`, else `'http/protobuf'`. */
  protocol?: 'http/protobuf' | 'http/json';
}

/** The options, checked and in their clean form. */
export interface Settings extends BackendOptions {
  spans: 'inference' | 'all' | SpanPredicate;
  devices?: DeviceSelector[];
  servers: Server[];
  allocation: Allocation;
  awaitStreamsMillis: number;
  deviceMetrics: boolean;
  metricAttributes: string[];
  pollIntervalMillis?: number;
  energySource: 'auto' | EnergySource;
  idleWatts?: number;
  pricePerKwh?: number;
  pricePerGpuHour?: number;
  gramsCo2PerKwh?: number;
  otlp: OtlpOptions | false;
  simulate: boolean;
  socketPath?: string | false;
  tracerProvider?: TracerProvider | TracerProvider[];
  meterProvider?: MeterProvider;
}
