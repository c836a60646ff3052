import { channel } from 'node:diagnostics_channel';
import { EventEmitter } from 'node:events';
import { SpanKind, trace } from '@opentelemetry/api';

/** Runs `answer` inside the span that an HTTP instrumentation makes for a request. */
export function request<T>(method: string, url: string, answer: () => Promise<T>) {
  const { hostname, port, pathname } = new URL(url);
  const attributes = {
    'http.request.method': method,
    'url.full': url,
    'url.path': pathname,
    'server.address': hostname,
    'server.port': Number(port),
  };
  const span = trace.getTracer('http').startSpan(method, { kind: SpanKind.CLIENT, attributes });
  return answer().finally(() => span.end());
}

/** Says on undici's channels what a `fetch` does, step by step. `bytes` is the size of the request's body. */
export function startFetch(url: string, bytes = 100) {
  const { origin, pathname, search } = new URL(url);
  const request = { method: 'POST', origin, path: pathname + search, contentLength: bytes, onData: (more) => more };
  const publish = (name: string, more = {}) => channel(`undici:request:${name}`).publish({ request, ...more });
  publish('create');
  return {
    headers: (statusCode = 200, headers: string[] = []) => publish('headers', { response: { statusCode, headers } }),
    /** `false`: the application's buffer is full. */
    chunk: (wantsMore = true) => void request.onData(wantsMore),
    end: () => publish('trailers'),
    cancel: () => publish('error'),
  };
}

/** The same for a request through `node:http`. */
export function startHttp(url: string, bytes = 100) {
  const { protocol, host, hostname, pathname, search } = new URL(url);
  const headers = { host, 'content-length': bytes };
  const own = { method: 'POST', protocol, host: hostname, path: pathname + search, getHeader: (name) => headers[name] };
  const request = Object.assign(new EventEmitter(), own);
  const response = { statusCode: 0, push: (_: unknown) => true };
  channel('http.client.request.start').publish({ request });
  return {
    headers(statusCode = 200) {
      channel('http.client.response.finish').publish({ request, response: Object.assign(response, { statusCode }) });
    },
    chunk: () => void response.push('chunk'),
    end: () => void response.push(null),
    cancel: () => void request.emit('close'),
  };
}

/** A whole `fetch`, with no span, whose answer comes when `answer` is over. */
export async function fetched<T>(url: string, answer: () => Promise<T>, status = 200) {
  const call = startFetch(url);
  const result = await answer();
  call.headers(status);
  call.chunk();
  call.end();
  return result;
}
