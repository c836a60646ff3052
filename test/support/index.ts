// The harness as a vitest file sees it. Scripts that run without vitest import host.ts instead.
import { test as base } from 'vitest';
import { UNSUPPORTED } from './build-stand-in.ts';
import { createHost, type Host } from './host.ts';
import type { Scenario } from './scenario.ts';

export { setTimeout as sleep } from 'node:timers/promises';
export { now } from './app/stand-in.mjs';
export { until } from './app/until.mjs';
export { expect } from './expect.ts';
export { startOllama } from './ollama.ts';
export { GIB, H200, HOPPER, migUuid } from './scenario.ts';

/** `host` has one default card, and `hostWith` takes a scenario. Both are cleaned up after the test. */
export const test = base.extend<{ hostWith: (scenario?: Scenario) => Promise<Host>; host: Host }>({
  hostWith: async ({ skip }, use) => {
    if (UNSUPPORTED) skip(UNSUPPORTED);
    const hosts: Host[] = [];
    await use(async (scenario) => {
      const host = await createHost(scenario);
      hosts.push(host);
      return host;
    });
    await Promise.all(hosts.map((host) => host.close()));
  },
  host: async ({ hostWith }, use) => use(await hostWith()),
});
