import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect, createServer, type Socket } from 'node:net';
import { removeSocket, socketIdentity } from '../protocol/socket-file.ts';

export interface Listening {
  /** False once the file has been removed or taken over, after which nobody new can find this poller. */
  reachable(): boolean;
  withdraw(): void;
}

/** Whether a process is listening at `path`. */
export async function answers(path: string): Promise<boolean> {
  const socket = connect(path);
  const connected = await once(socket, 'connect').then(
    () => true,
    () => false,
  );
  socket.destroy();
  return connected;
}

/** Replaces a socket that a dead poller left behind. Resolves with `undefined` if a live one is there. */
export async function listen(
  path: string,
  mode: number,
  onConnection: (socket: Socket) => void,
): Promise<Listening | undefined> {
  const leftover = socketIdentity(path);
  if (leftover !== undefined && (await answers(path))) return undefined;
  removeSocket(path, leftover);
  // The file is born with its mode, so there is no moment at which others could connect.
  process.umask(0o777 & ~mode);
  const server = createServer({ allowHalfOpen: true }, onConnection);
  try {
    await once(server.listen({ path }), 'listening');
  } catch (error) {
    // Another poller took the path since it was looked at, and may even have left it again.
    const taken = socketIdentity(path) !== leftover && socketIdentity(path) !== undefined;
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE' && (taken || !existsSync(path))) return undefined;
    throw error;
  }
  // Failing to accept one connection, as when descriptors run out, must not end the poller.
  server.on('error', () => {});
  const identity = socketIdentity(path);
  return { reachable: () => socketIdentity(path) === identity, withdraw: () => removeSocket(path, identity) };
}
