import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';

/** Files that are written under other names, and take their own only once all are whole. */
export class Drafts {
  readonly #folder: string;
  readonly #onDraft: ((path: string) => void) | undefined;
  readonly #paths = new Map<string, string>();

  /** @param onDraft hears of each path before it exists, so that it can be removed if the work is cut short. */
  constructor(folder: string, onDraft?: (path: string) => void) {
    this.#folder = folder;
    this.#onDraft = onDraft;
  }

  /** An error in writing names the file by its own name. */
  write<T>(name: string, write: (path: string) => T): T {
    const path = join(this.#folder, `.${name}.${process.pid}.part`);
    this.#paths.set(name, path);
    this.#onDraft?.(path);
    try {
      return write(path);
    } catch (thrown) {
      const error = thrown as NodeJS.ErrnoException;
      if (error.syscall === 'write' || error.path === path) error.path = join(this.#folder, name);
      throw error;
    }
  }

  /** In the order of writing. Returns their names. */
  publish(): string[] {
    for (const [name, path] of this.#paths) renameSync(path, join(this.#folder, name));
    return [...this.#paths.keys()];
  }

  discard(): void {
    for (const path of this.#paths.values()) rmSync(path, { force: true });
  }
}
