import { expect, test } from 'vitest';
import { simulatedCard } from '../../bench/virtual/card.ts';
import { seeded } from '../../bench/virtual/random.ts';
import { runVirtually } from '../../bench/virtual/run.ts';
import { Cadence } from '../../src/sensing/cadence.ts';

function watch(valueAt, until, random, cadence = new Cadence(), from = 0) {
  for (let time = from; time < until; time += random(30, 70)) cadence.observe(valueAt(time), time, time);
  return cadence;
}

test.each([100, 103, 140, 167, 250, 500, 1000])('learns the period and phase of a %i ms sensor', (period) => {
  for (let seed = 1; seed <= 10; seed++) {
    const random = seeded(seed);
    const phase = random(0, period);
    const cadence = watch((time) => Math.floor((time - phase) / period), 60 * period, random);
    expect(cadence.period).toBeCloseTo(period, 0);
    const offset = (cadence.timing(100).asOf - phase) % period;
    expect(Math.min(offset, period - offset)).toBeLessThan(12);
  }
});

test('a change that is seen after a stall, before the period is known, is dated within the last period', () => {
  const cadence = new Cadence();
  for (const time of [10, 30, 50, 1050]) cadence.observe(Math.floor(time / 100), time, time);
  expect(Math.abs(cadence.timingOfChange(100).asOf - 1000)).toBeLessThanOrEqual(50);
});

test('follows a sensor whose updates jitter by 10 ms', () => {
  const valueAt = (time) => Math.floor((time + 5 * Math.sin(Math.round(time / 100) * 7.3)) / 100);
  expect(Math.abs(watch(valueAt, 60_000, seeded(1)).period - 100)).toBeLessThan(5);
});

test('learns afresh when the period shortens', () => {
  const random = seeded(1);
  const cadence = watch((time) => Math.floor(time / 500), 10_000, random);
  watch((time) => Math.floor(time / 100), 15_000, random, cadence, 10_000);
  expect(Math.abs(cadence.period - 100)).toBeLessThan(3);
});

test("does not take a regular on/off load for the sensor's period", () => {
  expect(watch((time) => Math.floor(time / 300) % 2, 10_000, seeded(1)).period).toBeUndefined();
});

test('dates a sensor that changes at every read to the read', () => {
  const cadence = new Cadence();
  for (const time of [0, 40, 100, 135, 200]) cadence.observe(time, time, time);
  expect(cadence.timing(100).asOf).toBe(200);
});

test('a value that never changes is moved back by the assumed period', () => {
  const cadence = new Cadence();
  for (const time of [950, 1000]) cadence.observe(1, time, time);
  expect(cadence.timing(200)).toEqual({ asOf: 800, period: 200, assumed: true });
});

test('the counter is read about once an update once its phase is known', () => {
  const random = seeded(1);
  const card = simulatedCard([], 61_000, random);
  let reads = 0;
  const counted = { ...card, counterJoules: (time) => ++reads && card.counterJoules(time) };
  runVirtually([counted], [], { from: 0, until: 60_000, random });
  expect(reads / 600).toBeGreaterThan(0.95);
  expect(reads / 600).toBeLessThan(1.5);
});
