import { randomUUID } from 'node:crypto';
import { closeSync, fstatSync, openSync, readSync, statSync, unlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { FileError } from './file-error.ts';

/** Small enough for V8's ordinary heap pages, where a string is cheapest to make and to drop. */
const CHUNK_BYTES = 2 ** 16;
export const MAX_RECORDING_BYTES = 8e9;
const STANDARD_INPUT = ['-', '/dev/stdin'];

/**
 * A file or a pipe that gives the same bytes each time that it is gone through: a file as far as it went when it was
 * opened, and a pipe from a nameless copy, so that the pipe itself is read once.
 */
export class Input {
  readonly path: string;
  /** Of a pipe, what has come so far. */
  size = 0;
  #pipe: number | undefined;
  readonly #copy: number | undefined;

  constructor(path: string) {
    this.path = path;
    const stats = STANDARD_INPUT.includes(path) ? undefined : statSync(path);
    if (stats?.isFile()) {
      this.size = stats.size;
      return;
    }
    this.#pipe = stats ? openSync(path, 'r') : 0;
    if (fstatSync(this.#pipe).isDirectory()) throw new FileError(`${path} is a folder`);
    const copy = join(tmpdir(), `otel-gpu-${randomUUID()}`);
    this.#copy = openSync(copy, 'wx+', 0o600);
    unlinkSync(copy);
  }

  /** Each chunk is overwritten by the next. */
  *chunks(): Generator<Buffer> {
    const descriptor = this.#copy ?? openSync(this.path, 'r');
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    try {
      for (let position = 0; ; ) {
        const left = Math.min(CHUNK_BYTES, this.size - position);
        const bytes = left > 0 ? readSync(descriptor, chunk, 0, left, position) : this.#receive(chunk);
        if (bytes === 0) return;
        position += bytes;
        yield chunk.subarray(0, bytes);
        if (this.size > MAX_RECORDING_BYTES)
          throw new FileError(`${this.path} is over ${MAX_RECORDING_BYTES / 1e9} GB, the most that a run may have`);
      }
    } finally {
      if (descriptor !== this.#copy) closeSync(descriptor);
    }
  }

  /** Its first bytes: all that there are, or more than `most`. */
  head(most: number): Buffer {
    const parts: Buffer[] = [];
    let bytes = 0;
    for (const chunk of this.chunks()) {
      parts.push(Buffer.from(chunk));
      bytes += chunk.length;
      if (bytes > most) break;
    }
    return Buffer.concat(parts);
  }

  #receive(chunk: Buffer): number {
    if (this.#pipe === undefined || this.#copy === undefined) return 0;
    const bytes = readSync(this.#pipe, chunk);
    try {
      writeFileSync(this.#copy, chunk.subarray(0, bytes));
    } catch (error) {
      throw Object.assign(error as Error, { path: `the copy of ${this.path} in ${tmpdir()}` });
    }
    this.size += bytes;
    if (bytes > 0) return bytes;
    if (this.#pipe !== 0) closeSync(this.#pipe);
    this.#pipe = undefined;
    return 0;
  }
}
