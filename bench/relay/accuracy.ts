// The batching server's requests, sent as vLLM's spans to the relay, all in virtual time.
import { now, systemClock } from '../../src/model/clock.ts';
import { DEFAULTS } from '../../src/options/settings.ts';
import { PROTOBUF } from '../../src/relay/otlp/protobuf.ts';
import { Relay } from '../../src/relay/relay.ts';
import { decodeSpans } from '../../test/support/otlp.ts';
import { encodeSpans, vllmSpan } from '../../test/support/relay-spans.ts';
import { VirtualSource } from '../../test/support/virtual/source.ts';
import { VirtualTime } from '../../test/support/virtual/time.ts';
import { LIMIT_WATTS, type Served, serve } from '../batching/server.ts';
import { type Ask, traffic } from '../batching/traffic.ts';
import { printTable, verdict } from '../table.ts';
import { simulatedCard } from '../virtual/card.ts';
import { simulatedH200 } from '../virtual/h200.ts';
import { type Random, seeded } from '../virtual/random.ts';
import { deviceAt, sensorsOf } from '../virtual/run.ts';

const BATCH_DELAY_MILLIS = 5000;
const FIRST_ARRIVAL = 3000;

interface Scenario {
  name: string;
  asks(random: Random): Ask[];
  holdSeconds?: number;
  /** Its card has a ring of power samples 20 ms apart. Default: sensors that update every 100 ms. */
  h200?: boolean;
  /** In percent. */
  target?: number;
}

const usual = (random: Random, perSecond: number, count: number) =>
  traffic(random, { perSecond, count, from: FIRST_ARRIVAL });

/** Among the usual requests, one every 20 s writes for about two minutes. */
function withLongOnes(random: Random): Ask[] {
  const asks = usual(random, 6, 1320);
  const long = { tenant: 'chat', inputTokens: 200, cachedTokens: 0, outputTokens: 12_500 } as const;
  return asks.map((ask, at) => (at % 120 === 0 && at < 600 ? { ...ask, ...long } : ask));
}

export const SCENARIOS: Scenario[] = [
  { name: '6 requests a second', asks: (random) => usual(random, 6, 300), target: 8 },
  { name: 'overloaded, 16 a second', asks: (random) => usual(random, 16, 300), target: 20 },
  { name: '6 a second, on an H200', asks: (random) => usual(random, 6, 300), h200: true, target: 8 },
  { name: 'overloaded, on an H200', asks: (random) => usual(random, 16, 300), h200: true, target: 20 },
  { name: '6 a second, five of two minutes', asks: withLongOnes },
  { name: 'the same, with --hold 180', asks: withLongOnes, holdSeconds: 180 },
];

const sleep = (millis: number) => new Promise((resolve) => setTimeout(resolve, millis));

/** Gives each request with the attributes that its span left with. */
export async function relayed({ asks, holdSeconds = 30, h200 }: Scenario, seed: number) {
  const random = seeded(seed);
  const { requests, bursts } = serve(asks(random));
  const last = Math.max(...requests.map(({ end }) => end));
  const until = last + 3 * BATCH_DELAY_MILLIS;
  const card = { ...(h200 ? simulatedH200 : simulatedCard)(bursts, until, random), limitWatts: LIMIT_WATTS };
  const virtualTime = new VirtualTime();
  const origin = now();
  const units = (time: () => number) => {
    // The source keeps the time here, so a read takes none.
    const clock = Object.defineProperty({ time: 0 }, 'time', { get: () => time() - origin, set() {} });
    const sensors = sensorsOf(card, clock);
    for (const name of ['powerSamples', 'utilizationSamples'] as const) {
      const read = sensors[name];
      sensors[name] = () => read()?.map(({ time, value }) => ({ time: time + origin, value }));
    }
    return [{ device: deviceAt(0), sensors }];
  };
  const left = new Map<string, Record<string, number | string>>();
  const traces = async ({ body }) => {
    for (const { spanId, gpu } of decodeSpans(body, 'protobuf')) left.set(spanId, gpu);
    return { kind: 'taken' } as const;
  };
  const relay = new Relay(
    { settings: DEFAULTS, holdMillis: 1000 * holdSeconds, posts: { traces }, onProblem() {} },
    { clock: systemClock, createSource: (interest, listener) => new VirtualSource([{ units }], interest, listener) },
  );
  relay.start();
  const spans = requests.map((request) => spanOf(request, origin));
  for (let from = 0; from < last; from += BATCH_DELAY_MILLIS) {
    await sleep(origin + from + BATCH_DELAY_MILLIS - now());
    const batch = spans.filter(({ end }) => end - origin > from && end - origin <= from + BATCH_DELAY_MILLIS);
    await relay.accept({ signal: 'traces', encoding: PROTOBUF, body: encodeSpans(batch, 'protobuf'), peer: undefined });
  }
  await relay.settle();
  await relay.drain();
  await relay.engine.stop();
  virtualTime.stop();
  return requests.map((request, at) => ({ request, gpu: left.get(spans[at].spanId) }));
}

function spanOf({ arrival, scheduled, firstToken, end, inputTokens, outputTokens }: Served, origin: number) {
  const times = { start: arrival, runsFrom: scheduled, firstToken, end };
  const moved = Object.fromEntries(Object.entries(times).map(([name, time]) => [name, time + origin]));
  return vllmSpan({ ...(moved as typeof times), inputTokens, outputTokens });
}

type Results = Awaited<ReturnType<typeof relayed>>;

const sum = (results: Results, of: (result: Results[number]) => number) =>
  results.reduce((total, each) => total + of(each), 0);
const given = ({ gpu }: Results[number]) => Number(gpu['gpu.energy.joules'] ?? 0);
const truth = ({ request }: Results[number]) => request.joules;

/** Summed error over summed truth, in percent. */
export function errorOf(results: Results): number {
  return (100 * sum(results, (each) => Math.abs(given(each) - truth(each)))) / sum(results, truth);
}

export async function reportRelayAccuracy(seeds: number): Promise<void> {
  const rows: string[][] = [];
  for (const scenario of SCENARIOS) {
    const results: Results = [];
    for (let seed = 1; seed <= seeds; seed++) results.push(...(await relayed(scenario, seed)));
    const millisOf = ({ request }: Results[number]) => request.end - request.arrival;
    const [long, rest] = [true, false].map((wanted) => results.filter((each) => millisOf(each) > 60_000 === wanted));
    const paid = (some: Results) =>
      some.length > 0 ? `${((100 * sum(some, given)) / sum(some, truth)).toFixed(0)} %` : '';
    const error = errorOf(results);
    rows.push([
      scenario.name,
      `${error.toFixed(1)} %`,
      scenario.target ? `${scenario.target} %: ${verdict(error, scenario.target)}` : '',
      `${(Math.max(...results.map(millisOf)) / 1000).toFixed(0)} s`,
      paid(long),
      paid(rest),
      String(results.filter(({ gpu }) => gpu['gpu.measurement.quality'] === 'partial').length),
    ]);
  }
  printTable(
    `The relay on a simulated batching server that sends vLLM's spans every 5 s, over ${seeds} seeds. "Pay" is against the truth.`,
    ['traffic', 'error by request', 'at most', 'longest', 'those over a minute pay', 'the rest pay', 'partial'],
    rows,
  );
}
