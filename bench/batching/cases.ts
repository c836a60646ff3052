import type { Random } from '../virtual/random.ts';
import { type Exchange, type PlayOptions, type Scene, seenByClient } from './play.ts';
import { type ServerOptions, serve } from './server.ts';
import { type Ask, type TrafficOptions, traffic } from './traffic.ts';

export interface Case extends PlayOptions {
  name: string;
  /** Summed error over summed truth, by request and by tenant. */
  target?: [number, number];
  build(random: Random, count: number): Scene;
}

/** The card idles first, so that its sensors have been learnt. The server's habits have not. */
const FROM_MILLIS = 3000;
const LOADING_MILLIS = 20_000;
const LOADING_WATTS = 180;

export function sceneOf(asks: Ask[], random: Random, server: ServerOptions = {}): Scene {
  const { requests, bursts } = serve(asks, server);
  return { exchanges: requests.map((served) => seenByClient(served, random)), bursts };
}

const asksOf = (random: Random, count: number, options: Partial<TrafficOptions> = {}): Ask[] =>
  traffic(random, { perSecond: 6, count, from: FROM_MILLIS, ...options });

function busy(options: Partial<TrafficOptions> = {}, server: ServerOptions = {}): Case['build'] {
  return (random, count) => sceneOf(asksOf(random, count, options), random, server);
}

/** The same traffic, with this share of the exchanges changed on their way to the client. */
function altered(share: number, alter: (exchange: Exchange, random: Random) => Partial<Exchange>): Case['build'] {
  return (random, count) => {
    const scene = busy()(random, count);
    for (const exchange of scene.exchanges)
      if (random() < share) Object.assign(exchange, alter(exchange, random), { odd: true });
    return scene;
  };
}

const OVERLOAD = { perSecond: 25 };
const lateHeaders =
  (build: Case['build']): Case['build'] =>
  (random, count) => {
    const scene = build(random, count);
    for (const exchange of scene.exchanges) exchange.headers = exchange.firstByte ?? exchange.end;
    return scene;
  };

export const TARGETS: Case[] = [
  { name: '6 requests a second, streamed', target: [0.08, 0.05], build: busy() },
  { name: 'the same, half of them streamed', target: [0.18, 0.15], build: busy({ streamed: 0.5 }) },
  { name: 'the same, none streamed', target: [0.3, 0.28], build: busy({ streamed: 0 }) },
  { name: '25 a second, so that most wait', target: [0.3, 0.25], build: busy(OVERLOAD) },
  { name: 'the same, from four processes', target: [0.3, 0.25], build: busy(OVERLOAD), processes: 4 },
];

/** Each keeps the server about as busy. */
const SERVERS: [name: string, traffic: Partial<TrafficOptions>, server?: ServerOptions][] = [
  ['a model 3 times as fast', { perSecond: 18 }, { slowness: 1 / 3 }],
  ['a model 10 times as slow', { perSecond: 0.6 }, { slowness: 10 }],
  ['prompts 4 times as dear', { perSecond: 2.5 }, { prefillCost: 4 }],
  ['chunks of 512 tokens', {}, { chunkTokens: 512 }],
  ['chunks of 8,192 tokens', {}, { chunkTokens: 8192 }],
  ['the tenants in equal parts', { mix: { chat: 1, documents: 1, agents: 1 } }],
  ['mostly agents', { mix: { chat: 5, documents: 1, agents: 15 } }],
  ['mostly documents', { perSecond: 4, mix: { chat: 3, documents: 9, agents: 1 } }],
];

export const VARIED: Case[] = [
  ...SERVERS.flatMap(([name, options, server]) => [
    { name: `${name}, streamed`, build: busy(options, server) },
    { name: `${name}, not streamed`, build: busy({ ...options, streamed: 0 }, server) },
  ]),
  { name: 'streamed, from four processes', build: busy(), processes: 4 },
  { name: 'not streamed, from four processes', build: busy({ streamed: 0 }), processes: 4 },
  { name: 'not streamed, with no token counts', build: busy({ streamed: 0 }), bare: true },
  { name: 'streamed, on a card with only a counter', build: busy(), counterOnly: true },
  { name: 'streamed, headers sent with the first token', build: lateHeaders(busy()) },
  { name: '25 a second, headers sent with the first token', build: lateHeaders(busy(OVERLOAD)) },
  { name: '25 a second, chunks of 8,192 tokens', build: busy(OVERLOAD, { chunkTokens: 8192 }) },
  { name: '25 a second, half of them streamed', build: busy({ ...OVERLOAD, streamed: 0.5 }) },
  { name: '25 a second, none streamed', build: busy({ ...OVERLOAD, streamed: 0 }) },
  { name: 'all sent at once, streamed', build: busy({ perSecond: 3000 }) },
];

function buffered(tokens: number): (exchange: Exchange) => Partial<Exchange> {
  return ({ served, firstByte = 0, end }) => ({
    firstByte: firstByte + (end - firstByte) * Math.min(1, tokens / served.outputTokens),
  });
}

/** Half of the calls are served, and then the model must be loaded again. That energy is no request's own. */
function reloading(streamed: number): Case['build'] {
  return (random, count) => {
    const before = busy({ streamed })(random, count / 2);
    const from = (before.bursts.at(-1)?.to ?? 0) + 1000;
    const readyAt = from + LOADING_MILLIS;
    const after = busy({ streamed, from }, { readyAt })(random, count / 2);
    for (const exchange of after.exchanges) exchange.odd = exchange.start < readyAt;
    const loading = { from, to: readyAt, watts: LOADING_WATTS };
    return {
      exchanges: [...before.exchanges, ...after.exchanges],
      bursts: [...before.bursts, loading, ...after.bursts],
    };
  };
}

/** A third of the chats carry an image of up to 3 MB, which is 800 tokens to the model. */
function images(streamed: number): Case['build'] {
  return (random, count) => {
    const withImage = (ask: Ask): Ask =>
      ask.tenant === 'chat' && random() < 1 / 3
        ? { ...ask, bytes: ask.bytes + Math.round(random(2e5, 3e6)), inputTokens: ask.inputTokens + 800 }
        : ask;
    const scene = sceneOf(asksOf(random, count, { streamed }).map(withImage), random);
    for (const exchange of scene.exchanges) exchange.odd = exchange.served.bytes > 2e5;
    return scene;
  };
}

/** One more call in ten never reaches the GPU, and fails after up to 3 s. */
function failing(fail: (arrival: number, end: number) => Omit<Exchange, 'served' | 'start' | 'end'>): Case['build'] {
  return (random, count) => {
    const scene = busy()(random, count);
    const nothing = { scheduled: NaN, firstToken: NaN, end: NaN, joules: 0, prefillJoules: 0, decodeJoules: 0 };
    for (const ask of asksOf(random, count / 10, { perSecond: 0.6 })) {
      const [start, end] = [ask.arrival - 1, ask.arrival + random(5, 3000)];
      scene.exchanges.push({ served: { ...ask, ...nothing }, start, end, odd: true, ...fail(ask.arrival, end) });
    }
    return scene;
  };
}

/** Each must do no worse than a split by time. */
export const HARD: Case[] = [
  {
    name: 'a third of the readers are slow',
    build: altered(1 / 3, ({ start, end }, random) => ({ end: end + (end - start) * random(0.5, 3) })),
  },
  { name: 'a proxy buffers each stream whole', build: lateHeaders(altered(1, buffered(Infinity))) },
  { name: 'a proxy buffers each stream whole, but not its headers', build: altered(1, buffered(Infinity)) },
  { name: 'a proxy buffers 20 tokens at a time', build: lateHeaders(altered(1, buffered(20))) },
  { name: 'a proxy buffers 20 tokens, but not the headers', build: altered(1, buffered(20)) },
  { name: 'the model takes 20 s to load, streamed', build: reloading(1) },
  { name: 'the model takes 20 s to load, not streamed', build: reloading(0) },
  { name: 'huge images, streamed', build: images(1) },
  { name: 'huge images, not streamed', build: images(0) },
  { name: 'calls fail with status 500', build: failing((_, end) => ({ headers: end, firstByte: end, status: 500 })) },
  {
    name: 'streams break before their first token',
    build: failing((arrival) => ({ headers: arrival + 1, firstByte: undefined, cut: true })),
  },
];

/** `count` calls of one size, `gapMillis` apart, after the server has answered others. */
export function likeCalls(
  random: Random,
  count: number,
  gapMillis: number,
  ask: Partial<Ask>,
  server?: ServerOptions,
): Scene {
  const { inputTokens = 0, streamed = true } = ask;
  const earlier = asksOf(random, 30, { streamed: Number(streamed) });
  const from = (earlier.at(-1)?.arrival ?? 0) + 8000;
  const like = {
    tenant: 'chat',
    inputTokens,
    cachedTokens: 0,
    outputTokens: 50,
    bytes: 120 + 4 * inputTokens,
  } as const;
  const asks = Array.from({ length: count }, (_, at) => ({ ...like, streamed, arrival: from + at * gapMillis }));
  const scene = sceneOf([...earlier, ...asks], random, server);
  for (const exchange of scene.exchanges) exchange.odd = exchange.served.arrival >= from;
  return scene;
}
