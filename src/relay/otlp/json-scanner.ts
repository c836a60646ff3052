// `JSON.parse` rounds 64-bit numbers, says nothing of where a value lies, and takes seconds and gigabytes for a large
// hostile text. This finds the values in the bytes, and checks them as strictly.
import { Refusal } from '../refusal.ts';
import { MAX_DEPTH, tooDeep } from './encoding.ts';

const code = (character: string): number => character.charCodeAt(0);
export const [QUOTE, OBJECT, ARRAY] = [code('"'), code('{'), code('[')];
const [BACKSLASH, COMMA, COLON, SPACE] = [code('\\'), code(','), code(':'), code(' ')];
/** `}` and `]` come two places after what they close. */
const CLOSES = 2;
const END = -1;

const table = (characters: string): Uint8Array =>
  Uint8Array.from({ length: 256 }, (_, at) => Number(characters.includes(String.fromCharCode(at))));
const IS_SPACE = table(' \t\r\n');
const IS_DIGIT = table('0123456789');
const IS_HEX = table('0123456789abcdefABCDEF');
const IS_ESCAPE = table('"\\/bfnrt');
const LITERALS = new Map(['true', 'false', 'null'].map((word) => [code(word), word]));

export class JsonScanner {
  at = 0;
  readonly bytes: Buffer;
  /** Whether the last string had an escape. */
  #escaped = false;
  /** Nothing has been read yet of the innermost object or array. */
  #fresh = false;
  #depth = 0;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  /** Passes over white space, and gives the byte after it. */
  peek(): number {
    let byte = this.bytes[this.at] ?? END;
    while (byte <= SPACE && IS_SPACE[byte]) byte = this.bytes[++this.at] ?? END;
    return byte;
  }

  open(bracket: number): void {
    this.#expect(bracket);
    this.#fresh = true;
    // An array of messages is one level in protobuf, and two here.
    if (++this.#depth > 2 * MAX_DEPTH) throw tooDeep();
  }

  /** Whether what was opened with `bracket` has another member. If not, it is closed. */
  more(bracket: number): boolean {
    const fresh = this.#fresh;
    this.#fresh = false;
    if (this.peek() === bracket + CLOSES) {
      this.at++;
      if (--this.#depth === 0 && this.peek() !== END) throw this.unexpected('the end');
      return false;
    }
    if (!fresh) this.#expect(COMMA);
    this.peek();
    return true;
  }

  key(): string {
    const key = this.string(64);
    this.#expect(COLON);
    this.peek();
    return key;
  }

  /** The string ahead, from about its first `most` bytes. */
  string(most: number): string {
    const from = this.at + 1;
    this.#skipString();
    const to = this.at - 1;
    const text = this.bytes.toString('utf8', from, Math.min(to, from + most));
    return this.#escaped && to - from <= most ? JSON.parse(`"${text}"`) : text;
  }

  skip(): void {
    const first = this.peek();
    if (first === QUOTE) this.#skipString();
    else if (first === OBJECT || first === ARRAY) {
      for (this.open(first); this.more(first); this.skip()) {
        if (first === ARRAY) continue;
        this.#skipString();
        this.#expect(COLON);
      }
    } else if (first > COLON) this.#skipLiteral(LITERALS.get(first));
    else this.#skipNumber();
  }

  unexpected(wanted: string): Refusal {
    return new Refusal('malformed', `The request is not OTLP in JSON: ${wanted} should be at byte ${this.at}`);
  }

  #expect(byte: number): void {
    if (this.peek() !== byte) throw this.unexpected(`'${String.fromCharCode(byte)}'`);
    this.at++;
  }

  #skipString(): void {
    this.#expect(QUOTE);
    const { bytes } = this;
    this.#escaped = false;
    for (;;) {
      let { at } = this;
      let byte = bytes[at] ?? END;
      while (byte >= SPACE && byte !== QUOTE && byte !== BACKSLASH) byte = bytes[++at] ?? END;
      this.at = at + 1;
      if (byte === QUOTE) return;
      if (byte !== BACKSLASH) throw this.unexpected("a string's end");
      this.#escaped = true;
      const known = this.#take(IS_ESCAPE) || (this.#takeOne('u') && [1, 2, 3, 4].every(() => this.#take(IS_HEX)));
      if (!known) throw this.unexpected('an escape');
    }
  }

  #skipLiteral(word: string | undefined): void {
    if (!word) throw this.unexpected('a value');
    for (let at = 0; at < word.length; at++) {
      if (this.bytes[this.at++] !== word.charCodeAt(at)) throw this.unexpected(word);
    }
  }

  #skipNumber(): void {
    this.#takeOne('-');
    if (!this.#takeOne('0')) this.#skipDigits();
    if (this.#takeOne('.')) this.#skipDigits();
    if (!this.#takeOne('e') && !this.#takeOne('E')) return;
    if (!this.#takeOne('+')) this.#takeOne('-');
    this.#skipDigits();
  }

  #skipDigits(): void {
    if (!this.#take(IS_DIGIT)) throw this.unexpected('a value');
    while (this.#take(IS_DIGIT));
  }

  #take(allowed: Uint8Array): boolean {
    if (!allowed[this.bytes[this.at] ?? 0]) return false;
    this.at++;
    return true;
  }

  #takeOne(character: string): boolean {
    if (this.bytes[this.at] !== code(character)) return false;
    this.at++;
    return true;
  }
}
