import { expect, test, vi } from 'vitest';
import { Labels, MAX_LABEL_LENGTH, OVERFLOW_LABEL } from '../../src/otel/metrics/labels.ts';

test('the value after the limit overflows, and those before it keep their series', () => {
  const onFull = vi.fn();
  const labels = new Labels(2, onFull);
  expect(['a', 'b', 'a'].map((value) => labels.of(value, true))).toEqual(['a', 'b', 'a']);
  expect(onFull).not.toHaveBeenCalled();
  expect(['c', 'b'].map((value) => labels.of(value, true))).toEqual([OVERFLOW_LABEL, 'b']);
  expect(onFull).toHaveBeenCalledOnce();
});

test('a value takes no place until it is admitted, and keeps it through later failures', () => {
  const labels = new Labels(1, () => {});
  expect(labels.of('typo', false)).toBe(OVERFLOW_LABEL);
  expect(labels.of('model', true)).toBe('model');
  expect(labels.of('model', false)).toBe('model');
});

test('a value one character too long overflows and takes no place', () => {
  const labels = new Labels(1, () => {});
  const longest = 'x'.repeat(MAX_LABEL_LENGTH);
  expect(labels.of(`${longest}x`, true)).toBe(OVERFLOW_LABEL);
  expect(labels.of(longest, true)).toBe(longest);
});
