// Random spans on three GPUs whose power is known for every millisecond.
import { seeded } from '../../bench/virtual/random.ts';
import type { Span } from './oracle.ts';

export const POLL_MILLIS = 50;
export const END = 3000;
const GROUPS = [[0, 1, 2], [0], [1, 2], [0, 1]];
const QUEUES = [undefined, undefined, { key: 'a', limit: 1 }, { key: 'b', limit: 2 }];

/**
 * No two things happen in the same millisecond, so a queue has one right order. Times are odd, as the poller dates
 * them. The ledger remembers its past only at each poll, so in a `late` world they lie on those instead.
 */
export function randomWorld(seed: number, { processes = 1, weights = true, late = false, phases = false } = {}) {
  const random = seeded(seed);
  const pick = (choices) => choices[Math.floor(random(0, choices.length))];
  const [step, offset] = late ? [POLL_MILLIS, 0] : [2, 1];
  const used = new Set();
  const moment = (from: number, within: number) => {
    let time = step * Math.floor(random(from, from + within) / step) + offset;
    while (used.has(time) || time <= from) time += step;
    used.add(time);
    return time;
  };
  const spans: (Span & { process: number; late: boolean })[] = [];
  for (const start of Array.from({ length: random(1, late ? 9 : 13) }, () => moment(100, 1100)).sort((a, b) => a - b)) {
    const group = pick([1, 2, 3]);
    const work = () => ({
      state: pick(['working', 'working', 'in_flight', 'in_flight', 'in_flight', 'paused', 'tentative']),
      orphaned: random() < 0.2,
      queue: pick(QUEUES),
      server: pick([undefined, 'x', 'x', 'y']),
      weight: weights ? pick([undefined, 1, 0.5, 7, 230]) : undefined,
      group,
    });
    const changes = [{ time: start, work: work() }];
    while (random() < (phases ? 0.8 : 0.4) && changes.length < 3)
      changes.push({ time: moment(changes.at(-1).time, 200), work: work() });
    if (phases) {
      // Mostly one request to one server, so that there is a line to speak of.
      const [id, server] = [2 * spans.length, pick(['x', 'x', 'x', 'y'])];
      for (const [at, { work }] of changes.entries()) {
        const prefill = { id: id + pick([0, 0, 0, 1]), millis: pick([0, 40, 300]), weight: pick([3, 90, 91, 92, 200]) };
        if (random() < 0.8) Object.assign(work, { server, state: 'in_flight' });
        if (random() < 0.9 / (1 + at)) work.prefill = { ...prefill, longestMillis: pick([undefined, 60, 500]) };
      }
    }
    const end = moment(changes.at(-1).time, pick([10, 600]));
    const parent = random() < (phases ? 0.1 : 0.4) ? pick(spans) : undefined;
    // Two ancestors that resumed in one millisecond would have no order in a queue or a line.
    for (const { work } of parent?.changes ?? []) Object.assign(work, { queue: undefined, prefill: undefined });
    const place = parent ?? { process: Math.floor(random(0, processes)), late: late && random() < 0.6 };
    spans.push({ start, end, changes, parent, process: place.process, late: place.late });
  }

  const levels = GROUPS[0].map(() => Array.from({ length: END / POLL_MILLIS + 1 }, () => random(60, 400)));
  const gapFrom = random() < 0.3 ? POLL_MILLIS * Math.floor(random(4, 30)) : Infinity;
  // The first interval after a gap has no power limit to go by, so it is given no excess that could be moved.
  if (gapFrom < END) for (const own of levels) own[gapFrom / POLL_MILLIS + 7] = 60;
  const polled = (time: number) => time <= gapFrom || time >= gapFrom + 6 * POLL_MILLIS;
  const watts = (gpu: number, time: number) => {
    const from = Math.floor(time / POLL_MILLIS) * POLL_MILLIS;
    return polled(from) && polled(from + POLL_MILLIS) ? levels[gpu][from / POLL_MILLIS + 1] : undefined;
  };
  return { spans, groups: GROUPS, levels, polled, watts, random };
}
