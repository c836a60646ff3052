/** Other programs' attributes may hold anything, so each is checked where it is read. */
export type Attributes = Readonly<Record<string, unknown>>;

/** As OpenTelemetry's JavaScript API numbers them. */
export const SpanKind = { INTERNAL: 0, SERVER: 1, CLIENT: 2, PRODUCER: 3, CONSUMER: 4 } as const;
const STATUS_ERROR = 2;

/** A span as a plain record. An SDK's own span is one, and goes on changing while it is open. */
export interface SpanRecord {
  readonly name: string;
  readonly kind: number;
  readonly attributes: Attributes;
  readonly status?: { readonly code: number };
  readonly served?: Served;
  /** It is no span, but a POST as the process itself sees it. */
  readonly wire?: Wire;
}

/** It changes while the request is open. Times are on the monotonic clock. */
export interface Wire {
  /** The size of what was sent. */
  bytes?: number;
  headersAt?: number;
  firstByteAt?: number;
  /** Its answer's length came with the headers, so that is no stream. */
  sized?: boolean;
  /** Its answer began and then stopped, most likely because nobody reads it. */
  silent?: boolean;
}

/** What a model server on this machine says of a request that it has finished. Times are on the monotonic clock. */
export interface Served {
  /** Any text that is the same for the requests of one batch. */
  server: string;
  /** Its GPUs, as an index into the `servers` that have `devices`, from 1. Default: the busy ones. */
  group?: number;
  /** It waited until then. */
  runsFrom: number;
  /** It read its prompt until then, with this weight against a decoding request's 1. */
  prefill?: { until: number; weight: number };
}

export function hasErrorStatus({ status }: SpanRecord): boolean {
  return status?.code === STATUS_ERROR;
}
