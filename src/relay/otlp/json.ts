import { Refusal } from '../refusal.ts';
import { type Cursor, type Encoding, isCount, MAX_DEPTH, TEXT_READ_BYTES, tooDeep, type Value } from './encoding.ts';
import { ARRAY, JsonScanner, OBJECT, QUOTE } from './json-scanner.ts';
import type { Field, Shape } from './shapes.ts';

const NULL = 'n'.charCodeAt(0);
const [COMMA, CLOSING] = [Buffer.from(','), Buffer.from(']}')];
const NUMBER_BYTES = 64;

class JsonCursor extends JsonScanner implements Cursor {
  /** For each message that is open, the repeated field whose elements are being read. */
  readonly #lists: (Field | undefined)[] = [];

  enter(): void {
    this.open(OBJECT);
    if (this.#lists.push(undefined) > MAX_DEPTH) throw tooDeep();
  }

  next(shape: Shape): Field | undefined {
    const top = this.#lists.length - 1;
    for (;;) {
      const list = this.#lists[top];
      if (list && this.more(ARRAY)) return list;
      this.#lists[top] = undefined;
      if (!this.more(OBJECT)) break;
      const field = shape.byName.get(this.key());
      if (!field || this.peek() === NULL) this.skip();
      else if (!field.repeated) return field;
      else {
        this.open(ARRAY);
        this.#lists[top] = field;
      }
    }
    this.#lists.pop();
    return undefined;
  }

  text(): string {
    return this.string(TEXT_READ_BYTES);
  }

  id(bytes: number): string {
    const id = this.text();
    if (id === '' || (id.length === 2 * bytes && /^[\da-f]+$/i.test(id))) return id.toLowerCase();
    throw new Refusal(
      'malformed',
      `The ${bytes === 16 ? 'trace' : 'span'} id ${JSON.stringify(id.slice(0, 40))} is not ${2 * bytes} hexadecimal digits`,
    );
  }

  /** An enum that is given by its name is not a number, and so means nothing here. */
  integer(): number {
    return Number(this.#word());
  }

  double(): number {
    return Number(this.#word());
  }

  boolean(): boolean {
    return this.#word() === 'true';
  }

  time(): number {
    const nanos = Number(this.#word());
    if (nanos >= 0 && nanos <= 2 ** 64) return nanos / 1e6;
    throw new Refusal('malformed', 'A time is not a number of nanoseconds');
  }

  skipScalar(): void {
    if (this.peek() === OBJECT || this.peek() === ARRAY) throw this.unexpected('a string or a number');
    this.skip();
  }

  /** Numbers may come with quotes or without. */
  #word(): string {
    if (this.peek() === QUOTE) return this.string(NUMBER_BYTES);
    const from = this.at;
    this.skipScalar();
    return this.bytes.toString('latin1', from, Math.min(this.at, from + NUMBER_BYTES));
  }
}

function anyValue(value: Value, whole: boolean): object {
  if (typeof value === 'string') return { stringValue: value };
  if (typeof value === 'boolean') return { boolValue: value };
  if (typeof value === 'number') return whole ? { intValue: String(Math.round(value)) } : { doubleValue: value };
  return { arrayValue: { values: value.map((each) => anyValue(each, whole)) } };
}

const encoded = (value: object): Buffer => Buffer.from(JSON.stringify(value));

export const JSON_TEXT: Encoding = {
  contentType: 'application/json',

  cursor: (message) => new JsonCursor(message),

  /** `rest` is the object's opening and its other members, each with a comma after it. */
  part(message, { name }) {
    const scanner = new JsonScanner(message);
    const [others, elements]: [Buffer[], Buffer[]] = [[Buffer.from('{')], []];
    const skipped = (from: number): Buffer => {
      scanner.skip();
      return message.subarray(from, scanner.at);
    };
    for (scanner.open(OBJECT); scanner.more(OBJECT); ) {
      const from = scanner.at;
      if (scanner.key() !== name) others.push(skipped(from), COMMA);
      else if (scanner.peek() === NULL) scanner.skip();
      else for (scanner.open(ARRAY); scanner.more(ARRAY); ) elements.push(skipped(scanner.at));
    }
    return { rest: Buffer.concat(others), elements };
  },

  join(rest, { name }, elements) {
    const pieces = [rest, Buffer.from(`"${name}":[`)];
    for (const element of elements) {
      if (pieces.length > 2) pieces.push(COMMA);
      pieces.push(element);
    }
    pieces.push(CLOSING);
    return Buffer.concat(pieces);
  },

  attribute: (key, value) => encoded({ key, value: anyValue(value, isCount(key)) }),

  answer: (refusal) => encoded(refusal ? { code: refusal.grpcCode, message: refusal.message } : {}),
};
