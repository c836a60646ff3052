import { serveLoopback } from '../../test/support/loopback.ts';
import { withHost } from '../hosts.ts';
import { appFile, type Row, ratioRow } from './row.ts';

const ROUNDS = 60;
const PATIENCE_MILLIS = 300_000;

/** What watching adds to a request that is not inference. A POST to loopback is the one that takes longest to rule out. */
export async function fetchRow(): Promise<Row> {
  const server = await serveLoopback((_request, _body, reply) => reply.end('{}'));
  const args = [`${server.url}/orders`, String(ROUNDS)];
  const { watched, bare } = await withHost({}, (host) =>
    host.startFile(appFile('fetches'), { args }).reported('micros', PATIENCE_MILLIS),
  ).finally(server.close);
  return ratioRow('a fetch that is not inference, against an unwatched one', watched, bare, 'µs', 1.02);
}
