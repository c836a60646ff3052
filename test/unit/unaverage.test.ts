import { expect, test } from 'vitest';
import { Unaverager } from '../../src/sensing/unaverage.ts';

/** Three rounds of 2 s idle and 2 s at 400 W, one value each 100 ms. */
const truth = Array.from({ length: 120 }, (_, at) => (Math.floor(at / 20) % 2 ? 400 : 60));
const trailing = (count) =>
  truth.map(
    (_, at) => Array.from({ length: count }, (_, back) => truth[at - back] ?? 60).reduce((a, b) => a + b) / count,
  );

function recover(expectedWindowMillis, readings) {
  const unaverager = new Unaverager(expectedWindowMillis);
  return readings.map((watts) => Math.round(unaverager.next(watts, 100, 100, 450)));
}

test('recovers power from its one-second mean', () => {
  expect(recover(1000, trailing(10))).toEqual(truth);
});

test('an instant sensor that was expected to average shows itself at its first step', () => {
  expect(recover(1000, truth)).toEqual(truth);
});

test('an averaging sensor that was expected to be instant shows itself in two ramps', () => {
  const recovered = recover(0, trailing(10));
  expect(recovered.slice(0, 50)).toEqual(trailing(10).slice(0, 50));
  expect(recovered.slice(55)).toEqual(truth.slice(55));
});
