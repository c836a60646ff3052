import { defineConfig } from 'vitest/config';

const standIn = 'test/support/global-setup.ts';

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'unit',
          include: ['test/unit/**/*.test.ts'],
          testTimeout: 60_000,
          maxWorkers: '100%',
          isolate: false,
        },
      },
      {
        test: {
          name: 'process',
          include: ['test/process/**/*.test.ts'],
          globalSetup: [standIn, 'test/support/bundle-sdk.ts', 'test/support/released.ts'],
          testTimeout: 120_000,
          // These tests mostly sleep, so many files run at once however few cores there are.
          maxWorkers: 9,
          pool: 'threads',
          isolate: false,
          sequence: { groupOrder: 1 },
        },
      },
      { test: { name: 'nvidia', include: ['test/nvidia/**/*.test.ts'], globalSetup: standIn, testTimeout: 60_000 } },
    ],
  },
});
