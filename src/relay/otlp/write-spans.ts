import { type Encoding, skip, type Value } from './encoding.ts';
import { type Field, KEY_VALUE, REQUESTS, RESOURCE_SPANS, SCOPE_SPANS, SPAN } from './shapes.ts';

/** What a request, a resource and a scope each hold. */
const CONTENTS = [
  REQUESTS.traces.field('resourceSpans'),
  RESOURCE_SPANS.field('scopeSpans'),
  SCOPE_SPANS.field('spans'),
];
const ATTRIBUTES = SPAN.field('attributes');

/** One of the messages around a span: its scope's, its resource's or its request's. */
export class Envelope {
  readonly encoding: Encoding;
  readonly outer: Envelope | undefined;
  /** With all its contents, until they are taken out. */
  message: Buffer = Buffer.alloc(0);
  readonly #level: number;
  #emptied = false;

  constructor(encoding: Encoding, outer: Envelope | undefined) {
    this.encoding = encoding;
    this.outer = outer;
    this.#level = outer ? outer.#level + 1 : 0;
  }

  get request(): Envelope {
    return this.outer?.request ?? this;
  }

  /** Lets go of the request's body. Returns how many bytes are kept that were not before. */
  empty(): number {
    if (this.#emptied) return 0;
    this.#emptied = true;
    this.message = this.encoding.part(this.message, CONTENTS[this.#level] as Field).rest;
    return this.message.length + (this.outer?.empty() ?? 0);
  }

  around(contents: readonly Buffer[]): Buffer {
    this.empty();
    return this.encoding.join(this.message, CONTENTS[this.#level] as Field, contents);
  }
}

/** A span or a larger part of a request. */
export interface Enclosed {
  bytes: Buffer;
  envelope: Envelope;
}

/** The body of a request with only these of its spans. */
export function writeSpans(parts: readonly Enclosed[]): Buffer {
  const contents = new Map<Envelope, Buffer[]>();
  for (const { bytes, envelope } of parts) {
    if (!contents.get(envelope)?.push(bytes)) contents.set(envelope, [bytes]);
  }
  const wrapped: Enclosed[] = [];
  for (const [envelope, inside] of contents) {
    const bytes = envelope.around(inside);
    if (!envelope.outer) return bytes;
    wrapped.push({ bytes, envelope: envelope.outer });
  }
  return writeSpans(wrapped);
}

/** A span's bytes with these attributes, in place of any of the same names. One that is `undefined` is only removed. */
export function withAttributes({ bytes, envelope }: Enclosed, given: Record<string, Value | undefined>): Buffer {
  const { encoding } = envelope;
  const { rest, elements } = encoding.part(bytes, ATTRIBUTES);
  const attributes = elements.filter((element) => !Object.hasOwn(given, keyOf(element, encoding)));
  for (const [key, value] of Object.entries(given)) {
    if (value !== undefined) attributes.push(encoding.attribute(key, value));
  }
  return encoding.join(rest, ATTRIBUTES, attributes);
}

function keyOf(attribute: Buffer, encoding: Encoding): string {
  const cursor = encoding.cursor(attribute);
  cursor.enter();
  for (let field = cursor.next(KEY_VALUE); field; field = cursor.next(KEY_VALUE)) {
    if (field.type === 'text') return cursor.text();
    skip(cursor, field.type);
  }
  return '';
}
