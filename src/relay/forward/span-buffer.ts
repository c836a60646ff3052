import type { Value } from '../otlp/encoding.ts';
import { type Enclosed, type Envelope, withAttributes, writeSpans } from '../otlp/write-spans.ts';
import type { Batch } from './post.ts';

/** Figures make a span about a kilobyte longer, and the next hop has a limit too. */
const BATCH_BYTES = 2 * 1024 * 1024;

/** Puts spans that came in one request into as few as their size allows. */
export function batchesOf(spans: readonly Enclosed[]): Batch[] {
  const groups: Enclosed[][] = [];
  let bytes = Infinity;
  for (const span of spans) {
    bytes += span.bytes.length;
    if (bytes > BATCH_BYTES) {
      bytes = span.bytes.length;
      groups.push([]);
    }
    groups.at(-1)?.push(span);
  }
  const encoding = spans[0]?.envelope.encoding;
  return encoding ? groups.map((group) => ({ body: writeSpans(group), encoding, spans: group.length })) : [];
}

/** Keeps the bytes of the spans that wait for figures. */
export class SpanBuffer {
  count = 0;
  bytes = 0;
  /** By request: how many of its spans are here, and the size of what was around them. */
  readonly #requests = new Map<Envelope, { spans: number; bytes: number }>();
  #leaving = new Map<Envelope, Enclosed[]>();

  /** Copies a span, so that its request can be freed. The result readies it to leave with further attributes. */
  hold({ bytes: inRequest, envelope }: Enclosed): (attributes: Record<string, Value | undefined>) => void {
    const span = { bytes: Buffer.from(inRequest), envelope };
    const { request } = envelope;
    const around = envelope.empty();
    const kept = this.#requests.get(request) ?? { spans: 0, bytes: 0 };
    this.#requests.set(request, kept);
    kept.spans++;
    kept.bytes += around;
    this.count++;
    this.bytes += span.bytes.length + around;
    return this.#readier(span, kept);
  }

  /** Removes the spans that are ready. */
  takeBatches(): Batch[] {
    const leaving = this.#leaving;
    this.#leaving = new Map();
    return [...leaving.values()].flatMap(batchesOf);
  }

  #readier(span: Enclosed, kept: { spans: number; bytes: number }): ReturnType<SpanBuffer['hold']> {
    return (attributes) => {
      const { request } = span.envelope;
      this.count--;
      this.bytes -= span.bytes.length;
      if (--kept.spans === 0 && this.#requests.delete(request)) this.bytes -= kept.bytes;
      if (Object.keys(attributes).length > 0) span.bytes = withAttributes(span, attributes);
      if (!this.#leaving.get(request)?.push(span)) this.#leaving.set(request, [span]);
    };
  }
}
