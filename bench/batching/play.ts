// Plays a batching server's requests to the package's own rules, ledgers and sensor readers, as clients see them.
import { Calls } from '../../src/calls/calls.ts';
import { SpanKind, type Wire } from '../../src/calls/span.ts';
import type { SpanNode } from '../../src/calls/span-node.ts';
import type { Allocation, Usage } from '../../src/ledger/usage.ts';
import type { Reading } from '../../src/model/reading.ts';
import { CLAIM_DELAY_MILLIS } from '../../src/poller/server/clients.ts';
import { type Burst, simulatedCard } from '../virtual/card.ts';
import { simulatedH200 } from '../virtual/h200.ts';
import { VirtualHost } from '../virtual/host.ts';
import type { Random } from '../virtual/random.ts';
import { type Action, deviceAt, ledgerFor, pollVirtually } from '../virtual/run.ts';
import { LIMIT_WATTS, type Served } from './server.ts';

/** A request as its client saw it. */
export interface Exchange {
  served: Served;
  start: number;
  headers: number;
  firstByte: number | undefined;
  end: number;
  status?: number;
  /** The connection broke. */
  cut?: boolean;
  /** It is one of those that make its case hard. */
  odd?: boolean;
}

export interface Scene {
  exchanges: Exchange[];
  bursts: Burst[];
}

export interface PlayOptions {
  processes?: number;
  /** No span wraps a request, so no tokens are known. */
  bare?: boolean;
  /** The card has only a counter that steps every 100 ms. Default: an H200's sensors. */
  counterOnly?: boolean;
}

const URL = 'http://localhost:8000/v1/chat/completions';

/** As from vLLM, which sends a stream's headers at once. Each way takes up to 2 ms. */
export function seenByClient(served: Served, random: Random): Exchange {
  const [there, back] = [random(0.5, 2), random(0.5, 2)];
  const end = served.end + back;
  const start = served.arrival - there;
  if (!served.streamed) return { served, start, headers: end, firstByte: end, end };
  return { served, start, headers: served.arrival + back, firstByte: served.firstToken + back, end };
}

function actionsOf(exchange: Exchange, calls: Calls, bare: boolean, onCall: (node: SpanNode) => void): Action[] {
  const { served, start, headers, firstByte, end, status = 200, cut } = exchange;
  const wire: Wire = { bytes: served.bytes };
  const post = { name: 'POST', kind: SpanKind.CLIENT, wire, status: { code: 0 } };
  const http: Record<string, unknown> = { 'http.request.method': 'POST', 'url.full': URL };
  const attributes: Record<string, unknown> = { 'gen_ai.operation.name': 'chat', 'gen_ai.provider.name': 'openai' };
  let span: SpanNode | undefined;
  let request: SpanNode;
  const open = () => {
    if (!bare) span = calls.start({ name: 'chat', kind: SpanKind.CLIENT, attributes }, undefined, start);
    request = calls.start({ ...post, attributes: http }, span, start);
    onCall(span ?? request.request?.node ?? request);
  };
  const hear = (key: 'headersAt' | 'firstByteAt', time: number) => () => {
    http['http.response.status_code'] = status;
    wire[key] = time;
    calls.update(request, time);
  };
  const close = () => {
    if (cut) post.status.code = 2;
    calls.end(request, end);
    if (status === 200 && !cut) attributes['gen_ai.usage.output_tokens'] = served.outputTokens;
    if (span) calls.end(span, end);
  };
  return [
    { time: start, act: open },
    { time: headers, act: hear('headersAt', headers) },
    ...(firstByte === undefined ? [] : [{ time: firstByte, act: hear('firstByteAt', firstByte) }]),
    { time: end, act: close },
  ];
}

/** What each exchange was billed, and what the card really drew while any was open. */
export function play({ exchanges, bursts }: Scene, allocation: Allocation, random: Random, options: PlayOptions = {}) {
  const { processes = 1, bare = false, counterOnly } = options;
  const run = { from: 0, until: Math.max(...exchanges.map(({ end }) => end)) + 3000, random };
  const card = counterOnly
    ? simulatedCard(bursts, run.until + 1000, random, { limitWatts: LIMIT_WATTS })
    : simulatedH200(bursts, run.until + 1000, random);
  const usages = new Map<Exchange, Usage>();
  const exchangeOf = new Map<SpanNode, Exchange>();
  const host = new VirtualHost([[deviceAt(0).uuid]]);
  const members = Array.from({ length: processes }, () => {
    const ledger = ledgerFor([card], run);
    const calls = new Calls(
      host.join(ledger),
      { spans: 'inference', servers: [], metricAttributes: [], simulate: true, allocation },
      {
        warn({ message }) {
          throw new Error(message);
        },
        onCall: ({ node, usage }) => void usages.set(exchangeOf.get(node) as Exchange, usage),
      },
    );
    return { ledger, calls };
  });
  const actions = exchanges.flatMap((exchange) => {
    const { calls } = members[Math.floor(random(0, processes))];
    return actionsOf(exchange, calls, bare, (node) => exchangeOf.set(node, exchange));
  });
  const onPoll = (readings: Reading[], time: number): void => {
    const known = host.exchange(processes > 1 ? time - CLAIM_DELAY_MILLIS : time);
    for (const { ledger, calls } of members) {
      for (const reading of readings) ledger.addReading(reading);
      calls.review(known);
      if (processes > 1) ledger.settleUntil(known);
      ledger.advance(known);
    }
  };
  pollVirtually([card], { actions, wants: () => exchangeOf.size > usages.size, onPoll }, run);

  let [cardJoules, until] = [0, 0];
  for (const { start, end } of exchanges.toSorted((a, b) => a.start - b.start)) {
    if (end > until) cardJoules += card.trueJoules(Math.max(start, until), end);
    until = Math.max(until, end);
  }
  return { usages, cardJoules };
}
