import { messageOf } from '../model/problems.ts';

export class Failure extends Error {
  readonly exitCode: number;

  constructor(message: string, exitCode = 1) {
    super(message);
    this.exitCode = exitCode;
  }
}

const CAUSES: Record<string, string> = {
  ENOSPC: 'the disk is full',
  EDQUOT: 'the disk quota is used up',
  EFBIG: 'the file has reached the size limit',
  EACCES: 'permission is denied',
  EPERM: 'permission is denied',
  EROFS: 'the file system is read-only',
  ENOENT: 'there is no such file or folder',
  ENOTDIR: 'part of the path is not a folder',
  EEXIST: 'a file of that name exists',
  EISDIR: 'it is a folder',
  EADDRINUSE: 'the port is in use',
  EADDRNOTAVAIL: 'this host has no such address',
};

/** The cause of a system error in plain words. */
export function causeOf(error: unknown): string {
  return CAUSES[(error as NodeJS.ErrnoException | undefined)?.code ?? ''] ?? messageOf(error);
}

export function describeFailure(error: unknown): { message: string; exitCode: number } {
  const { path } = Object(error) as NodeJS.ErrnoException;
  const message = `${path ? `${path}: ` : ''}${causeOf(error)}`.replace(/\s*\n\s*/g, ' ');
  return { message, exitCode: error instanceof Failure ? error.exitCode : 1 };
}

export function say(text: string): void {
  process.stderr.write(`otel-gpu: ${text}\n`);
}
