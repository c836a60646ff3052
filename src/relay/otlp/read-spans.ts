import type { Attributes, SpanRecord } from '../../calls/span.ts';
import { Refusal } from '../refusal.ts';
import { type Cursor, type Encoding, skip } from './encoding.ts';
import {
  ANY_VALUE,
  EVENT,
  type Field,
  KEY_VALUE,
  REQUESTS,
  RESOURCE,
  RESOURCE_SPANS,
  SCOPE_SPANS,
  type Shape,
  SPAN,
  SPAN_STATUS,
} from './shapes.ts';
import { Envelope } from './write-spans.ts';

/** Of a request's resources, scopes and spans together. */
export const MAX_PARTS = 100_000;
/** Of one span's or resource's attributes, and of a span's events. The SDKs' own limit on each is 128. */
export const MAX_ATTRIBUTES = 10_000;
/** Other senders get their turn after this much of a request. */
const SLICE_BYTES = 256 * 1024;

/** A span as it arrived. Times are in milliseconds since the epoch, and attributes that nest are left out. */
export interface ReceivedSpan extends SpanRecord {
  traceId: string;
  spanId: string;
  parentSpanId: string;
  start: number;
  end: number;
  events: { name: string; time: number }[];
  resource: Attributes;
  bytes: Buffer;
  /** Its scope's. */
  envelope: Envelope;
}

type Writable<T> = { -readonly [Key in keyof T]: T[Key] };

/** Checks a whole request, and gives its spans in order. */
export async function readSpans(body: Buffer, encoding: Encoding): Promise<ReceivedSpan[]> {
  const cursor = encoding.cursor(body);
  const spans: ReceivedSpan[] = [];
  let parts = 0;
  let pauseAt = SLICE_BYTES;
  const read = async (shape: Shape, outer: Envelope | undefined, resource: Record<string, unknown>): Promise<void> => {
    const from = cursor.at;
    const envelope = new Envelope(encoding, outer);
    cursor.enter();
    for (let field = cursor.next(shape); field; field = cursor.next(shape)) {
      if (field.repeated && ++parts > MAX_PARTS) throw tooMany(`A request has more than ${MAX_PARTS} spans`);
      if (field.type === SPAN) spans.push(readSpan(cursor, body, envelope, resource));
      else if (field.type === SCOPE_SPANS) await read(SCOPE_SPANS, envelope, resource);
      else if (field.type === RESOURCE_SPANS) await read(RESOURCE_SPANS, envelope, {});
      else if (field.type === RESOURCE) readResource(cursor, resource);
      else skip(cursor, field.type);
      if (cursor.at < pauseAt) continue;
      pauseAt = cursor.at + SLICE_BYTES;
      await new Promise((resolve) => setImmediate(resolve));
    }
    envelope.message = body.subarray(from, cursor.at);
  };
  await read(REQUESTS.traces, undefined, {});
  return spans;
}

function tooMany(what: string): Refusal {
  return new Refusal('too_large', what);
}

function readResource(cursor: Cursor, into: Record<string, unknown>): void {
  cursor.enter();
  for (let count = 1; cursor.next(RESOURCE); count++) {
    if (count > MAX_ATTRIBUTES) throw tooMany(`A resource has more than ${MAX_ATTRIBUTES} attributes`);
    readAttribute(cursor, into);
  }
}

function readSpan(cursor: Cursor, body: Buffer, envelope: Envelope, resource: Attributes): ReceivedSpan {
  const from = cursor.at;
  const attributes: Record<string, unknown> = {};
  const span: Writable<ReceivedSpan> = {
    traceId: '',
    spanId: '',
    parentSpanId: '',
    name: '',
    kind: 0,
    start: 0,
    end: 0,
    attributes,
    status: undefined,
    events: [],
    resource,
    bytes: body,
    envelope,
  };
  let count = 0;
  cursor.enter();
  for (let field = cursor.next(SPAN); field; field = cursor.next(SPAN)) {
    if (field.type === KEY_VALUE) {
      readAttribute(cursor, attributes);
      count++;
    } else readSpanField(cursor, field, span);
    if (Math.max(count, span.events.length) > MAX_ATTRIBUTES) {
      throw tooMany(`A span has more than ${MAX_ATTRIBUTES} attributes or events`);
    }
  }
  span.bytes = body.subarray(from, cursor.at);
  return span;
}

function readSpanField(cursor: Cursor, { name, type }: Field, span: Writable<ReceivedSpan>): void {
  if (name === 'traceId') span.traceId = cursor.id(16);
  else if (name === 'spanId' || name === 'parentSpanId') span[name] = cursor.id(8);
  else if (name === 'name') span.name = cursor.text();
  // OTLP counts from an unspecified kind, which may be taken as internal.
  else if (name === 'kind') span.kind = Math.max(0, cursor.integer() - 1);
  else if (name === 'startTimeUnixNano') span.start = cursor.time();
  else if (name === 'endTimeUnixNano') span.end = cursor.time();
  else if (type === EVENT) span.events.push(readEvent(cursor));
  else if (type !== SPAN_STATUS) skip(cursor, type);
  else for (cursor.enter(); cursor.next(SPAN_STATUS); ) span.status = { code: cursor.integer() };
}

function readEvent(cursor: Cursor): ReceivedSpan['events'][number] {
  const event = { name: '', time: 0 };
  cursor.enter();
  for (let field = cursor.next(EVENT); field; field = cursor.next(EVENT)) {
    if (field.type === 'text') event.name = cursor.text();
    else if (field.type === 'time') event.time = cursor.time();
    else skip(cursor, field.type);
  }
  return event;
}

function readAttribute(cursor: Cursor, into: Record<string, unknown>): void {
  let key = '';
  let value: unknown;
  cursor.enter();
  for (let field = cursor.next(KEY_VALUE); field; field = cursor.next(KEY_VALUE)) {
    if (field.type === 'text') key = cursor.text();
    else value = readValue(cursor);
  }
  if (value !== undefined) into[key] = value;
}

function readValue(cursor: Cursor): unknown {
  let value: unknown;
  cursor.enter();
  for (let field = cursor.next(ANY_VALUE); field; field = cursor.next(ANY_VALUE)) {
    const { type } = field;
    if (type === 'text') value = cursor.text();
    else if (type === 'integer' || type === 'double' || type === 'boolean') value = cursor[type]();
    else skip(cursor, type);
  }
  return value;
}
