import { closeSync, openSync, readSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';

/** Turns chunks of UTF-8 into lines. */
export class LineSplitter {
  readonly #decoder = new StringDecoder('utf8');
  /** What follows the last line break. */
  rest = '';

  /** Gives the lines that the chunk completes. */
  split(chunk: Buffer): string[] {
    const lines = this.#decoder.write(chunk).split('\n');
    lines[0] = this.rest + lines[0];
    this.rest = lines.pop() ?? '';
    return lines;
  }
}

/** Follows a file that is still growing. */
export class LineReader {
  readonly #descriptor: number;
  readonly #splitter = new LineSplitter();
  readonly #chunk = Buffer.alloc(2 ** 16);

  constructor(path: string) {
    this.#descriptor = openSync(path, 'r');
  }

  /** Gives each whole line that is new. */
  read(onLine: (line: string) => void): void {
    for (;;) {
      const bytes = readSync(this.#descriptor, this.#chunk);
      if (bytes === 0) return;
      for (const line of this.#splitter.split(this.#chunk.subarray(0, bytes))) onLine(line);
    }
  }

  close(): void {
    closeSync(this.#descriptor);
  }
}
