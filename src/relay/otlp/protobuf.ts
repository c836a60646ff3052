import { Reader, Writer } from 'protobufjs/minimal.js';
import { Refusal } from '../refusal.ts';
import { type Cursor, type Encoding, isCount, MAX_DEPTH, TEXT_READ_BYTES, tooDeep, type Value } from './encoding.ts';
import type { Field, Scalar, Shape } from './shapes.ts';

const [VARINT, FIXED_64, SIZED] = [0, 1, 2];
const WIRE_TYPES: Record<Scalar, number> = {
  text: SIZED,
  id: SIZED,
  integer: VARINT,
  boolean: VARINT,
  double: FIXED_64,
  time: FIXED_64,
};

const tag = (number: number, wireType: number): number => (number << 3) | wireType;

/** `next` finds where each value ends, so nothing else can read out of bounds. */
class ProtobufCursor implements Cursor {
  at = 0;
  readonly #bytes: Buffer;
  readonly #reader: Reader;
  /** Where the value ahead ends, and where each message around it does. */
  #end: number;
  readonly #ends: number[] = [];

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.#reader = new Reader(bytes);
    this.#end = bytes.length;
  }

  enter(): void {
    if (this.#ends.push(this.#end) > MAX_DEPTH) throw tooDeep();
  }

  next(shape: Shape): Field | undefined {
    const reader = this.#reader;
    reader.pos = this.at;
    reader.len = this.#ends[this.#ends.length - 1] ?? 0;
    try {
      while (reader.pos < reader.len) {
        const key = reader.tag();
        const wireType = key & 7;
        const field = shape.byNumber[key >>> 3];
        if (!field) {
          reader.skipType(wireType, 0, key >>> 3);
          continue;
        }
        if (wireType !== (typeof field.type === 'string' ? WIRE_TYPES[field.type] : SIZED)) {
          throw new Error(`${field.name} has the wrong type`);
        }
        const size = wireType === SIZED ? reader.size() : 8;
        this.at = reader.pos;
        if (wireType === VARINT) reader.uint32();
        else reader.skip(size);
        this.#end = reader.pos;
        return field;
      }
    } catch (error) {
      throw new Refusal('malformed', `The request is not OTLP in protobuf: ${(error as Error).message}`);
    }
    this.at = reader.pos;
    this.#ends.pop();
    return undefined;
  }

  text(): string {
    const from = this.#take();
    return this.#bytes.toString('utf8', from, Math.min(this.at, from + TEXT_READ_BYTES));
  }

  id(bytes: number): string {
    const from = this.#take();
    if (this.at === from || this.at - from === bytes) return this.#bytes.toString('hex', from, this.at);
    throw new Refusal('malformed', `An id has ${this.at - from} bytes, not ${bytes}`);
  }

  integer(): number {
    this.#reader.pos = this.#take();
    if (this.at - this.#reader.pos < 5) return this.#reader.uint32();
    const { low, high } = this.#reader.int64();
    return high * 2 ** 32 + (low >>> 0);
  }

  double(): number {
    return this.#bytes.readDoubleLE(this.#take());
  }

  boolean(): boolean {
    return this.integer() !== 0;
  }

  time(): number {
    const from = this.#take();
    return (this.#bytes.readUInt32LE(from + 4) * 2 ** 32 + this.#bytes.readUInt32LE(from)) / 1e6;
  }

  skipScalar(): void {
    this.#take();
  }

  #take(): number {
    const from = this.at;
    this.at = this.#end;
    return from;
  }
}

/** Node.js's writer makes a Buffer. */
const finished = (writer: Writer): Buffer => writer.finish() as Buffer;

function writeValue(writer: Writer, value: Value, whole: boolean): void {
  if (typeof value === 'string') writer.uint32(tag(1, SIZED)).string(value);
  else if (typeof value === 'boolean') writer.uint32(tag(2, VARINT)).bool(value);
  else if (typeof value === 'number' && whole) writer.uint32(tag(3, VARINT)).int64(Math.round(value));
  else if (typeof value === 'number') writer.uint32(tag(4, FIXED_64)).double(value);
  else {
    writer.uint32(tag(5, SIZED)).fork();
    for (const each of value) {
      writeValue(writer.uint32(tag(1, SIZED)).fork(), each, whole);
      writer.ldelim();
    }
    writer.ldelim();
  }
}

export const PROTOBUF: Encoding = {
  contentType: 'application/x-protobuf',

  cursor: (message) => new ProtobufCursor(message),

  part(message, { number }) {
    const reader = new Reader(message);
    const [others, elements]: [Buffer[], Buffer[]] = [[], []];
    let from = 0;
    while (reader.pos < reader.len) {
      const start = reader.pos;
      const key = reader.tag();
      if (key !== tag(number, SIZED)) {
        reader.skipType(key & 7, 0, key >>> 3);
        continue;
      }
      if (start > from) others.push(message.subarray(from, start));
      const size = reader.size();
      from = reader.skip(size).pos;
      elements.push(message.subarray(from - size, from));
    }
    return { rest: Buffer.concat([...others, message.subarray(from)]), elements };
  },

  join(rest, { number }, elements) {
    const writer = Writer.create();
    for (const element of elements) writer.uint32(tag(number, SIZED)).bytes(element);
    return Buffer.concat([rest, writer.finish()]);
  },

  attribute(key, value) {
    const writer = Writer.create().uint32(tag(1, SIZED)).string(key).uint32(tag(2, SIZED)).fork();
    writeValue(writer, value, isCount(key));
    return finished(writer.ldelim());
  },

  answer(refusal) {
    const writer = Writer.create();
    if (refusal) writer.uint32(tag(1, VARINT)).int32(refusal.grpcCode).uint32(tag(2, SIZED)).string(refusal.message);
    return finished(writer);
  },
};
