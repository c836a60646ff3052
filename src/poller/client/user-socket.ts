import { lstatSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { viewOfCards } from '../../backends/visibility.ts';
import { messageOf, ProblemError, problem } from '../../model/problems.ts';
import { removeQuietly } from '../protocol/socket-file.ts';

/** The least that any platform allows. A longer path is silently cut short. */
export const MAX_SOCKET_PATH_BYTES = 103;
/** A poller is listening well within this, so an older lock belongs to a process that died. */
const LOCK_MILLIS = 3000;

/** Where one user's processes meet. */
export interface UserSocket {
  socketPath: string;
  lockPath: string;
}

function refuse(what: string): never {
  throw new ProblemError(problem('not_shared', what));
}

/** Makes the user's private folder, or throws a ProblemError if there cannot be one. */
export function openUserSocket(): UserSocket {
  const uid = process.getuid?.();
  if (uid === undefined) refuse('Processes do not share a poller on Windows');
  const folder = join(process.env.XDG_RUNTIME_DIR || tmpdir(), `otel-gpu-${uid}`);
  const view = viewOfCards();
  const socketPath = join(folder, `poller${view}.sock`);
  if (Buffer.byteLength(socketPath) > MAX_SOCKET_PATH_BYTES) refuse(`The path ${socketPath} is too long for a socket`);
  try {
    mkdirSync(folder, { mode: 0o700 });
  } catch (error) {
    if (!exists(error)) refuse(`The folder ${folder} cannot be made (${messageOf(error)})`);
  }
  // In a shared temporary folder, another user may have made it first.
  const stats = lstatSync(folder);
  if (!stats.isDirectory() || stats.uid !== uid || (stats.mode & 0o077) !== 0) {
    refuse(`${folder} is not a folder private to this user`);
  }
  return { socketPath, lockPath: join(folder, `starting${view}.lock`) };
}

/** Whether this process is the one to start the poller, which removes the lock once it listens. */
export function takeLock({ lockPath }: UserSocket): boolean {
  const lock = statSync(lockPath, { throwIfNoEntry: false });
  if (lock && Math.abs(Date.now() - lock.mtimeMs) > LOCK_MILLIS) removeQuietly(lockPath);
  try {
    writeFileSync(lockPath, '', { flag: 'wx' });
    return true;
  } catch (error) {
    return exists(error) ? false : refuse(`${lockPath} cannot be written (${messageOf(error)})`);
  }
}

function exists(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === 'EEXIST';
}
