import type { RingSamples } from '../../src/model/sensors.ts';
import { type Burst, type Card, type CardOptions, simulatedCard } from './card.ts';
import type { Random } from './random.ts';

export const H200_IDLE_WATTS = 120;

export interface H200Options extends Pick<CardOptions, 'rampMillis' | 'has'> {
  /** GPM's lag was measured, but not whether it moves in steps. Default: `late` or `stepped`, by seed. */
  gpm?: 'late' | 'stepped' | 'prompt';
  rings?: false;
}

/** A simulated card whose sensors lag and cost about as an H200's do. Every constant varies by seed. */
export function simulatedH200(bursts: Burst[], until: number, random: Random, options: H200Options = {}): Card {
  const about = (value: number, share: number): number => value * random(1 - share, 1 + share);
  const card = simulatedCard(bursts, until, random, {
    idleWatts: H200_IDLE_WATTS,
    limitWatts: 700,
    periodMillis: about(100, 0.1),
    instantWindowMillis: about(25, 0.2),
    utilizationWindowMillis: about(100, 0.2),
    rampMillis: options.rampMillis ?? about(3, 0.5),
    has: options.has,
  });
  const meanOf = (key: 'sm' | 'dram', from: number, to: number): number =>
    bursts.reduce(
      (sum, one) => sum + (one[key] ?? 0.8) * Math.max(0, Math.min(to, one.to) - Math.max(from, one.from)),
      0,
    ) /
    (to - from);
  const trueActivity = (from: number, to: number) => ({
    smUtilization: Math.min(1, meanOf('sm', from, to)),
    dramUtilization: Math.min(1, meanOf('dram', from, to)),
  });

  const stepped = (options.gpm ?? (random() < 0.5 ? 'late' : 'stepped')) === 'stepped';
  const [lag, step, phase] = [about(stepped ? 60 : 100, 0.35), about(100, 0.1), random(0, 100)];
  const described = (time: number): number =>
    stepped ? Math.floor((time - lag - phase) / step) * step + phase : time - (options.gpm === 'prompt' ? 0 : lag);

  const ring = (slots: number, period: number, jitter: number, read: (stamp: number) => number) => {
    const all: RingSamples = [];
    for (let grid = random(0, period) - slots * period; grid < until; grid += period) {
      const time = grid + random(-jitter, jitter) * period;
      all.push({ time, value: read(time) });
    }
    return (now: number): RingSamples => {
      let end = Math.min(all.length, Math.floor(now / period) + slots + 2);
      while (all[end - 1].time > now) end--;
      return all.slice(Math.max(0, end - slots), end);
    };
  };
  const [period, behind, bias, busyLag] = [about(20, 0.2), about(15, 0.35), about(1, 0.03), random(0, 20)];
  const busyPeriod = about(200, 0.1);
  const watts = (to: number): number =>
    to < period ? H200_IDLE_WATTS : (1000 * card.trueJoules(to - period, to)) / period;
  const rings = {
    powerSamples: ring(119, period, 0.175, (at) => watts(at - behind + period / 2) * bias * random(0.99, 1.01)),
    utilizationSamples: ring(
      71,
      busyPeriod,
      0,
      (at) => Math.round(100 * Math.max(0, card.trueBusy(at - busyLag - busyPeriod, at - busyLag))) / 100,
    ),
  };
  return {
    ...card,
    ...(options.rings !== false && rings),
    gpm: (from, to) => trueActivity(Math.min(described(from), described(to) - 1), described(to)),
    trueActivity,
    costMillis: {
      energyJoules: about(3.6, 0.1),
      powerSamples: about(0.65, 0.1),
      utilizationSamples: about(2.7, 0.1),
      gpm: random(1, 2.2),
      slow: random(6, 8),
    },
  };
}
