// Reaches into the OTLP exporter that is bundled with this package, whose version is pinned, and never an application's.
import type { Agent } from 'node:http';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

interface HttpTransport {
  _parameters: { agentFactory(protocol: string): Agent | Promise<Agent> };
  send(data: Uint8Array, timeoutMillis: number): Promise<unknown>;
}

interface RetryingTransport {
  _transport: HttpTransport;
  retry(data: Uint8Array, timeoutMillis: number, inMillis: number): Promise<unknown>;
}

interface Pool {
  createConnection(...args: unknown[]): Socket;
  reuseSocket(socket: Socket, request: unknown): void;
}

/**
 * Keeps an exporter's sockets and retry timers from holding the process open. It has no public way to abandon an
 * export, and would delay the exit by ten seconds for a receiver that is down.
 */
export function inBackground<Exporter extends object>(exporter: Exporter): Exporter {
  const retrying = (exporter as { _delegate: { _transport: RetryingTransport } })._delegate._transport;
  const http = retrying._transport;
  retrying.retry = async (data, timeoutMillis, inMillis) => {
    await sleep(inMillis, undefined, { ref: false });
    return http.send(data, timeoutMillis);
  };
  const { agentFactory } = http._parameters;
  http._parameters.agentFactory = async (protocol) => {
    const agent = await agentFactory(protocol);
    const pool = agent as unknown as Pool;
    const { createConnection, reuseSocket } = pool;
    pool.createConnection = (...args) => createConnection.apply(pool, args).unref();
    pool.reuseSocket = (socket, request) => {
      reuseSocket.call(pool, socket, request);
      socket.unref();
    };
    return agent;
  };
  return exporter;
}

interface ResponseHandler {
  handleResponse(response: { partialSuccess?: Record<string, unknown> } | undefined): void;
}

/** A receiver may answer 200 and still reject data, of which an exporter tells only `diag`. */
export function onRejection(exporter: object, listener: (reason: string) => void): void {
  const delegate = (exporter as { _delegate: { _responseHandler: ResponseHandler } })._delegate;
  const logging = delegate._responseHandler;
  delegate._responseHandler = {
    handleResponse(response) {
      const { rejectedSpans, rejectedDataPoints, errorMessage } = response?.partialSuccess ?? {};
      if (Number(rejectedSpans ?? rejectedDataPoints) > 0) listener(String(errorMessage ?? ''));
      else logging.handleResponse(response);
    },
  };
}
