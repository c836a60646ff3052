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
}

export function hasErrorStatus({ status }: SpanRecord): boolean {
  return status?.code === STATUS_ERROR;
}
