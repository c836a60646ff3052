import { readFileSync } from 'node:fs';
import type { Host } from './host.ts';
import { test as base, expect } from './index.ts';
import { type Build, isBuilt, NOT_IN_HISTORY } from './released.ts';

export { EITHER_ORDER } from './released.ts';

/** Skips where the last release could not be built. */
export const test = base.extend<{ released: undefined }>({
  released: [
    async ({ skip }, use) => {
      skip(!isBuilt(), NOT_IN_HISTORY);
      await use(undefined);
    },
    { auto: true },
  ],
});

/** The host has only ever had one poller, which still runs and is this build's. */
export function expectOnePollerOf(host: Host, { dist }: Build) {
  expect(host.loaderPids()).toHaveLength(1);
  expect(readFileSync(`/proc/${host.loaderPids()[0]}/cmdline`, 'utf8')).toContain(dist);
}
