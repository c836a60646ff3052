// Spans as other programs send them. Times are on the monotonic clock.
import { now } from '../../src/model/clock.ts';
import { type Encoding, schema } from './otlp.ts';

const KINDS = { internal: 1, server: 2, client: 3 };

export interface Sent {
  name: string;
  start: number;
  end: number;
  kind?: keyof typeof KINDS;
  traceId?: string;
  spanId?: string;
  parentSpanId?: string;
  attributes?: Record<string, unknown>;
  events?: Record<string, number>;
}

let lastId = 0;
const newId = (digits: number) => (++lastId).toString(16).padStart(digits, 'a');

/** Gives a span its ids. */
export function span<Given extends Sent>(given: Given, parent?: Sent) {
  return { traceId: parent?.traceId ?? newId(32), spanId: newId(16), parentSpanId: parent?.spanId, ...given };
}

export interface Phases {
  start: number;
  end: number;
  runsFrom?: number;
  firstToken?: number;
  inputTokens?: number;
  outputTokens?: number;
}

export function vllmSpan(phases: Phases, parent?: Sent) {
  const { start, end, runsFrom = start, firstToken = runsFrom + 1, inputTokens = 1, outputTokens = 10 } = phases;
  const attributes = {
    'gen_ai.usage.prompt_tokens': inputTokens,
    'gen_ai.usage.completion_tokens': outputTokens,
    'gen_ai.latency.time_in_queue': (runsFrom - start) / 1000,
    'gen_ai.latency.time_to_first_token': (firstToken - start) / 1000,
    'gen_ai.latency.e2e': (end - start) / 1000,
    'gen_ai.latency.time_in_model_prefill': (firstToken - runsFrom) / 1000,
    'gen_ai.latency.time_in_model_decode': (end - firstToken) / 1000,
    'gen_ai.latency.time_in_model_inference': (end - runsFrom) / 1000,
  };
  return span({ name: 'llm_request', kind: 'server', start, end, attributes }, parent);
}

export function chatSpan({ start, end }: Phases, attributes: Sent['attributes'] = {}, parent?: Sent) {
  const usual = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'llama',
    'gen_ai.usage.output_tokens': 10,
    'server.address': '127.0.0.1',
    'server.port': 8000,
  };
  return span({ name: 'chat', kind: 'client', start, end, attributes: { ...usual, ...attributes } }, parent);
}

function anyValue(value: unknown) {
  if (typeof value === 'number') return Number.isInteger(value) ? { intValue: String(value) } : { doubleValue: value };
  return typeof value === 'boolean' ? { boolValue: value } : { stringValue: value };
}

const keyValues = (attributes = {}) =>
  Object.entries(attributes).flatMap(([key, value]) => (value === undefined ? [] : [{ key, value: anyValue(value) }]));

/** The body of an export. */
export function encodeSpans(spans: Sent[], encoding: Encoding, resource: Sent['attributes'] = {}): Buffer {
  const offset = Date.now() + 0.5 - now();
  const nanos = (time: number) => String(BigInt(Math.round((time + offset) * 1000)) * 1000n);
  const id = (hex?: string) => (hex && encoding === 'protobuf' ? Buffer.from(hex, 'hex') : hex);
  const encoded = spans.map((each) => ({
    traceId: id(each.traceId),
    spanId: id(each.spanId),
    parentSpanId: id(each.parentSpanId),
    name: each.name,
    kind: KINDS[each.kind ?? 'internal'],
    startTimeUnixNano: nanos(each.start),
    endTimeUnixNano: nanos(each.end),
    attributes: keyValues(each.attributes),
    events: Object.entries(each.events ?? {}).map(([name, time]) => ({ name, timeUnixNano: nanos(time) })),
  }));
  const scopeSpans = [{ scope: { name: 'sender' }, spans: encoded }];
  const request = { resourceSpans: [{ resource: { attributes: keyValues(resource) }, scopeSpans }] };
  if (encoding === 'json') return Buffer.from(JSON.stringify(request));
  const type = schema.lookupType('Traces');
  return Buffer.from(type.encode(type.fromObject(request)).finish());
}
