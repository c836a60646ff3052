import { rideOut, signalPoller } from '../support/faults.ts';
import { expect, test } from '../support/index.ts';

test('a suspend is taken neither for a hang nor for a dead poller', async ({ host }) => {
  const signalBoth = (signal: NodeJS.Signals) => (app) => {
    app.kill(signal);
    signalPoller(host, signal);
  };
  const fault = { begin: signalBoth('SIGSTOP'), end: signalBoth('SIGCONT'), lastsMillis: 3000 };
  const { spans } = await rideOut(host, fault);
  const across = spans.find(({ start, end }) => end - start >= 2900);
  // It is bare if the suspend came before its first reading.
  expect(['partial', undefined]).toContain(across.gpu['gpu.measurement.quality']);
  expect(host.loaderPids()).toHaveLength(1);
});
