import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { systemClock } from '../../../src/model/clock.ts';
import type { Problem } from '../../../src/model/problems.ts';
import { DEFAULTS, parseOptions } from '../../../src/options/settings.ts';
import type { GpuOptions } from '../../../src/options/types.ts';
import type { Batch, Outcome } from '../../../src/relay/forward/post.ts';
import { JSON_TEXT } from '../../../src/relay/otlp/json.ts';
import { PROTOBUF } from '../../../src/relay/otlp/protobuf.ts';
import { Relay } from '../../../src/relay/relay.ts';
import { decodeSpans, type Encoding, type Span } from '../otlp.ts';
import { encodeSpans, type Sent } from '../relay-spans.ts';
import { sleep, useCards } from '../virtual.ts';
import type { CardSettings } from './card.ts';
import { VirtualSource } from './source.ts';

export const ENCODINGS = { json: JSON_TEXT, protobuf: PROTOBUF };

class Reader extends MetricReader {
  protected async onForceFlush() {}
  protected async onShutdown() {}
}

interface SetUp {
  holdMillis?: number;
  options?: GpuOptions;
  cards?: CardSettings[];
}

/** A relay on virtual cards that have been idle for a while, with no sockets on either side. */
export async function startRelay({ holdMillis = 5000, options = {}, cards: given = [{}] }: SetUp = {}) {
  const cards = useCards(given);
  const [spans, bodies, problems] = [[] as Span[], [] as Buffer[], [] as Problem[]];
  /** Set `outcome` to play a next hop that fails. */
  const nextHop = { outcome: { kind: 'taken' } as Outcome, tries: 0 };
  const traces = async ({ body, encoding }: Batch) => {
    nextHop.tries++;
    if (nextHop.outcome.kind !== 'taken') return nextHop.outcome;
    bodies.push(body);
    spans.push(...decodeSpans(body, encoding === JSON_TEXT ? 'json' : 'protobuf'));
    return nextHop.outcome;
  };
  let poller: VirtualSource;
  const settings = { ...DEFAULTS, ...parseOptions(options) };
  const relay = new Relay(
    { settings, holdMillis, posts: { traces }, onProblem: (found) => problems.push(found) },
    {
      clock: systemClock,
      createSource: (interest, listener) => (poller = new VirtualSource(cards, interest, listener)),
    },
  );
  const reader = new Reader();
  relay.useMeter(new MeterProvider({ readers: [reader] }).getMeter('relay'));
  relay.start();
  await sleep(1500);

  const accept = (body: Buffer, encoding: Encoding, peer = '127.0.0.1') =>
    relay.accept({ signal: 'traces', encoding: ENCODINGS[encoding], body, peer });
  return {
    relay,
    poller,
    spans,
    bodies,
    problems,
    nextHop,
    accept,
    send(sent: Sent[], from: { encoding?: Encoding; resource?: Sent['attributes']; peer?: string } = {}) {
      const { encoding = 'protobuf', resource, peer } = from;
      return accept(encodeSpans(sent, encoding, resource), encoding, peer);
    },
    /** Waits until all that has been sent must have left. */
    settled: () => sleep(holdMillis + 1500),
    /** The attributes that a span was given, or `undefined` if it has not left. Throws if it left twice. */
    gpuOf({ spanId }: Sent) {
      const found = spans.filter((span) => span.spanId === spanId);
      if (found.length > 1) throw new Error(`${found[0].name} left ${found.length} times`);
      return found[0]?.gpu;
    },
    async pointsOf(name: string) {
      const { metrics } = (await reader.collect()).resourceMetrics.scopeMetrics[0];
      return metrics.find(({ descriptor }) => descriptor.name === name)?.dataPoints ?? [];
    },
  };
}
