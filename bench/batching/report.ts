import type { Allocation } from '../../src/ledger/usage.ts';
import { Errors } from '../accuracy/errors.ts';
import { printTable, verdict } from '../table.ts';
import { seeded } from '../virtual/random.ts';
import { type Case, HARD, likeCalls, TARGETS, VARIED } from './cases.ts';
import { type PlayOptions, play } from './play.ts';
import { type Score, score, sum } from './score.ts';
import type { ServerOptions } from './server.ts';
import type { Ask } from './traffic.ts';

const percent = (share: number): string => `${(100 * share).toFixed(1)} %`;
const against = (value: number, target: number): string => `${percent(value)}: ${verdict(value, target)}`;

function reportCases(
  title: string,
  cases: Case[],
  seeds: number,
  last?: [string, (work: Score, time: Score, one: Case) => string],
): void {
  const rows = cases.map((one) => {
    const [work, time] = [score(one, 'work', seeds), score(one, 'time', seeds)];
    const errors = [work, time].flatMap(({ byRequest, byTenant }) => [percent(byRequest), percent(byTenant)]);
    return [one.name, ...errors, against(work.unbalanced, 0.02), ...(last ? [last[1](work, time, one)] : [])];
  });
  const header = ['work', 'by request', 'by tenant', "'time': by request", 'by tenant', 'sum against the card (2 %)'];
  printTable(title, last ? [...header, last[0]] : header, rows);
}

/** The errors of lone calls of 4,000 tokens in and 50 out. */
export function scoreLone(seeds: number, options: PlayOptions = {}): Errors {
  const errors = new Errors();
  for (let seed = 1; seed <= seeds; seed++) {
    const scene = likeCalls(seeded(seed), 8, 1537, { inputTokens: 4000 });
    const [work, time] = (['work', 'time'] as const).map((how) => play(scene, how, seeded(seed), options).usages);
    for (const call of scene.exchanges.filter(({ odd }) => odd)) {
      const { joules = 0, prefillJoules = 0, decodeJoules = 0 } = work.get(call)?.energy ?? {};
      errors.add('prefill', prefillJoules / call.served.prefillJoules - 1);
      errors.add('decode', decodeJoules / call.served.decodeJoules - 1);
      errors.add('change', joules / (time.get(call)?.energy?.joules ?? Infinity) - 1);
    }
  }
  return errors;
}

/** Calls that reach the server closer together than this may have overtaken each other on the way. */
const IN_ORDER_MILLIS = 1.5;

/** How far the shares of equal calls that are sent together lie from their mean, on average. */
export function scoreEqual(
  seeds: number,
  allocation: Allocation,
  count: number,
  ask: Partial<Ask>,
  server?: ServerOptions,
  gapMillis = IN_ORDER_MILLIS,
): number {
  const errors = new Errors();
  for (let seed = 1; seed <= seeds; seed++) {
    const random = seeded(seed);
    const scene = likeCalls(random, count, gapMillis, ask, server);
    const { usages } = play(scene, allocation, random);
    const shares = scene.exchanges.filter(({ odd }) => odd).map((call) => usages.get(call)?.energy?.joules ?? 0);
    for (const share of shares) errors.add('spread', (share * count) / sum(shares, Number) - 1);
  }
  return errors.mean('spread');
}

const EQUAL: [count: number, ask: Partial<Ask>, server?: ServerOptions][] = [
  [32, { inputTokens: 50 }],
  [8, { inputTokens: 200 }],
  [8, { inputTokens: 500 }],
  [4, { inputTokens: 2000 }, { chunkTokens: 8192 }],
  [4, { inputTokens: 4000 }],
  [4, { inputTokens: 4000, streamed: false }],
];

export function reportBatching(allSeeds: number): void {
  // One seed is 400 requests, so fewer are needed than elsewhere.
  const seeds = Math.ceil(allSeeds / 4);
  console.log(
    `\nA simulated batching server, read through simulated sensors, with ${seeds} seeds. The truth is modelled.`,
  );
  reportCases('Summed error over summed truth.', TARGETS, seeds, [
    'targets',
    (work, _, { target: [request, tenant] = [0, 0] }) =>
      `${100 * request} %: ${verdict(work.byRequest, request)}; ${Math.round(100 * tenant)} %: ${verdict(work.byTenant, tenant)}`,
  ]);
  reportCases('Other servers and traffic.', VARIED, seeds);
  reportCases('Hard cases.', HARD, seeds, [
    "no worse than 'time'; the error in the odd calls, and by 'time'",
    (work, time) =>
      `${verdict(Math.max(work.byRequest - time.byRequest, work.byTenant - time.byTenant), 0)}; ${percent(work.ofOdd)}, ${percent(time.ofOdd)}`,
  ]);
  printTable(
    'A lone call of 4,000 tokens in and 50 out, mean absolute error.',
    ['sensors', 'prefill (10 %)', 'decode (10 %)', "its whole, against 'time'"],
    [false, true].map((counterOnly) => {
      const errors = scoreLone(seeds, { counterOnly });
      const parts = ['prefill', 'decode'].map((part) => against(errors.mean(part), 0.1));
      return [counterOnly ? 'only a counter' : "an H200's", ...parts, errors.format('change')];
    }),
  );
  printTable(
    'Equal calls sent together: the mean distance of a share from their mean.',
    ['calls', "'work'", "'time'", "'work', where they overtake each other on the way"],
    EQUAL.map(([count, ask, server]) => [
      `${count} of ${ask.inputTokens} tokens${server ? ', in one step' : ''}${ask.streamed === false ? ', not streamed' : ''}`,
      ...(['work', 'time'] as const).map((allocation) => percent(scoreEqual(seeds, allocation, count, ask, server))),
      percent(scoreEqual(seeds, 'work', count, ask, server, 0.3)),
    ]),
  );
}
