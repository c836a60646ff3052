import type { IncomingHttpHeaders } from 'node:http';
import { gunzipSync } from 'node:zlib';
import { lookups } from './lookups.ts';
import { serveLoopback } from './loopback.ts';
import { decodePoints, decodeSpans, type Encoding, type Point, type Span } from './otlp.ts';

export type Receiver = Awaited<ReturnType<typeof startReceiver>>;

/** A real OTLP/HTTP receiver, for protobuf and JSON. */
export async function startReceiver() {
  const spans: Span[] = [];
  const points: Point[] = [];
  const requests: { path?: string; encoding: Encoding; headers: IncomingHttpHeaders }[] = [];
  /** Change these to play a backend that is slow or down. */
  const behaviour = { status: 200, delayMillis: 0, retryAfterSeconds: 0, body: undefined as string | Buffer };

  const server = await serveLoopback(({ url: path, headers }, raw, reply) => {
    const encoding = headers['content-type']?.includes('json') ? 'json' : 'protobuf';
    const body = headers['content-encoding'] === 'gzip' ? gunzipSync(raw) : raw;
    const { status, delayMillis, retryAfterSeconds } = behaviour;
    requests.push({ path, encoding, headers });
    const route = path?.split('?')[0];
    if (status === 200 && route?.endsWith('/v1/traces')) spans.push(...decodeSpans(body, encoding));
    if (status === 200 && route?.endsWith('/v1/metrics')) points.push(...decodePoints(body, encoding));
    if (retryAfterSeconds) reply.setHeader('retry-after', retryAfterSeconds);
    const answer = () => reply.writeHead(status).end(behaviour.body ?? (encoding === 'json' ? '{}' : ''));
    if (delayMillis) setTimeout(answer, delayMillis).unref();
    else answer();
  });

  return { ...server, ...lookups(spans, points), requests, behaviour };
}
