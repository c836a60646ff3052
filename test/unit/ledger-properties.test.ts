import fc from 'fast-check';
import { expect, test } from 'vitest';
import { simulatedCard } from '../../bench/virtual/card.ts';
import { seeded } from '../../bench/virtual/random.ts';
import { deviceAt, sensorsOf } from '../../bench/virtual/run.ts';
import { Nesting } from '../../src/calls/nesting.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { ENERGY_SOURCES } from '../../src/model/reading.ts';
import { SensorReader } from '../../src/sensing/sensor-reader.ts';

const END = 9000;
const time = (max) => fc.double({ min: 0, max, noNaN: true });
const sometimes = (max) => fc.oneof({ weight: 3, arbitrary: fc.constant(0) }, { weight: 1, arbitrary: time(max) });
const terms = fc.record({
  state: fc.constantFrom('working', 'working', 'in_flight', 'paused', 'tentative'),
  group: fc.constantFrom(0, 0, 1),
  queue: fc.constantFrom(undefined, { key: 'a', limit: 1 }, { key: 'b', limit: 2 }),
  server: fc.constantFrom(undefined, 'x', 'y'),
  weight: fc.constantFrom(1, 40),
  orphaned: fc.boolean(),
});
const span = fc.record({
  start: time(4000),
  millis: fc.oneof(time(2), time(120), time(3000)),
  parent: fc.option(fc.nat(20)),
  startBackdated: sometimes(2000),
  endBackdated: sometimes(1000),
  terms,
  change: fc.option(fc.record({ after: time(1), terms })),
  look: fc.option(time(1)),
  closing: fc.constantFrom('close', 'close', 'close', 'forfeit'),
});
const world = fc.record({
  seed: fc.nat(),
  spans: fc.array(span, { maxLength: 20 }),
  gaps: fc.array(fc.record({ from: time(6000), millis: time(2500), noticed: fc.boolean() }), { maxLength: 2 }),
  card: fc.record({
    periodMillis: fc.constantFrom(20, 100, 140, 500),
    has: fc.constantFrom('counter', 'instant_power', 'average_power'),
  }),
});

function play({ seed, spans, gaps, card }) {
  const random = seeded(seed);
  const bursts = spans.map(({ start, millis }) => ({ from: start, to: start + millis, watts: random(100, 440) }));
  const clock = { time: 0 };
  const devices = [0, 1].map(deviceAt);
  const cards = [bursts, bursts.slice(0, 2)].map((own) => simulatedCard(own, END + 1000, random, card));
  const readers = cards.map((one, at) => new SensorReader(devices[at], sensorsOf(one, clock), () => clock.time));
  const ledger = new Ledger({ sources: ENERGY_SOURCES, gapMillis: 1075 }, 0);
  ledger.setDevices(devices, [['GPU-0', 'GPU-1'], ['GPU-1']]);
  const claims = new Nesting(ledger);
  const opened = [];
  const answers = [];
  const looks = [];
  const actions = spans.flatMap((one, index) => {
    const end = one.start + one.millis;
    const part = (share) => one.start + share * one.millis;
    const open = () => {
      opened[index] = claims.open(one.start - one.startBackdated, opened[one.parent], one.terms, (usage) =>
        answers.push({ index, usage }),
      );
    };
    return [
      [one.start, open],
      one.change && [part(one.change.after), (at) => claims.update(opened[index], at, one.change.terms)],
      one.look !== null && [part(one.look), (at) => claims.look(opened[index], at, (usage) => looks.push(usage))],
      [end, () => claims.close(opened[index], end - one.endBackdated, one.closing)],
    ].filter(Boolean);
  });
  actions.sort((a, b) => a[0] - b[0]);

  for (; clock.time < END; clock.time += random(15, 70)) {
    const gap = gaps.find(({ from, millis }) => clock.time >= from && clock.time < from + millis);
    if (!gap) for (const reader of readers) ledger.addReading(reader.sample(ENERGY_SOURCES));
    else if (gap.noticed) for (const { integrals } of ledger.accounts.values()) integrals.timeline.interrupt();
    while (actions[0]?.[0] <= clock.time) {
      const [at, act] = actions.shift();
      act(at);
    }
    ledger.advance(clock.time, clock.time - 1800);
  }
  return { ledger, claims, answers, looks, cards };
}

const check = (assertion) =>
  fc.assert(
    fc.property(world, (given) => assertion(play(given), given)),
    { seed: 7, numRuns: 100 },
  );
const sum = (values) => values.reduce((total, value) => total + value, 0);

test('every claim is answered once, and shares plus unattributed energy equal the total', () => {
  check(({ ledger, claims, answers }, { spans }) => {
    expect(answers.map(({ index }) => index).sort((a, b) => a - b)).toEqual(spans.map((_, index) => index));
    expect([ledger.unanswered, claims.active]).toEqual([0, 0]);
    const accounts = [...ledger.accounts.values()];
    const shares = sum(answers.map(({ usage }) => usage?.energy?.joules ?? 0));
    const unattributed = sum(accounts.map((account) => account.unattributedJoules));
    expect(shares + unattributed).toBeCloseTo(sum(accounts.map((account) => account.integrals.joules)), 5);
  });
});

test('no figure is negative or NaN, and no share exceeds its window', () => {
  check(({ answers, looks }) => {
    for (const usage of [...answers.map((answer) => answer.usage), ...looks].filter(Boolean)) {
      for (const value of [...Object.values(usage), ...Object.values(usage.energy ?? {})]) {
        if (typeof value === 'number') expect(Number.isFinite(value) && value >= 0).toBe(true);
      }
      expect(usage.utilization ?? 0).toBeLessThanOrEqual(1);
      expect(usage.energy?.joules ?? 0).toBeLessThanOrEqual((usage.energy?.windowJoules ?? 0) + 1e-9);
      expect(usage.energy?.aboveIdleJoules ?? 0).toBeLessThanOrEqual(usage.energy?.joules ?? 0);
    }
  });
});

test("with no gap, the device's total is what the card really drew", () => {
  check(({ ledger, cards }, { gaps, card }) => {
    if (gaps.length > 0 || card.has !== 'counter') return;
    const account = ledger.accounts.get('GPU-0');
    expect(Math.abs(account.integrals.joules / cards[0].trueJoules(0, account.integrals.time) - 1)).toBeLessThan(0.1);
  });
});
