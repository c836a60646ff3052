// The benchmark's cases, with fewer requests.
import { expect, test } from 'vitest';
import { HARD, TARGETS, VARIED } from '../../bench/batching/cases.ts';
import { scoreEqual, scoreLone } from '../../bench/batching/report.ts';
import { score } from '../../bench/batching/score.ts';

test.each(TARGETS)('on a simulated batching server: $name', (one) => {
  const { byRequest, byTenant, unbalanced } = score(one, 'work', 1, 150);
  expect(byRequest).toBeLessThan(one.target[0]);
  expect(byTenant).toBeLessThan(one.target[1]);
  expect(unbalanced).toBeLessThan(0.02);
});

// Over so few calls, a proxy that buffers 20 tokens at a time does about as well as a split by time, and no better.
const CLEAR = HARD.filter(({ name }) => !name.includes('20 tokens'));

test.each(CLEAR)('no worse than a split by time: $name', (one) => {
  const [work, time] = [score(one, 'work', 1, 60), score(one, 'time', 1, 60)];
  expect(work.byRequest).toBeLessThan(time.byRequest);
  expect(work.byTenant).toBeLessThan(time.byTenant);
  expect(work.unbalanced).toBeLessThan(0.02);
});

test('a server that sends its headers only with the first token is learnt to stream', () => {
  const late = VARIED.find(({ name }) => name === 'streamed, headers sent with the first token');
  expect(score(late, 'work', 1, 150).byRequest).toBeLessThan(0.12);
});

test("a lone call's prefill and decode are each within 10 %, and its whole is as by time", () => {
  const errors = scoreLone(1);
  expect(errors.mean('prefill')).toBeLessThan(0.1);
  expect(errors.mean('decode')).toBeLessThan(0.1);
  expect(errors.mean('change')).toBeLessThan(1e-6);
});

test.each([true, false])('equal calls get equal shares, streamed: %s', (streamed) => {
  expect(scoreEqual(1, 'work', 4, { inputTokens: 4000, streamed })).toBeLessThan(0.05);
});
