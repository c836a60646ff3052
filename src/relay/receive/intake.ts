import type { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { messageOf } from '../../model/problems.ts';
import type { Encoding } from '../otlp/encoding.ts';
import type { Signal } from '../otlp/shapes.ts';
import { Refusal } from '../refusal.ts';

/** As sent, and once inflated. It is the Collector's own default, so more would only be refused at the next hop. */
export const MAX_REQUEST_BYTES = 20 * 1024 * 1024;
export const MAX_UPLOAD_MILLIS = 30_000;
/** Larger requests are inflated and read one at a time, and may fill only half of the room for uploads. */
const LARGE_BYTES = 2 * 1024 * 1024;
const UPLOAD_ROOM_BYTES = 128 * 1024 * 1024;

export interface Export {
  signal: Signal;
  encoding: Encoding;
  body: Buffer;
  /** The address that it came from. */
  peer: string | undefined;
}

/** What the receivers serve. */
export interface Service {
  /** Resolves once the request is in the relay's care, or rejects with a `Refusal`. */
  accept(request: Export): Promise<void>;
  health(): { accepting: boolean };
}

/** What is still to be done to a body, once its transport's framing is off. */
export type Unframe = (bytes: Buffer) => { body: Buffer; gzipped: boolean };

export function tooLarge(): Refusal {
  return new Refusal('too_large', `The request is larger than ${MAX_REQUEST_BYTES / 2 ** 20} MiB`);
}

/** Takes in bodies for both transports, so that what one sender sends cannot starve the rest. */
export class Intake {
  readonly service: Service;
  #uploadedBytes = 0;
  #largeTurn: Promise<unknown> = Promise.resolve();

  constructor(service: Service) {
    this.service = service;
  }

  /** Reads a request and hands it over. Gives the reason if it is refused. */
  async take(stream: Readable, request: Omit<Export, 'body'>, unframe: Unframe): Promise<Refusal | undefined> {
    const upload = { bytes: 0 };
    try {
      const { body, gzipped } = unframe(await this.#read(stream, upload));
      const inflated = (most: number) => (gzipped ? inflate(body, most) : body.length <= most ? body : undefined);
      const small = await inflated(LARGE_BYTES);
      if (small) await this.service.accept({ ...request, body: small });
      else {
        const turn = this.#largeTurn.then(async () => {
          const large = await inflated(MAX_REQUEST_BYTES);
          if (!large) throw tooLarge();
          await this.service.accept({ ...request, body: large });
        });
        this.#largeTurn = turn.catch(() => {});
        await turn;
      }
      return undefined;
    } catch (error) {
      return error instanceof Refusal ? error : new Refusal('internal', messageOf(error));
    } finally {
      this.#uploadedBytes -= upload.bytes;
    }
  }

  #read(stream: Readable, upload: { bytes: number }): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      const stop = (refusal?: Refusal): void => {
        clearTimeout(timer);
        stream.off('data', onData).off('end', stop).off('close', onClose);
        if (refusal) reject(refusal);
        else resolve(Buffer.concat(chunks));
      };
      const onData = (chunk: Buffer): void => {
        chunks.push(chunk);
        upload.bytes += chunk.length;
        this.#uploadedBytes += chunk.length;
        // gRPC puts five bytes in front.
        if (upload.bytes > MAX_REQUEST_BYTES + 5) stop(tooLarge());
        else if (this.#uploadedBytes > UPLOAD_ROOM_BYTES / (upload.bytes > LARGE_BYTES ? 2 : 1)) {
          stop(new Refusal('unavailable', 'Too much is being sent at once'));
        }
      };
      const onClose = (): void => stop(new Refusal('unavailable', 'The request did not arrive whole in time'));
      const timer = setTimeout(onClose, MAX_UPLOAD_MILLIS);
      stream.on('data', onData).on('end', stop).on('close', onClose);
    });
  }
}

/** Gives nothing if it is larger than `most`. */
async function inflate(body: Buffer, most: number): Promise<Buffer | undefined> {
  try {
    return await promisify(gunzip)(body, { maxOutputLength: most, chunkSize: 64 * 1024 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') return undefined;
    throw new Refusal('malformed', `The request is not valid gzip: ${messageOf(error)}`);
  }
}
