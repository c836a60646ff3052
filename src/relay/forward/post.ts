import { once } from 'node:events';
import { type IncomingMessage, request as requestHttp, validateHeaderName, validateHeaderValue } from 'node:http';
import { request as requestHttps } from 'node:https';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { convertLegacyHttpOptions } from '@opentelemetry/otlp-exporter-base/node-http';
import { PACKAGE_VERSION } from '../../model/package-info.ts';
import { messageOf } from '../../model/problems.ts';
import { type Encoding, skip } from '../otlp/encoding.ts';
import { PARTIAL_SUCCESS, RESPONSE, type Signal } from '../otlp/shapes.ts';

const RETRYABLE = new Set([429, 502, 503, 504]);
const ANSWER_READ_BYTES = 64 * 1024;

/** One request for the next hop. It never mixes two that came in, so one that is rejected takes no other with it. */
export interface Batch {
  body: Buffer;
  encoding: Encoding;
  spans: number;
}

export type Outcome =
  | { kind: 'taken' }
  | { kind: 'rejected'; why: string; spans: number }
  | { kind: 'failed'; why: string; retryAfterMillis: number };

/** Tries once, and never rejects. */
export type Post = (batch: Batch, cancel: AbortSignal) => Promise<Outcome>;

/** Headers, compression, the timeout and certificates come from the standard variables, as for any exporter. */
export async function postTo(url: URL, signal: Signal, given?: Record<string, string>): Promise<Post> {
  const config = convertLegacyHttpOptions({ url: url.href, headers: given }, signal.toUpperCase(), '', {});
  const gzipped = config.compression === 'gzip';
  const agent = await config.agentFactory(url.protocol);
  const headers = { 'user-agent': `otel-gpu-relay/${PACKAGE_VERSION}`, ...(await config.headers()) };
  for (const [name, value] of Object.entries(headers)) {
    validateHeaderName(name);
    validateHeaderValue(name, value);
  }

  return async (batch, cancel) => {
    let timer: NodeJS.Timeout | undefined;
    try {
      const body = gzipped ? await promisify(gzip)(batch.body) : batch.body;
      const request = (url.protocol === 'https:' ? requestHttps : requestHttp)(url, {
        method: 'POST',
        agent,
        signal: cancel,
        headers: {
          ...headers,
          'content-type': batch.encoding.contentType,
          ...(gzipped && { 'content-encoding': 'gzip' }),
        },
      });
      timer = setTimeout(() => request.destroy(new Error('it did not answer in time')), config.timeoutMillis);
      // An error after the answer has begun changes nothing.
      request.on('error', () => {}).end(body);
      const [response] = (await once(request, 'response')) as [IncomingMessage];
      return outcomeOf(response, await answerOf(response), batch);
    } catch (error) {
      return { kind: 'failed', why: (error as NodeJS.ErrnoException).code ?? messageOf(error), retryAfterMillis: 0 };
    } finally {
      clearTimeout(timer);
    }
  };
}

async function answerOf(response: IncomingMessage): Promise<Buffer> {
  let answer = Buffer.alloc(0);
  try {
    for await (const chunk of response) {
      answer = Buffer.concat([answer, chunk]);
      if (answer.length > ANSWER_READ_BYTES) break;
    }
  } catch {
    // Its status has already said whether the batch was taken.
  }
  return answer;
}

function outcomeOf({ statusCode = 0, headers }: IncomingMessage, answer: Buffer, batch: Batch): Outcome {
  const why = `it answered ${statusCode}`;
  if (RETRYABLE.has(statusCode)) {
    return { kind: 'failed', why, retryAfterMillis: 1000 * Number(headers['retry-after']) || 0 };
  }
  if (statusCode >= 300) return { kind: 'rejected', why, spans: batch.spans };
  const spans = Math.min(batch.spans, rejectedIn(answer, batch.encoding));
  return spans > 0 ? { kind: 'rejected', why: 'it took only a part', spans } : { kind: 'taken' };
}

function rejectedIn(answer: Buffer, encoding: Encoding): number {
  const cursor = encoding.cursor(answer);
  try {
    cursor.enter();
    if (!cursor.next(RESPONSE)) return 0;
    cursor.enter();
    for (let field = cursor.next(PARTIAL_SUCCESS); field; field = cursor.next(PARTIAL_SUCCESS)) {
      if (field.type === 'integer') return cursor.integer();
      skip(cursor, field.type);
    }
  } catch {
    // Some backends answer with anything at all.
  }
  return 0;
}
