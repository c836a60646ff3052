import { lstatSync, rmSync } from 'node:fs';

/** Tells one socket file from a later one at the same path. A file system may reuse the inode number alone. */
export function socketIdentity(path: string): string | undefined {
  try {
    const stats = lstatSync(path, { bigint: true });
    return stats.isSocket() ? `${stats.ino}:${stats.mtimeNs}` : undefined;
  } catch {
    return undefined;
  }
}

export function removeQuietly(path: string): void {
  try {
    rmSync(path);
  } catch {
    // Another process got there first, or the next to start will say why it cannot.
  }
}

/** Leaves alone a socket that has replaced the one meant. */
export function removeSocket(path: string, identity: string | undefined): void {
  if (identity !== undefined && socketIdentity(path) === identity) removeQuietly(path);
}
