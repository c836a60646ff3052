import { fstatSync, writeFileSync } from 'node:fs';
import { isatty } from 'node:tty';
import { causeOf, say } from './failure.ts';

/** Makes a write to standard output or error that fails, or falls short, one line and an exit code of 1. */
export function guardOutput(): void {
  let failed = false;
  for (const stream of [process.stdout, process.stderr]) {
    const onError = (error: unknown): void => {
      // A reader such as `head` may leave early.
      if (failed || (error as NodeJS.ErrnoException).code === 'EPIPE') return;
      failed = true;
      if (stream === process.stdout) say(`cannot write to standard output: ${causeOf(error)}`);
    };
    stream.on('error', onError);
    const stats = fstatSync(stream.fd);
    if (isatty(stream.fd) || !(stats.isFile() || stats.isCharacterDevice())) continue;
    // Node writes to a file once, and takes no notice if only a part went in.
    stream._write = (chunk, _, done) => {
      try {
        writeFileSync(stream.fd, chunk);
      } catch (error) {
        onError(error);
      }
      done();
    };
  }
  process.on('exit', (code) => {
    if (failed && code === 0) process.exitCode = 1;
  });
}
