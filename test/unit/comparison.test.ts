import { expect, test } from 'vitest';
import type { Run } from '../../src/recording/run.ts';
import { formatEstimate } from '../../src/report/columns.ts';
import { compare } from '../../src/report/comparison.ts';

function runs(label: string | undefined, all: number[], stage = 'generate') {
  return all.map((joules) => ({
    name: `folder-${joules}`,
    run: { label, total: { seconds: 1, joules }, stages: [{ name: stage, seconds: 1, joules }] } as Run,
  }));
}

const secondOf = (first: number[], second: number[]) =>
  compare([...runs('a', first), ...runs('b', second)]).rows[0].cells[1].joules;

test('runs with a label are one variant, and each without one is its own', () => {
  const { variants, rows } = compare([...runs('a', [90]), ...runs(undefined, [1, 2]), ...runs('a', [100, 110])]);
  expect(variants.map(({ name, runs }) => [name, runs.length])).toEqual([
    ['a', 3],
    ['folder-1', 1],
    ['folder-2', 1],
  ]);
  expect(rows[0].cells[0].joules).toEqual({ mean: 100, runs: 3, spread: 10 });
});

test.each([
  // With four degrees of freedom t is 2.78, so these need a difference of 22.7.
  [[90, 100, 110], [112, 122, 132], true],
  [[90, 100, 110], [113, 123, 133], false],
  // With two, t is 4.3, so these need 0.608.
  [[1.1, 1.3], [1.7, 1.9], true],
  [[1.1, 1.3], [1.8, 2], false],
  [[100, 100], [100, 100], true],
  [[100], [50, 51], undefined],
])('between %j and %j, withinNoise is %s', (first, second, withinNoise) => {
  expect(secondOf(first, second).withinNoise).toBe(withinNoise);
});

test('a difference is a share of the first variant, and there is none against zero', () => {
  expect(formatEstimate('joules', secondOf([200], [150]))).toBe('150 (-25.0 %)');
  expect(formatEstimate('joules', secondOf([0], [150]))).toBe('150');
});

test('a stage that one variant lacks has an empty cell, and the whole run comes last', () => {
  const { rows } = compare([...runs('a', [10], 'old'), ...runs('b', [20], 'new')]);
  expect(rows.map(({ stage, cells }) => [stage, ...cells.map(({ joules }) => joules?.mean)])).toEqual([
    ['old', 10, undefined],
    ['new', undefined, 20],
    [undefined, 10, 20],
  ]);
});
