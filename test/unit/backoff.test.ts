import { expect, test } from 'vitest';
import { problem } from '../../src/model/problems.ts';
import { delayAfterMillis, retryDelayMillis } from '../../src/poller/protocol/backoff.ts';

test('a short fault is retried at once, and a lasting one once a minute', () => {
  expect([0, 1000, 8000, 240_000, 86_400_000].map(retryDelayMillis)).toEqual([250, 250, 2000, 60_000, 60_000]);
});

test('the time that an attempt hung counts towards the next delay', () => {
  expect(delayAfterMillis(problem('driver_hung', 'A call hung'), 20_000, 2000)).toBe(3000);
  expect(delayAfterMillis(problem('gpu_lost', 'It is gone'), 20_000, 2000)).toBe(5000);
});
