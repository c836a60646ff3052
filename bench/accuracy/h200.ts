// Energy, activity and the poller's time in the driver, on a simulated H200.
import type { Burst } from '../virtual/card.ts';
import { H200_IDLE_WATTS, type H200Options, simulatedH200 } from '../virtual/h200.ts';
import { type Random, seeded } from '../virtual/random.ts';
import { runVirtually } from '../virtual/run.ts';
import { Errors } from './errors.ts';

export const FIGURES = ['energy', 'SM activity', 'memory activity', 'gpu.utilization'] as const;

export interface H200Workload {
  name: string;
  /** Mean absolute errors, as shares of the truth. */
  targets: { energy: number; activity?: number };
  card?: H200Options;
  bursts(random: Random): Burst[];
}

/** Just after `ready()` would resolve. */
const START = 700;
const OVERHEAD_MILLIS = 2;

const lone = (millis: number, work: Omit<Burst, 'from' | 'to'>) => (random: Random) => {
  let from = START;
  return Array.from({ length: 12 }, (): Burst => {
    const burst = { from, to: from + millis, ...work };
    from = burst.to + random(700, 3500);
    return burst;
  });
};

/** Work that draws more keeps more SMs busy, loosely, and its traffic to memory is its own affair. */
function unlike(random: Random): Burst[] {
  let from = START + 600;
  return Array.from({ length: 60 }, () => {
    const load = random();
    const sm = Math.min(1, 0.45 + 0.5 * load + random(-0.1, 0.1));
    const burst = { from, to: from + random(50, 250), watts: 300 + 380 * load, sm, dram: random(0.3, 0.7) };
    from = burst.to + random(5, 145);
    return burst;
  });
}

const PREFILL = { watts: 680, sm: 0.95, dram: 0.25 };
const DECODE = { watts: 440, sm: 0.7, dram: 0.6 };

export const H200_WORKLOADS: H200Workload[] = [
  { name: 'lone 62 ms at 680 W', targets: { energy: 0.05, activity: 0.15 }, bursts: lone(62, PREFILL) },
  { name: 'lone 250 ms at 440 W', targets: { energy: 0.02, activity: 0.08 }, bursts: lone(250, DECODE) },
  {
    name: '50 to 250 ms at unlike powers, 5 to 145 ms apart',
    targets: { energy: 0.05, activity: 0.2 },
    bursts: unlike,
  },
  {
    name: '50 ms, power ramps over 30 ms',
    targets: { energy: 0.1 },
    card: { rampMillis: 30 },
    bursts: lone(50, DECODE),
  },
  { name: '50 ms, no counter', targets: { energy: 0.1 }, card: { has: 'instant_power' }, bursts: lone(50, DECODE) },
];

export function scoreH200(
  { bursts: build, card: options }: H200Workload,
  seeds: number,
  more: H200Options = {},
): Errors {
  const errors = new Errors();
  for (let seed = 1; seed <= seeds; seed++) {
    const random = seeded(seed);
    const spans = build(random);
    const requests = spans.map(({ from, to }) => ({ start: from, end: to }));
    const bursts = spans.map((span) => ({
      ...span,
      from: Math.round(span.from + random(0, OVERHEAD_MILLIS)),
      to: Math.round(span.to - random(0, OVERHEAD_MILLIS)),
    }));
    const until = spans[spans.length - 1].to + 2500;
    const card = simulatedH200(bursts, until + 1500, random, { ...options, ...more });
    const { usages } = runVirtually([card], requests, { from: 0, until, random });
    for (const [at, request] of requests.entries()) {
      const { from, to, watts, sm, dram } = bursts[at];
      const millis = request.end - request.start;
      const busy = (to - from) / millis;
      const joules = (H200_IDLE_WATTS * millis + (watts - H200_IDLE_WATTS) * (to - from)) / 1000;
      const usage = usages.get(request);
      const found = [usage?.energy?.joules, usage?.smUtilization, usage?.memoryUtilization, usage?.utilization];
      // A figure that we fail to give counts as wholly wrong.
      for (const [figure, truth] of [joules, sm * busy, dram * busy, busy].entries()) {
        errors.add(FIGURES[figure], (found[figure] ?? 0) / truth - 1);
      }
    }
  }
  return errors;
}
