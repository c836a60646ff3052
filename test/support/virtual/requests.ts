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
