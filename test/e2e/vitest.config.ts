import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/e2e/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts', 'test/e2e/support/pack.ts'],
    // An install beside a measured span would starve it of CPU.
    fileParallelism: false,
    // Only in CI, where a crowded runner may starve a backend or a browser.
    retry: process.env.CI ? 1 : 0,
    testTimeout: 60_000,
    hookTimeout: 300_000,
  },
});
