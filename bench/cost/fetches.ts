import { serveLoopback } from '../../test/support/loopback.ts';
import { withHost } from '../hosts.ts';
import { appFile, type Row, ratioRow } from './row.ts';

const ROUNDS = 1000;
const PATIENCE_MILLIS = 300_000;

/** What watching adds to a request that is not inference. A GET is ruled out at once, and a POST by its path and span. */
export async function fetchRow(method: 'GET' | 'POST'): Promise<Row> {
  const server = await serveLoopback((_request, _body, reply) => reply.end('{}'));
  const args = [`${server.url}/orders`, method, String(ROUNDS)];
  const { watched, bare } = await withHost({}, (host) =>
    host.startFile(appFile('fetches'), { args }).reported('micros', PATIENCE_MILLIS),
  ).finally(server.close);
  return ratioRow(`a ${method} by fetch that is not inference, against an unwatched one`, watched, bare, 'µs', 1.02);
}
