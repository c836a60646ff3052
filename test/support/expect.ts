import { expect } from 'vitest';

expect.extend({
  /** `expect(joules).toBeWithin(0.02, 800)` allows 2 % either way. */
  toBeWithin(actual, tolerance, expected) {
    return {
      pass: typeof actual === 'number' && Math.abs(actual - expected) <= Math.abs(expected) * tolerance,
      message: () => `expected ${actual} to be within ${tolerance * 100} % of ${expected}`,
    };
  },
});

export { expect };
