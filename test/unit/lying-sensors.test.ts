import { describe, expect, test } from 'vitest';
import { type Burst, type Card, simulatedCard } from '../../bench/virtual/card.ts';
import { simulatedH200 } from '../../bench/virtual/h200.ts';
import { type Random, seeded } from '../../bench/virtual/random.ts';
import { runVirtually } from '../../bench/virtual/run.ts';
import '../support/expect.ts';

const SEEDS = Array.from({ length: Number(process.env.SEEDS ?? 1) }, (_, at) => at + 1);
const UNTIL = 13_000;
const FIRST = { start: 2000, end: 4000 };
const SECOND = { start: 8000, end: 10_000 };
/** Between the two requests. */
const MID_RUN = 5500;

type Build = (bursts: Burst[], random: Random) => Card;
type Spoil = (card: Card) => Partial<Card>;

const CARDS: Record<string, Build> = {
  'a card with no ring': (bursts, random) => simulatedCard(bursts, UNTIL + 1000, random),
  'an H200': (bursts, random) => simulatedH200(bursts, UNTIL + 1000, random),
};
const laptop: Build = (bursts, random) =>
  simulatedCard(bursts, UNTIL + 1000, random, { idleWatts: 12, limitWatts: 80 });

/** Two requests of 2 s on a card that `spoil` has changed, once for each seed. */
function runs(build: Build, spoil: Spoil, watts = 400) {
  return SEEDS.map((seed) => {
    const random = seeded(seed);
    const card = build(
      [FIRST, SECOND].map(({ start, end }) => ({ from: start, to: end, watts })),
      random,
    );
    const { usages, readers } = runVirtually([{ ...card, ...spoil(card) }], [FIRST, SECOND], {
      from: 0,
      until: UNTIL,
      random,
    });
    const { warnings } = readers[0];
    return {
      first: usages.get(FIRST),
      second: usages.get(SECOND),
      warnings,
      codes: [...new Set(warnings.map(({ code }) => code))].sort(),
    };
  });
}

/** From `since`, every sensor of power or of utilisation reads `value`, or with `undefined` fails. */
function reading(kind: 'power' | 'utilization', value: number | undefined, since = -Infinity): Spoil {
  return (card) => {
    const level = (read) => read && ((time) => (time < since ? read(time) : value));
    const ring = (read) =>
      read &&
      ((now) =>
        value === undefined && now >= since
          ? undefined
          : read(now).map((sample) => (sample.time < since ? sample : { ...sample, value })));
    return kind === 'power'
      ? {
          instantWatts: level(card.instantWatts),
          averageWatts: level(card.averageWatts),
          powerSamples: ring(card.powerSamples),
        }
      : { utilization: level(card.utilization), utilizationSamples: ring(card.utilizationSamples) };
  };
}

const noCounter =
  (spoil: Spoil, since = -Infinity): Spoil =>
  (card) => ({
    ...spoil(card),
    counterJoules: (time) => (time < since ? card.counterJoules(time) : undefined),
  });

test('power frozen at 150 W on an 80 W card leaves the counter in charge, or no figure if there is none', () => {
  for (const { first, second, codes } of runs(laptop, reading('power', 150), 70)) {
    for (const { energy } of [first, second]) expect(energy.joules).toBeWithin(0.02, 140);
    expect(codes).toEqual(['sensor_dropped']);
  }
  for (const { first, second, codes } of runs(laptop, noCounter(reading('power', 150)), 70)) {
    expect([first?.energy, second?.energy]).toEqual([undefined, undefined]);
    expect(codes).toEqual(['energy_unavailable', 'sensor_dropped']);
  }
});

describe.each(Object.entries(CARDS))('on %s', (_, build) => {
  test('sound sensors raise no warning', () => {
    for (const { second, codes } of runs(build, () => ({}))) {
      expect(second).toMatchObject({ quality: 'measured', energy: { source: 'counter' } });
      expect(codes).toEqual([]);
    }
  });

  test.each([
    [150, -Infinity],
    [150, MID_RUN],
    [400, MID_RUN],
    [0, MID_RUN],
    [4666, MID_RUN],
  ])('power frozen at %i W from %d ms loses to the counter, and gives no figure alone', (watts, since) => {
    for (const { second, codes } of runs(build, reading('power', watts, since))) {
      expect(second.energy.joules).toBeWithin(0.04, 800);
      expect(codes).toEqual(['sensor_dropped']);
    }
    for (const { second, codes } of runs(build, noCounter(reading('power', watts, since)))) {
      expect(second.energy).toBeUndefined();
      expect(codes).toEqual(['energy_unavailable', 'sensor_dropped']);
    }
  });

  test.each([
    [0, -Infinity],
    [0, MID_RUN],
    [0.37, -Infinity],
    [2.55, MID_RUN],
  ])('utilisation stuck at %d from %d ms gives no figure', (ratio, since) => {
    for (const { first, second, warnings } of runs(build, reading('utilization', ratio, since))) {
      if (since < 0) expect(first.utilization).toBeUndefined();
      expect(second.utilization).toBeUndefined();
      expect(second.energy.joules).toBeWithin(0.02, 800);
      expect(warnings).toContainEqual({ code: 'sensor_dropped', message: expect.stringContaining('utilisation') });
    }
  });

  test('utilisation that is steady because the work is regular is believed', () => {
    const random = seeded(1);
    const frames = Array.from({ length: 60 }, (_, at) => ({ from: 200 * at, to: 200 * at + 100, watts: 440 }));
    const card = build(frames, random);
    const steady = { ...card, ...reading('utilization', 0.5)(card) };
    const { usages, readers } = runVirtually([steady], [SECOND], { from: 0, until: 11_500, random });
    expect(usages.get(SECOND).utilization).toBeWithin(0.1, 0.5);
    expect(readers[0].warnings).toEqual([]);
  });

  test.each([0.2, 0.5, 2])('a counter that reads %d times the truth loses to power', (factor) => {
    const scaled: Spoil = (card) => ({ counterJoules: (time) => factor * card.counterJoules(time) });
    for (const { first, second, codes } of runs(build, scaled, 250)) {
      for (const { energy } of [first, second]) expect(energy.joules).toBeWithin(0.05, 500);
      expect(codes).toEqual(['counter_dropped']);
    }
  });

  test('a counter that stops in mid-run loses to power', () => {
    const stopped: Spoil = (card) => ({ counterJoules: (time) => card.counterJoules(Math.min(time, MID_RUN)) });
    for (const { second } of runs(build, stopped)) expect(second.energy.joules).toBeWithin(0.05, 800);
  });

  test('power and the counter failing in mid-run is said', () => {
    for (const { first, second, codes } of runs(build, noCounter(reading('power', undefined, MID_RUN), MID_RUN))) {
      expect(first.energy.joules).toBeWithin(0.02, 800);
      expect(second.energy).toBeUndefined();
      expect(codes).toEqual(['energy_unavailable']);
    }
  });

  test('510 °C for 0.4 s is left out, and for good is warned of', () => {
    const hot =
      (until: number): Spoil =>
      () => ({ celsius: (time) => (time > 8500 && time < until ? 510 : 60) });
    for (const { second, codes } of runs(build, hot(8900))) expect([second.peakCelsius, codes]).toEqual([60, []]);
    for (const { codes } of runs(build, hot(Infinity))) expect(codes).toEqual(['sensor_dropped']);
  });
});

test('GPM that stands still gives way to busy time', () => {
  for (const smUtilization of [0, 0.4]) {
    for (const { second, codes } of runs(CARDS['an H200'], () => ({ gpm: () => ({ smUtilization }) }))) {
      expect(second.activitySource).toBe('busy_time');
      expect(second.smUtilization).toBeWithin(0.05, 1);
      expect(codes).toEqual(['gpm_dropped']);
    }
  }
});

test('with utilisation stuck at 0 on two cards, power says which one worked', () => {
  const random = seeded(1);
  const cards = [[], [{ from: SECOND.start, to: SECOND.end, watts: 400 }]].map((bursts) => {
    const card = simulatedCard(bursts, UNTIL + 1000, random);
    return { ...card, ...reading('utilization', 0)(card) };
  });
  const usage = runVirtually(cards, [SECOND], { from: 0, until: UNTIL, random }).usages.get(SECOND);
  expect(usage.uuids).toEqual(['GPU-1']);
  expect(usage.energy.joules).toBeWithin(0.02, 800);
  expect(usage.utilization).toBeUndefined();
});

test('bursts that power misses do not count against the counter', () => {
  const requests = Array.from({ length: 5 }, (_, at) => ({ start: 3000 + 6130 * at, end: 3062 + 6130 * at }));
  const bursts = requests.map(({ start, end }) => ({ from: start, to: end, watts: 440 }));
  for (const seed of [2, 3]) {
    const random = seeded(seed);
    const card = simulatedH200(bursts, 31_000, random, { rings: false });
    const { usages } = runVirtually([card], requests, { from: 0, until: 30_000, random });
    for (const { energy } of usages.values()) expect(energy.joules).toBeWithin(0.05, 0.44 * 62);
  }
});
