import { Refusal } from '../refusal.ts';
import type { Field, Shape } from './shapes.ts';

/** Of messages in protobuf, as in Google's parsers, and of objects in JSON. */
export const MAX_DEPTH = 100;
/** No rule reads further into a text, and a prompt would otherwise be kept twice. */
export const TEXT_READ_BYTES = 1024;

export type Value = string | number | boolean | readonly string[];

/**
 * Moves through a message, checking it and copying nothing. After `next`, exactly one of the methods that read a value
 * must be called. Any of them may throw a `Refusal`.
 */
export interface Cursor {
  /** Where the value ahead starts or, once it has been read, where it ended. */
  readonly at: number;
  /** Goes into the message ahead. */
  enter(): void;
  /** The next known field, once for each element if it is repeated. At the message's end it leaves it. */
  next(shape: Shape): Field | undefined;
  text(): string;
  /** In lower-case hex, or empty. */
  id(bytes: number): string;
  integer(): number;
  double(): number;
  boolean(): boolean;
  /** Milliseconds since the epoch, to within a microsecond. */
  time(): number;
  skipScalar(): void;
}

/** A message's elements of one repeated field, and all else that it has. */
export interface Parted {
  rest: Buffer;
  elements: Buffer[];
}

/** Messages are taken apart and put together as bytes, so what is not understood is kept as it came. */
export interface Encoding {
  readonly contentType: string;
  cursor(message: Buffer): Cursor;
  /** `message` has been checked. `rest` is a copy, and only of use to `join`. */
  part(message: Buffer, field: Field): Parted;
  join(rest: Buffer, field: Field, elements: readonly Buffer[]): Buffer;
  attribute(key: string, value: Value): Buffer;
  /** The body of an answer: success, or a `google.rpc.Status`. */
  answer(refusal?: Refusal): Buffer;
}

/** Checks the value ahead, and passes over it. */
export function skip(cursor: Cursor, type: Field['type']): void {
  if (typeof type === 'string') {
    cursor.skipScalar();
    return;
  }
  cursor.enter();
  for (let field = cursor.next(type); field; field = cursor.next(type)) skip(cursor, field.type);
}

export function tooDeep(): Refusal {
  return new Refusal('malformed', `The request is nested more than ${MAX_DEPTH} deep`);
}

/** Counts are integers, and every other figure is a double even when it is whole, so that a backend sees one type. */
export function isCount(key: string): boolean {
  return key.endsWith('_bytes') || key.endsWith('.bytes_per_second');
}
