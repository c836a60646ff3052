import { describe, expect, test } from 'vitest';
import type { Run } from '../../src/recording/run.ts';
import { formatEstimate } from '../../src/report/columns.ts';
import { compare } from '../../src/report/compare.ts';
import { findingsOf, noticesOf } from '../../src/report/comparison.ts';
import { parseLimit } from '../../src/report/limits.ts';
import { summaryOf } from '../support/report.ts';

function runs(label: string | undefined, all: number[], more: Partial<Run> = {}) {
  return all.map((joules) => ({
    path: `runs/folder-${joules}`,
    name: `folder-${joules}`,
    run: summaryOf(label, joules, more),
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
  // With four degrees of freedom t is 2.776, so these need a difference of 22.67.
  [[90, 100, 110], [112.6, 122.6, 132.6], 'within noise'],
  [[90, 100, 110], [112.7, 122.7, 132.7], 'beyond noise'],
  // With two, t is 4.303, so these need 0.608.
  [[1.1, 1.3], [1.7, 1.9], 'within noise'],
  [[1.1, 1.3], [1.8, 2], 'beyond noise'],
  [[0.1, 0.1], [0.1, 0.1, 0.1], 'within noise'],
  [[100, 100], [101, 101], 'beyond noise'],
  [[100], [50, 51], 'untested'],
  [[50, 51], [100], 'untested'],
])('the difference between %j and %j is %s', (first, second, verdict) => {
  expect(secondOf(first, second).verdict).toBe(verdict);
});

test('degrees of freedom just short of two are not taken for one', () => {
  // With two, p is 1 - t / √(t² + 2), and t is 99.5 / 14.5.
  expect(secondOf([1000, 1020], [900, 921])).toMatchObject({ withinNoise: false, p: expect.closeTo(0.0206, 3) });
});

test('a difference is a share of the first variant, and there is none against zero', () => {
  expect(formatEstimate('joules', secondOf([200], [150]))).toBe('150 (-25.0 %, untested)');
  expect(formatEstimate('joules', secondOf([0], [150]))).toBe('150 (untested)');
});

test('a stage that one variant lacks has an empty cell, and the whole run comes last', () => {
  const only = (name: string, joules: number) => ({ stages: [{ ...summaryOf('', joules).stages[0], name }] });
  const { rows } = compare([...runs('a', [10], only('old', 10)), ...runs('b', [20], only('new', 20))]);
  expect(rows.map(({ stage, cells }) => [stage, ...cells.map(({ joules }) => joules?.mean)])).toEqual([
    ['old', 10, undefined],
    ['new', undefined, 20],
    [undefined, 10, 20],
  ]);
});

describe('a run is left out', () => {
  const partial = [{ code: 'partial', message: '' }];
  test.each([
    [{ exitCode: 1 }, 'its command exited with code 1'],
    [{ complete: false, exitCode: undefined }, 'its recording is incomplete'],
    [{ warnings: partial, missingSeconds: 7.6 }, 'readings are missing for 7.6 s of its 10 s'],
    [{ warnings: partial }, 'readings are missing for part of it'],
  ])('with %j', (fault, reason) => {
    const { rows, leftOut } = compare([...runs('a', [1], fault), ...runs('b', [69, 71]), ...runs('a', [99, 101])]);
    expect(leftOut).toEqual([{ path: 'runs/folder-1', variant: 'a', reason }]);
    expect(rows.at(-1).cells.map(({ joules }) => joules.mean)).toEqual([100, 70]);
  });

  test('but not for a moment without readings', () => {
    expect(compare(runs('a', [1, 2], { warnings: partial, missingSeconds: 0.05 })).leftOut).toEqual([]);
  });

  test('and a reference with none left is not replaced silently', () => {
    const failed = runs('a', [1], { exitCode: 2 });
    expect(compare([...failed, ...runs('b', [2]), ...runs('c', [3])]).caveats).toEqual([
      'No run of a is left, so differences are against b.',
    ]);
    expect(() => compare(failed)).toThrow('no run can be compared: runs/folder-1 (its command exited with code 2)');
  });
});

test.each([
  [{}, undefined],
  [{ parameters: { batch: '8' } }, 'the parameter batch: not given; 8'],
  [{ command: ['job', 'a b'] }, "command: job; job 'a b'"],
  [{ simulated: true }, 'being simulated: measured; simulated'],
  [{ devices: [{ index: 0, uuid: 'GPU-1', name: 'L4' }] }, 'card: H200; L4'],
  [{ devices: [{ index: 0, uuid: 'GPU-1', name: 'H200' }] }, 'card: GPU-0; GPU-1'],
])('runs of one label that differ by %j are said to', (other, what) => {
  expect(compare([...runs('a', [1]), ...runs('a', [2], other)]).caveats).toEqual(
    what ? [`The runs of a differ in ${what}.`] : [],
  );
});

test('variants may differ in their parameters, but not silently in how they were measured', () => {
  const other = runs('b', [2], { simulated: true, parameters: { batch: '8' } });
  const { caveats, variants } = compare([...runs('a', [1]), ...other]);
  expect(caveats).toEqual(['The variants differ in being simulated: measured (a); simulated (b).']);
  expect(variants[1]).toMatchObject({ commands: ['job'], parameters: ['batch=8'], cards: ['H200'] });
});

describe('--by', () => {
  const at = (batch: string, all: number[], label?: string) => runs(label, all, { parameters: { batch } });

  test('groups by value, in order of number, and names the cheapest', () => {
    const all = [...at('16', [60, 62]), ...at('2', [90]), ...at('8', [50]), ...at(' 8.0', [51]), ...runs('x', [1])];
    const comparison = compare(all, { by: 'batch' });
    expect(comparison.variants.map(({ name }) => name)).toEqual(['batch=2', 'batch=8', 'batch=16']);
    expect(comparison.by).toMatchObject({ numeric: true, energy: 'joulesPerToken', speed: 'tokensPerSecond' });
    expect(findingsOf(comparison)).toEqual([
      'Cheapest per token, over the whole run: batch=8; its lead over batch=16 is beyond noise.',
    ]);
    expect(noticesOf(comparison)).toEqual(['Left out of the comparison: runs/folder-1, since it has no "batch".']);
  });

  test('never averages two labels', () => {
    const { by } = compare([...at('8', [1], 'q8'), ...at('8', [2], 'q4'), ...at('1', [3], 'q8')], { by: 'batch' });
    expect(by.points.map(({ series, value }) => `${series} ${value}`)).toEqual(['q8 1', 'q8 8', 'q4 8']);
  });

  test('names the parameters that there are', () => {
    expect(() => compare(at('8', [1]), { by: 'size' })).toThrow('no run has the parameter "size"; they have batch');
  });
});

describe('--fail-above', () => {
  const checks = (limit: string, later: ReturnType<typeof runs>, first = runs('a', [99, 100, 101])) =>
    compare([...first, ...later], { limits: [parseLimit(limit)] }).checks;
  const speed = (tokensPerSecond: number) => runs('b', [1], { total: { seconds: 1, tokensPerSecond } });

  test.each([
    ['worse and beyond noise', 'joulesPerToken=5', runs('b', [109, 110, 111]), false],
    ['worse and untested', 'joules_per_token = 5 %', runs('b', [110]), false],
    ['worse in a stage', 'generate.joules=5', runs('b', [110]), false],
    ['worse but within noise', 'joulesPerToken=5', runs('b', [80, 110, 140]), true],
    ['worse by just the limit', 'total.joules=5', runs('b', [104, 105, 106]), true],
    ['better', 'joules=0', runs('b', [50, 51]), true],
    ['slower', 'tokensPerSecond=5', speed(9), false],
    ['faster', 'tokensPerSecond=5', speed(20), true],
    ['without the figure', 'joulesPerToken=5', speed(20), false],
    ['with only failed runs', 'joules=5', runs('b', [1], { exitCode: 1 }), false],
  ])('a variant that is %s, under %s', (_, limit, later, passed) => {
    expect(checks(limit, later)).toMatchObject([{ variant: 'b', passed }]);
  });

  test('anything is worse than zero, and nothing passes against a reference that failed', () => {
    expect(checks('joules=5', runs('b', [1]), runs('a', [0]))[0].passed).toBe(false);
    expect(checks('joules=5', runs('b', [1]), runs('a', [9], { exitCode: 1 }))[0]).toMatchObject({
      passed: false,
      message: 'joules of b cannot be checked, since no run of a is left.',
    });
  });

  test.each([
    ['joules', 'write it as FIELD=PERCENT'],
    ['watts=5', 'the fields are seconds, '],
    ['joules=-5', 'give a percentage'],
    ['joules=', 'give a percentage'],
    ['joules=5', 'needs two variants'],
  ])('%s is refused', (limit, why) => {
    expect(() => checks(limit, [])).toThrow(why);
  });
});
