// A unary gRPC call is one HTTP/2 exchange. A gRPC library would inflate and buffer bodies outside the intake's limits.
import { createServer, type Http2Server, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import { PROTOBUF } from '../otlp/protobuf.ts';
import type { Signal } from '../otlp/shapes.ts';
import { Refusal } from '../refusal.ts';
import type { Intake } from './intake.ts';

const METHODS = new Map<unknown, Signal>([
  ['/opentelemetry.proto.collector.trace.v1.TraceService/Export', 'traces'],
  ['/opentelemetry.proto.collector.metrics.v1.MetricsService/Export', 'metrics'],
  ['/opentelemetry.proto.collector.logs.v1.LogsService/Export', 'logs'],
]);
const HEADERS = { ':status': 200, 'content-type': 'application/grpc', 'grpc-accept-encoding': 'identity,gzip' };
/** A message follows a flag, which is 1 if it is compressed, and its length. */
const PREFIX_BYTES = 5;

/** OTLP over gRPC, in plain text. */
export function grpcReceiver(intake: Intake): Http2Server {
  const server = createServer({ settings: { maxConcurrentStreams: 100, initialWindowSize: 1024 * 1024 } });
  return server.on('stream', async (stream, headers) => {
    // A sender that goes away is no fault of the relay's.
    stream.on('error', () => {});
    const isGrpc = headers['content-type']?.startsWith('application/grpc');
    const refusal = isGrpc ? await take(intake, stream, headers) : undefined;
    if (stream.destroyed || stream.closed) return;
    if (isGrpc && !refusal) {
      stream.respond(HEADERS, { waitForTrailers: true });
      stream.once('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0 })).end(Buffer.alloc(PREFIX_BYTES));
      return;
    }
    const status = refusal && { 'grpc-status': refusal.grpcCode, 'grpc-message': encodeURI(refusal.message) };
    stream.respond(status ? { ...HEADERS, ...status } : { ':status': 415 }, { endStream: true });
    // With no error, this only tells the sender to stop sending.
    stream.resume().close();
  });
}

async function take(
  intake: Intake,
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
): Promise<Refusal | undefined> {
  const signal = METHODS.get(headers[':path']);
  if (!signal) return new Refusal('unknown', "Only OTLP's Export methods are served");
  return intake.take(stream, { signal, encoding: PROTOBUF, peer: stream.session?.socket.remoteAddress }, (bytes) => {
    const whole = bytes.length >= PREFIX_BYTES && bytes.readUInt32BE(1) === bytes.length - PREFIX_BYTES;
    if (!whole || bytes.readUInt8(0) > 1) throw new Refusal('malformed', 'The request is not one gRPC message');
    const gzipped = bytes[0] === 1;
    if (gzipped && headers['grpc-encoding'] !== 'gzip')
      throw new Refusal('unsupported', 'The only compression is gzip');
    return { body: bytes.subarray(PREFIX_BYTES), gzipped };
  });
}
