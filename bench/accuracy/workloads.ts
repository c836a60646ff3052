import type { Activity } from '../../src/calls/nesting.ts';
import { type Burst, type CardOptions, IDLE_WATTS, LOAD_WATTS } from '../virtual/card.ts';
import type { Random } from '../virtual/random.ts';
import type { Request } from '../virtual/run.ts';

/** A request whose figure is judged, and the truth about it. */
export interface Judged {
  request: Request;
  joules: number;
  /** The time for which it should carry the card's idle power. */
  ownMillis: number;
  /** These are added to its figure. */
  plus?: Request[];
}

export interface Work {
  /** On the first card; any others are idle. */
  bursts: Burst[];
  requests: Request[];
  judged: Judged[];
}

export interface Workload {
  name: string;
  /** Mean absolute error, as a share of the truth. A hard row has none. */
  target?: number;
  card?: CardOptions;
  cards?: number;
  figure?: 'window';
  /** What a peer sees of the requests. Default: all. */
  sampled?: number;
  build(random: Random): Work;
}

/** Just after `ready()` would resolve. */
const START = 1300;
/** Work starts up to this long after its span, and ends as long before it. */
const OVERHEAD_MILLIS = 2;

function request(start: number, end: number, random: Random, watts = LOAD_WATTS): Work {
  const burst = { from: start + random(0, OVERHEAD_MILLIS), to: end - random(0, OVERHEAD_MILLIS), watts };
  return withBurst({ start, end }, burst);
}

function withBurst(own: Request, burst: Burst): Work {
  const ownMillis = own.end - own.start;
  const busyMillis = Math.round(burst.to) - Math.round(burst.from);
  const joules = (IDLE_WATTS * ownMillis + (burst.watts - IDLE_WATTS) * busyMillis) / 1000;
  return { bursts: [burst], requests: [own], judged: [{ request: own, joules, ownMillis }] };
}

function together(parts: Partial<Work>[]): Work {
  return {
    bursts: parts.flatMap(({ bursts }) => bursts ?? []),
    requests: parts.flatMap(({ requests }) => requests ?? []),
    judged: parts.flatMap(({ judged }) => judged ?? []),
  };
}

function spaced(count: number, millis: number, random: Random, make: (start: number) => Work, gap = 1200): Work {
  let start = START;
  const next = () => {
    const work = make(start + random(0, 500));
    start += millis + gap + 500;
    return work;
  };
  return together(Array.from({ length: count }, next));
}

const lone =
  (millis: number, count = 12) =>
  (random: Random) =>
    spaced(count, millis, random, (start) => request(start, start + millis, random));

/** One batch at full power, each request judged against its share by time. */
function batch(requests: Request[]): Work {
  const edges = [...new Set(requests.flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
  const judged = requests.map((one) => {
    let ownMillis = 0;
    for (const [index, to] of edges.slice(1).entries()) {
      const covers = ({ start, end }: Request) => start <= edges[index] && end >= to;
      if (covers(one)) ownMillis += (to - edges[index]) / requests.filter(covers).length;
    }
    return { request: one, ownMillis, joules: (ownMillis * LOAD_WATTS) / 1000 };
  });
  return { bursts: requests.map(({ start, end }) => ({ from: start, to: end, watts: LOAD_WATTS })), requests, judged };
}

function overlapping(random: Random): Work {
  const short = Array.from({ length: 31 }, () => START + random(0, 2000)).map((start) => ({
    start,
    end: start + 1000,
  }));
  return batch([{ start: START, end: START + 3000 }, ...short]);
}

function summed({ judged, ...rest }: Work, head = judged[0].request): Work {
  const total = (figure: 'joules' | 'ownMillis') => judged.reduce((sum, one) => sum + one[figure], 0);
  const plus = judged.map((one) => one.request).filter((one) => one !== head);
  return { ...rest, judged: [{ request: head, joules: total('joules'), ownMillis: total('ownMillis'), plus }] };
}

function twoStages(random: Random): Work {
  const start = START + random(0, 500);
  const parent = { start, end: start + 3000 };
  const stages = together([
    request(start, start + 1000, random, 600),
    request(start + 1000, start + 3000, random, 300),
  ]);
  for (const stage of stages.requests) stage.parent = parent;
  return { ...stages, requests: [parent, ...stages.requests] };
}

function queue(random: Random): Work {
  const terms: Partial<Activity> = { state: 'in_flight', queue: { key: 'ollama', limit: 1 } };
  let from = START + random(0, 500);
  const arrive = from;
  return together(
    [1500, 1500, 1500, 300].map((millis, place) => {
      const own = { start: arrive + place, end: from + millis, terms };
      const burst = { from, to: own.end, watts: LOAD_WATTS };
      from = own.end;
      return { bursts: [burst], requests: [own], judged: [{ request: own, joules: millis * 0.4, ownMillis: millis }] };
    }),
  );
}

const besideOneThatNeverEnds = (terms: Partial<Activity>) => (random: Random) =>
  together([{ requests: [{ start: 800, end: Infinity, change: { time: 1000, terms } }] }, lone(1000, 4)(random)]);

const LONG = 30_000;

export const WORKLOADS: Workload[] = [
  { name: 'lone 50 ms requests', target: 0.1, build: lone(50) },
  { name: 'lone 300 ms requests', target: 0.03, build: lone(300) },
  { name: '300 ms, 140 ms sensor', target: 0.05, card: { periodMillis: 140 }, build: lone(300) },
  { name: '300 ms, 500 ms sensor', target: 0.05, card: { periodMillis: 500 }, build: lone(300) },
  {
    name: '300 ms, work 25 ms behind its span',
    target: 0.1,
    build: (random) =>
      spaced(12, 300, random, (start) =>
        withBurst({ start, end: start + 300 }, { from: start + 25, to: start + 325, watts: LOAD_WATTS }),
      ),
  },
  { name: '2 s, 500 ms sensor', target: 0.05, card: { periodMillis: 500 }, build: lone(2000, 4) },
  { name: '32 overlapping, each against its share by time', target: 0.03, build: overlapping },
  { name: '32 overlapping, their sum', target: 0.02, build: (random) => summed(overlapping(random)) },
  { name: '1 s at 600 W then 2 s at 300 W, each child', target: 0.04, card: { limitWatts: 700 }, build: twoStages },
  {
    name: "the same, the parent's total",
    target: 0.03,
    card: { limitWatts: 700 },
    build: (random) => {
      const work = twoStages(random);
      return summed(work, work.requests[0]);
    },
  },
  { name: '32 overlapping, 20 % head sampling', target: 0.05, sampled: 0.2, build: overlapping },
  { name: 'a queue of four at one a time', target: 0.05, build: queue },
  { name: 'beside an abandoned stream', target: 0.05, build: besideOneThatNeverEnds({ state: 'paused' }) },
  { name: 'beside a leaked span', target: 0.05, build: besideOneThatNeverEnds({ orphaned: true }) },
  { name: 'one busy card of eight', target: 0.05, cards: 8, build: lone(1000, 4) },
  {
    name: '50 ms on a card kept busy by another process (window)',
    target: 0.15,
    figure: 'window',
    build: (random) => together([{ bursts: [{ from: 0, to: LONG, watts: LOAD_WATTS }] }, lone(50)(random)]),
  },
  { name: '300 ms, no counter', card: { has: 'instant_power' }, build: lone(300) },
  { name: '2 s, only the 1 s average', card: { has: 'average_power' }, build: lone(2000, 4) },
  { name: '300 ms, only the 1 s average', card: { has: 'average_power' }, build: lone(300) },
  { name: 'hard: 50 ms, power ramps over 30 ms', card: { rampMillis: 30 }, build: lone(50) },
  { name: 'hard: 300 ms, power ramps over 30 ms', card: { rampMillis: 30 }, build: lone(300) },
  { name: 'hard: 50 ms, readings published 20 ms late', card: { latencyMillis: 20 }, build: lone(50) },
  {
    name: 'hard: 50 ms, no counter, 25 ms sensed in 100',
    card: { has: 'instant_power', instantWindowMillis: 25 },
    build: lone(50),
  },
  {
    name: 'hard: 50 ms requests 100 ms apart on average',
    build: (random) =>
      together(
        Array.from({ length: 60 }, (_, at) => START + at * 150 + random(0, 100)).map((start) =>
          request(start, start + 50, random),
        ),
      ),
  },
  {
    name: 'hard: work fills 30 % of a 300 ms span',
    build: (random) =>
      spaced(12, 300, random, (start) => {
        const from = start + random(0, 210);
        return withBurst({ start, end: start + 300 }, { from, to: from + 90, watts: LOAD_WATTS });
      }),
  },
  {
    name: 'hard: 300 ms at 200 W beside a neighbour that bursts',
    build: (random) => {
      const bursts = Array.from({ length: LONG / 600 }, (_, at) => at * 600 + random(0, 400));
      const own = spaced(12, 300, random, (start) => request(start, start + 300, random, 200));
      return together([own, { bursts: bursts.map((from) => ({ from, to: from + 200, watts: LOAD_WATTS })) }]);
    },
  },
  {
    name: 'hard: one batch, one request doing 4 times the work of each other',
    build: (random) => {
      const start = START + random(0, 500);
      const work = batch(Array.from({ length: 4 }, () => ({ start, end: start + 2000 })));
      for (const [place, one] of work.judged.entries()) {
        const weight = (place === 0 ? 4 : 1) / (7 / 4);
        Object.assign(one, { joules: one.joules * weight, ownMillis: one.ownMillis * weight });
      }
      return work;
    },
  },
];
