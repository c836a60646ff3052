import type { MeterProvider, TracerProvider } from '@opentelemetry/api';
import type { EnergySource } from '../model/reading.ts';
import type { OtlpOptions, SpanPredicate } from '../otel/settings.ts';

/** A model server on this machine. Give `address`, `model` or both. */
export interface ServerOptions {
  /** `host`, `host:port` or a URL. */
  address?: string;
  model?: string;
  /** The GPUs that it uses, by index, UUID or PCI address. */
  devices?: readonly (number | string)[];
  /** How many requests it runs at once; the rest are queued and take no share. Default: 1 for Ollama, else all. */
  maxConcurrent?: number;
  /** `false`: this address or model only forwards, as a gateway or tunnel does, so its calls get nothing. */
  local?: boolean;
}

/** Each plain option also reads `OTEL_INSTRUMENTATION_GPU_<NAME>`; code wins. */
export interface GpuOptions {
  /** Which spans are measured. Default: `'inference'`. */
  spans?: 'inference' | 'all' | SpanPredicate;
  /** Indices, UUIDs or PCI addresses. Default: what the `*_VISIBLE_DEVICES` variables allow. */
  devices?: readonly (number | string)[];
  /** @example [{ address: 'ollama:11434', devices: [0], maxConcurrent: 4 }] */
  servers?: readonly ServerOptions[];
  /** How one server's batch is split: by each call's prefill and decoding, or equally. Default: `'work'`. */
  allocation?: 'work' | 'time';
  /** How long a span that has ended waits for measured work still open beneath it, to total it. Default: 0. */
  awaitStreamsMillis?: number;
  /** `false` leaves out the metrics that carry `hw.id`, for all but one process of a host. Default: `true`. */
  deviceMetrics?: boolean;
  /** Keys, such as `tenant.id`, copied from the span or its nearest local ancestor to `gpu.inference.*`. */
  metricAttributes?: readonly string[];
  /** If given, it holds with no span open too. Default: 50 to 100 while spans are open, and up to 1000 while none is. */
  pollIntervalMillis?: number;
  /** With a source named, the others are never read. Default: `'auto'`. */
  energySource?: 'auto' | EnergySource;
  /** Default: learned for each GPU while it is idle. */
  idleWatts?: number;
  pricePerKwh?: number;
  pricePerGpuHour?: number;
  gramsCo2PerKwh?: number;
  /** For an application with no SDK: exports traces and metrics by OTLP. Default: `false`. */
  otlp?: boolean | OtlpOptions;
  /** A simulated GPU that works while a span is measured. Default: `false`. */
  simulate?: boolean;
  /** Where `otel-gpu serve --socket` listens, or `false` for a private poller. Default: one poller a user. */
  socketPath?: string | false;
  /** NVML's library file. Default: searched for. */
  libraryPath?: string;
  /** Whose GPUs to read. Default: NVIDIA's if there are any, else the discrete cards of the others. */
  vendors?: readonly ('nvidia' | 'amd' | 'intel')[];
  /** Where `/sys` is mounted, for AMD and Intel. Default: `'/sys'`. */
  sysfsPath?: string;
  /** One, or all those that have model spans. Default: the global one, whenever it is registered. */
  tracerProvider?: TracerProvider | readonly TracerProvider[];
  /** Default: the global one, whenever it is registered. */
  meterProvider?: MeterProvider;
}
