import { fileURLToPath } from 'node:url';
import protobuf from 'protobufjs';
import { now } from './app/stand-in.mjs';

export const schema = protobuf.loadSync(fileURLToPath(new URL('otlp.proto', import.meta.url)));
const SPAN_KINDS = ['unspecified', 'internal', 'server', 'client', 'producer', 'consumer'];

export type Encoding = 'json' | 'protobuf';
export type Span = ReturnType<typeof plainSpan>;
export type Point = ReturnType<typeof plainPoint>;

function parse(type: string, body: Buffer, encoding: Encoding) {
  if (encoding === 'json') return JSON.parse(body.toString());
  const message = schema.lookupType(type);
  return message.toObject(message.decode(body), { longs: String });
}

function plainValue(value) {
  if (value.arrayValue) return (value.arrayValue.values ?? []).map(plainValue);
  if (value.intValue !== undefined) return Number(value.intValue);
  return value.doubleValue ?? value.stringValue ?? value.boolValue;
}

function plainAttributes(owner) {
  return Object.fromEntries((owner?.attributes ?? []).map(({ key, value }) => [key, plainValue(value ?? {})]));
}

function plainId(id): string | undefined {
  if (!id?.length) return undefined;
  return typeof id === 'string' ? id : Buffer.from(id).toString('hex');
}

function plainSpan(span, origin, wallOffset: number) {
  const attributes = plainAttributes(span);
  return {
    ...origin,
    name: span.name as string,
    kind: SPAN_KINDS[span.kind ?? 0],
    traceId: plainId(span.traceId),
    spanId: plainId(span.spanId),
    parentSpanId: plainId(span.parentSpanId),
    failed: span.status?.code === 2,
    /** On the stand-in's clock, as is `end`. */
    start: Number(span.startTimeUnixNano) / 1e6 - wallOffset,
    end: Number(span.endTimeUnixNano) / 1e6 - wallOffset,
    attributes,
    /** Only the attributes that this package adds. */
    gpu: Object.fromEntries(Object.entries(attributes).filter(([key]) => key.startsWith('gpu.'))),
  };
}

function instrumentOf(metric) {
  if (metric.sum) return metric.sum.isMonotonic ? 'counter' : 'up-down counter';
  return metric.gauge ? 'gauge' : 'histogram';
}

function plainPoint(point, metric, origin) {
  return {
    ...origin,
    name: metric.name as string,
    unit: (metric.unit ?? '') as string,
    instrument: instrumentOf(metric),
    attributes: plainAttributes(point),
    /** A histogram's sum. */
    value: Number(point.asDouble ?? point.asInt ?? point.sum),
    count: point.count === undefined ? undefined : Number(point.count),
    bounds: point.explicitBounds as number[] | undefined,
  };
}

function* byScope(resources, scopesKey: string, itemsKey: string) {
  const receivedAt = now();
  for (const entry of resources ?? []) {
    const resource = plainAttributes(entry.resource);
    for (const scope of entry[scopesKey] ?? []) {
      for (const item of scope[itemsKey] ?? []) yield [item, { resource, scope: scope.scope?.name, receivedAt }];
    }
  }
}

export function decodeSpans(body: Buffer, encoding: Encoding): Span[] {
  const wallOffset = Date.now() - now();
  const spans = byScope(parse('Traces', body, encoding).resourceSpans, 'scopeSpans', 'spans');
  return Array.from(spans, ([span, origin]) => plainSpan(span, origin, wallOffset));
}

export function decodePoints(body: Buffer, encoding: Encoding): Point[] {
  const metrics = byScope(parse('Metrics', body, encoding).resourceMetrics, 'scopeMetrics', 'metrics');
  return [...metrics].flatMap(([metric, origin]) =>
    ((metric.gauge ?? metric.sum ?? metric.histogram)?.dataPoints ?? []).map((point) =>
      plainPoint(point, metric, origin),
    ),
  );
}
