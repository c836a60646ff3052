// Sees outgoing POSTs through node:diagnostics_channel. It never reads a body or listens for one: a `data` listener
// would start the flow, and the application would lose what came before its own.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { errorMonitor } from 'node:events';
import type { ClientRequest, IncomingMessage } from 'node:http';
import { SpanKind, type SpanRecord, type Wire } from '../../calls/span.ts';
import type { Clock } from '../../model/clock.ts';
import { createPrivateField } from './private-field.ts';

/** Silence is counted in turns of a timer, since an event loop that was blocked has heard nothing either. */
const ROUND_MILLIS = 250;
const SILENT_ROUNDS = { unread: 2, read: 20 };
const STATUS_ERROR = 2;

/** Each is told the time. A request for which `start` gives nothing is left alone. */
export interface RequestListener<Handle> {
  /** Asked first, of a POST's path. */
  wants(path: string): boolean;
  start(record: SpanRecord, time: number): Handle | undefined;
  update(handle: Handle, time: number): void;
  end(handle: Handle, time: number): void;
  onError(error: unknown): void;
}

interface Watched<Handle> {
  handle: Handle;
  record: { attributes: Record<string, unknown>; status?: { code: number }; wire: Wire };
  /** The application has not taken what has come. */
  unread: boolean;
  rounds: number;
  ended: boolean;
}

interface UndiciRequest {
  method: string;
  origin: unknown;
  path: string;
  contentLength?: unknown;
}

interface Message<Request, Response = undefined> {
  request: Request;
  response: Response;
}

/** Through a forward proxy the path is a whole URL, and that decides. */
function urlOf(origin: string, path: string): string {
  const url = /^https?:\/\//i.test(path) ? path : origin + path;
  return url.split('?', 1)[0] ?? url;
}

function originOf(request: ClientRequest): string {
  const port = /:\d+$/.exec(String(request.getHeader('host')))?.[0] ?? '';
  return `${request.protocol}//${request.host.includes(':') ? `[${request.host}]` : request.host}${port}`;
}

/** Names and values come in turn, as text or bytes, or over HTTP/2 as an object. */
function hasLength(headers: unknown): boolean {
  if (!Array.isArray(headers)) return 'content-length' in Object(headers);
  return headers.some((name, at) => at % 2 === 0 && String(name).toLowerCase() === 'content-length');
}

/** Has one object's method tell `after` what it was given and what it gave. */
function tap(target: object, method: string, after: (given: unknown, result: unknown) => void): void {
  const original: unknown = Reflect.get(target, method);
  if (typeof original !== 'function') return;
  function value(this: unknown, ...args: unknown[]): unknown {
    const result: unknown = Reflect.apply(original as () => unknown, this, args);
    after(args[0], result);
    return result;
  }
  Reflect.defineProperty(target, method, { value, configurable: true, writable: true });
}

/** Watches `fetch`, undici and `node:http` until the result is called. */
export function watchRequests<Handle>(clock: Clock, listener: RequestListener<Handle>): () => void {
  // Later events run in the context of whichever request opened the connection, so each is found by its request.
  const watched = createPrivateField<Watched<Handle>>();
  // A body that is written in pieces has no length but what its socket has sent since the last answer.
  const sentBefore = new WeakMap<object, number>();
  const answering = new Set<Watched<Handle>>();
  let stopRounds: (() => void) | undefined;

  const guarded =
    <First = void, Second = void>(action: (first: First, second: Second) => void) =>
    (first: First, second: Second): void => {
      try {
        action(first, second);
      } catch (error) {
        listener.onError(error);
      }
    };
  const countRound = guarded(() => {
    for (const each of answering) {
      if (++each.rounds < SILENT_ROUNDS[each.unread ? 'unread' : 'read']) continue;
      answering.delete(each);
      each.record.wire.silent = true;
      listener.update(each.handle, clock.now() - (each.rounds - 1) * ROUND_MILLIS);
    }
    if (answering.size > 0) return;
    stopRounds?.();
    stopRounds = undefined;
  });
  const isWanted = ({ method, path }: { method: string; path: string }): boolean => {
    if (method !== 'POST') return false;
    const query = path.indexOf('?');
    return !path.startsWith('/') || listener.wants(query < 0 ? path : path.slice(0, query));
  };
  const start = (request: object, url: string, length: unknown): Watched<Handle> | undefined => {
    if (watched.get(request)) return undefined;
    const attributes = { 'http.request.method': 'POST', 'url.full': url };
    const record = { name: 'POST', kind: SpanKind.CLIENT, attributes, wire: { bytes: Number(length) || undefined } };
    const handle = listener.start(record, clock.now());
    if (handle === undefined) return undefined;
    const each = { handle, record, unread: false, rounds: 0, ended: false };
    watched.set(request, each);
    return each;
  };
  const onHeaders = (each: Watched<Handle> | undefined, status: number, sized: boolean): void => {
    if (!each || each.ended || status < 200) return;
    each.record.attributes['http.response.status_code'] = status;
    each.record.wire.sized = sized;
    each.record.wire.headersAt = clock.now();
    listener.update(each.handle, each.record.wire.headersAt);
  };
  const onChunk = guarded((each: Watched<Handle>, wantsMore: unknown) => {
    const { wire } = each.record;
    each.rounds = 0;
    each.unread = wantsMore === false;
    if (each.ended || (wire.firstByteAt !== undefined && !wire.silent)) return;
    const time = clock.now();
    wire.firstByteAt ??= time;
    wire.silent = false;
    answering.add(each);
    stopRounds ??= clock.every(ROUND_MILLIS, countRound, false);
    listener.update(each.handle, time);
  });
  const end = guarded((each: Watched<Handle> | undefined, failed: boolean) => {
    if (!each || each.ended) return;
    each.ended = true;
    answering.delete(each);
    if (failed) each.record.status = { code: STATUS_ERROR };
    listener.end(each.handle, clock.now());
  });

  const handlers = {
    'undici:request:create'({ request }: Message<UndiciRequest>) {
      if (!isWanted(request)) return;
      const each = start(
        request,
        urlOf(String(request.origin).replace(/\/$/, ''), request.path),
        request.contentLength,
      );
      // Only undici 7 has a channel for the body, and none says whether the reader keeps up.
      if (each) for (const name of ['onData', 'onResponseData']) tap(request, name, (_, more) => onChunk(each, more));
    },
    'undici:request:headers'({ request, response }: Message<object, { statusCode: number; headers?: unknown }>) {
      const each = watched.get(request);
      if (each) onHeaders(each, response.statusCode, hasLength(response.headers));
    },
    'undici:request:trailers'({ request }: Message<object>) {
      const each = watched.get(request);
      if (each) end(each, false);
    },
    'undici:request:error': ({ request }: Message<object>) => end(watched.get(request), true),
    'http.client.request.start'({ request }: Message<ClientRequest>) {
      if (request.destroyed || !isWanted(request)) return;
      const { socket } = request;
      const length: unknown =
        request.getHeader('content-length') ??
        Reflect.get(request, '_contentLength') ??
        (socket && socket.bytesWritten - (sentBefore.get(socket) ?? 0));
      const each = start(request, urlOf(originOf(request), request.path), length);
      // An error that nobody handles is thrown, and then no `close` follows.
      if (each) for (const event of ['close', errorMonitor]) request.once(event, () => end(each, true));
    },
    // Despite its name, it comes with the headers.
    'http.client.response.finish'({ request, response }: Message<ClientRequest, IncomingMessage>) {
      const each = watched.get(request);
      if (request.socket) sentBefore.set(request.socket, request.socket.bytesWritten);
      if (each) onHeaders(each, response.statusCode ?? 0, hasLength(response.rawHeaders));
      if (each) tap(response, 'push', (chunk, more) => (chunk === null ? end(each, false) : onChunk(each, more)));
    },
  };
  const subscriptions = Object.entries(handlers).map(([name, handler]) => {
    const onMessage = guarded(handler as (message: unknown, name: unknown) => void);
    subscribe(name, onMessage);
    return () => unsubscribe(name, onMessage);
  });
  return () => {
    for (const stop of subscriptions) stop();
    answering.clear();
  };
}
