import { once } from 'node:events';
import type { Http2Session } from 'node:http2';
import type { AddressInfo, Server, Socket } from 'node:net';
import { grpcReceiver } from '../../relay/receive/grpc.ts';
import { httpReceiver } from '../../relay/receive/http.ts';
import { Intake, type Service } from '../../relay/receive/intake.ts';
import { causeOf, Failure } from '../failure.ts';

export interface Ports {
  host: string;
  grpcPort: number;
  httpPort: number;
}

export interface Listeners {
  /** Each as `host:port`. */
  grpc: string;
  http: string;
  /** Takes no new connections or calls, and lets those under way be answered. */
  close(): void;
  destroy(): void;
}

export async function listen(service: Service, { host, grpcPort, httpPort }: Ports): Promise<Listeners> {
  const intake = new Intake(service);
  const [grpc, http] = [grpcReceiver(intake), httpReceiver(intake)];
  const [sessions, sockets] = [new Set<Http2Session>(), new Set<Socket>()];
  grpc.on('session', (session) => sessions.add(session.once('close', () => sessions.delete(session))));
  const bind = async (server: Server, port: number, flag: string): Promise<string> => {
    server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
    await once(server.listen(port, host), 'listening').catch((error) => {
      close();
      throw new Failure(`cannot listen on ${host}:${port}: ${causeOf(error)}; see --host and ${flag}`);
    });
    // Running out of file descriptors costs one connection, and must not end the relay.
    server.on('error', () => {});
    const { address, family, port: bound } = server.address() as AddressInfo;
    return `${family === 'IPv6' ? `[${address}]` : address}:${bound}`;
  };
  const close = (): void => {
    for (const each of [grpc, http, ...sessions]) each.close();
  };
  return {
    grpc: await bind(grpc, grpcPort, '--grpc-port'),
    http: await bind(http, httpPort, '--http-port'),
    close,
    destroy() {
      for (const socket of sockets) socket.destroy();
    },
  };
}
