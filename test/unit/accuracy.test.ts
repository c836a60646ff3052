import { expect, test } from 'vitest';
import { FIGURES, H200_WORKLOADS, scoreH200 } from '../../bench/accuracy/h200.ts';
import { OURS, score } from '../../bench/accuracy/simulated.ts';
import { WORKLOADS } from '../../bench/accuracy/workloads.ts';

const named = (name) => WORKLOADS.find((workload) => workload.name === name);

test.each(WORKLOADS.filter(({ target }) => target))('simulated: $name', (workload) => {
  expect(score(workload, 4).mean(OURS)).toBeLessThan(workload.target);
});

test.each(['300 ms, no counter', '2 s, only the 1 s average', '300 ms, only the 1 s average'])(
  'simulated: %s',
  (name) => {
    expect(score(named(name), 4).mean(OURS)).toBeLessThan(0.03);
  },
);

test.each(H200_WORKLOADS)('on a simulated H200: $name', (workload) => {
  const errors = scoreH200(workload, 2, { gpm: 'late' });
  const { energy, activity = Infinity } = workload.targets;
  for (const figure of FIGURES)
    expect(errors.mean(figure), figure).toBeLessThan(figure === 'energy' ? energy : activity);
});

test('our copy of the method of Zeus errs as Zeus itself does', () => {
  expect(score(named('lone 50 ms requests'), 15).mean('Zeus')).toBeCloseTo(0.63, 1);
  expect(score(named('lone 300 ms requests'), 15).mean('Zeus')).toBeCloseTo(0.14, 1);
});
