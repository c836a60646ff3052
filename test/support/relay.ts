// Runs the built relay on a test's host, and speaks to it as a sender does.
import { connect } from 'node:http2';
import { until } from './app/until.mjs';
import type { App } from './app.ts';
import { startCli } from './cli.ts';
import type { Host, RunOptions } from './host.ts';

export const FREE_PORTS = ['--grpc-port', '0', '--http-port', '0'];
export const GRPC_TRACES = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';

/** Waits until a started relay says where it listens. */
export async function relayAt(app: App) {
  const found = () => /gRPC at (\S+) and HTTP at (\S+)\//.exec(app.stderr);
  await until(() => found() || app.child.exitCode !== null);
  if (!found()) throw new Error(`relay ended.\n${app.output}`);
  const [grpcUrl, url] = [`http://${found()[1]}`, found()[2]];
  return {
    app,
    url,
    grpcUrl,
    post: (body: Buffer | string, headers = {}, path = '/v1/traces') =>
      fetch(url + path, { method: 'POST', body, headers: { 'content-type': 'application/x-protobuf', ...headers } }),
    /** Sends bytes as they are, and gives the call's code. */
    grpc: (bytes: Buffer, headers = {}) => callGrpc(grpcUrl, bytes, headers),
    health: async () => (await fetch(`${url}/healthz`)).json(),
  };
}

export function startRelay(host: Host, flags: string[] = [], options?: RunOptions) {
  return relayAt(startCli(host, ['relay', ...FREE_PORTS, ...flags], options));
}

export function grpcFrame(message: Buffer, compressed = false) {
  const prefix = Buffer.from([Number(compressed), 0, 0, 0, 0]);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

function callGrpc(url: string, bytes: Buffer, headers: object) {
  const session = connect(url);
  const usual = { ':method': 'POST', ':path': GRPC_TRACES, 'content-type': 'application/grpc', te: 'trailers' };
  return new Promise<number>((resolve, reject) => {
    const onHeaders = (got) => 'grpc-status' in got && resolve(Number(got['grpc-status']));
    const call = session.on('error', reject).request({ ...usual, ...headers });
    call.on('response', onHeaders).on('trailers', onHeaders).on('error', reject).resume().end(bytes);
  }).finally(() => session.destroy());
}
