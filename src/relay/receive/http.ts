import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Encoding } from '../otlp/encoding.ts';
import { JSON_TEXT } from '../otlp/json.ts';
import { PROTOBUF } from '../otlp/protobuf.ts';
import { SIGNALS } from '../otlp/shapes.ts';
import { Refusal } from '../refusal.ts';
import { type Intake, MAX_REQUEST_BYTES, MAX_UPLOAD_MILLIS, tooLarge } from './intake.ts';

const BYTE_ORDER_MARK = Buffer.from('\ufeff');
/** Longer than a client keeps an idle connection, so that none sends into one that is being closed. */
const KEEP_ALIVE_MILLIS = 120_000;

/** OTLP over HTTP, and `/healthz`. */
export function httpReceiver(intake: Intake): Server {
  const options = { requestTimeout: 2 * MAX_UPLOAD_MILLIS, keepAliveTimeout: KEEP_ALIVE_MILLIS };
  return createServer(options, async (request, response) => {
    const path = request.url?.split('?')[0];
    if (path === '/healthz') return answerHealth(intake, response);
    const type = request.headers['content-type']?.split(';')[0]?.trim().toLowerCase();
    const encoding = [PROTOBUF, JSON_TEXT].find(({ contentType }) => contentType === type);
    const refusal = await take(intake, request, path, encoding);
    const { contentType, answer } = encoding ?? JSON_TEXT;
    // The rest of a refused body is thrown away as it comes: closing on it could lose the sender this answer.
    request.resume();
    response.statusCode = refusal?.httpStatus ?? 200;
    response.setHeader('content-type', contentType);
    if (refusal?.httpStatus === 503) response.setHeader('retry-after', 1);
    if (refusal?.httpStatus === 405) response.setHeader('allow', 'POST');
    response.end(answer(refusal));
  });
}

function answerHealth({ service }: Intake, response: ServerResponse): void {
  const health = service.health();
  response.writeHead(health.accepting ? 200 : 503, { 'content-type': 'application/json', 'cache-control': 'no-store' });
  response.end(`${JSON.stringify(health)}\n`);
}

async function take(
  intake: Intake,
  request: IncomingMessage,
  path: string | undefined,
  encoding: Encoding | undefined,
): Promise<Refusal | undefined> {
  const { method, headers, socket } = request;
  const signal = SIGNALS.find((name) => path === `/v1/${name}`);
  const compression = headers['content-encoding']?.trim().toLowerCase() || 'identity';
  if (!signal) return new Refusal('unknown', 'There are /v1/traces, /v1/metrics, /v1/logs and /healthz');
  if (method !== 'POST') return new Refusal('wrong_method', 'Only POST is served');
  if (!encoding) return new Refusal('unsupported', 'The type must be application/x-protobuf or application/json');
  if (compression !== 'identity' && compression !== 'gzip') {
    return new Refusal('unsupported', 'The only compression is gzip');
  }
  if (Number(headers['content-length']) > MAX_REQUEST_BYTES) return tooLarge();
  return intake.take(request, { signal, encoding, peer: socket.remoteAddress }, (body) => ({
    body: encoding === JSON_TEXT && BYTE_ORDER_MARK.equals(body.subarray(0, 3)) ? body.subarray(3) : body,
    gzipped: compression === 'gzip' && body.length > 0,
  }));
}
