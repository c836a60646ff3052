import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';

/** A folder of the kernel's. Whatever is missing, denied or garbled in it reads as `undefined`. */
export class Folder {
  readonly path: string;
  readonly #calls: Int32Array;

  /** @param calls is raised before and after every read, since a read runs the driver's code and can hang. */
  constructor(path: string, calls: Int32Array) {
    this.path = path;
    this.#calls = calls;
  }

  in(name: string): Folder {
    return new Folder(join(this.path, name), this.#calls);
  }

  /** The names that match, with their numbers in order. Listing asks the driver nothing. */
  list(pattern: RegExp): string[] {
    const names = this.#attempt(() => readdirSync(this.path)) ?? [];
    // The first use of a collator would cost the poller's start tens of milliseconds.
    return names.filter((name) => pattern.test(name)).sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
  }

  bytes(name: string): Buffer | undefined {
    return this.#attempt(() => readFileSync(join(this.path, name)));
  }

  link(name: string): string | undefined {
    return this.#attempt(() => readlinkSync(join(this.path, name)));
  }

  text(name: string): string | undefined {
    return this.bytes(name)?.toString().replaceAll('\0', '').trim() || undefined;
  }

  /** A whole number, in units of `1 / per`. */
  number(name: string | undefined, per = 1): number | undefined {
    const text = name && this.text(name);
    return text && /^-?\d+$/.test(text) ? Number(text) / per : undefined;
  }

  /** A file of lines such as `KEY=value`, `key value` or `key: value`. */
  fields(name: string): Map<string, string> {
    const lines = this.text(name)?.matchAll(/^([\w-]+)[=: \t]+(.*?)\s*$/gm) ?? [];
    return new Map([...lines].map(([, key = '', value = '']) => [key, value]));
  }

  #attempt<T>(read: () => T): T | undefined {
    Atomics.add(this.#calls, 0, 1);
    try {
      return read();
    } catch {
      return undefined;
    } finally {
      Atomics.add(this.#calls, 0, 1);
    }
  }
}
