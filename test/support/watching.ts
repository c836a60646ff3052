import type { App } from './app.ts';
import { expect } from './expect.ts';
import type { Host } from './host.ts';

/** Checks a run of app/watched.mjs. */
export async function expectUnchanged(host: Host, app: App) {
  const { reports, stderr } = await app.finished();
  const { unwatched, watched, afterwards } = reports;
  expect(watched).toEqual(unwatched);
  expect(stderr).toBe('');

  // The cases are what they claim to be.
  const results = Object.fromEntries(Object.keys(watched).map((name) => [name, watched[name].result]));
  expect(results).toMatchObject({
    'fetch: redirect': [200, true, 'answer'],
    'fetch: zipped': [200, false, 'answer'],
    'fetch: broken': 'TypeError: UND_ERR_SOCKET',
    'fetch: a late reader': [false, results['http: a late reader'][2]],
    'fetch: cancelled before the headers': expect.stringContaining('AbortError'),
    'http: a late reader': [null, false, expect.any(String)],
    'http: a late listener for a short reply': 'answer',
    'http: a connection that is kept': [true, [200, 'answer', {}]],
    'http: no listener for an error': 'ECONNRESET',
    'http: no listener for an error in the body': expect.not.arrayContaining(['error']),
    'http: an upgrade': [101, 'answer'],
    'http: a proxy': [200, 'answer', {}],
    'http: a tunnel': [200, 'answer', {}],
  });

  expect(afterwards.calls).toBeGreaterThanOrEqual(Object.keys(watched).length - 1);
  expect(afterwards.usage['gpu.energy.joules']).toBeWithin(0.15, host.trueJoules(afterwards.interval));
  expect(afterwards.warnings.filter(({ code }) => code !== 'no_provider')).toEqual([]);
}
