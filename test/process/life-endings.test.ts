import { describe } from 'vitest';
import { expect, test, until } from '../support/index.ts';
import { exportedNames, syncSdk } from './life-scripts.ts';

describe.for([
  ['a healthy driver', false],
  ['a hung driver', true],
])('with %s', ([, hang]) => {
  /** Leaves `span` open, and the driver as it will be when the app ends. */
  const serving = `${syncSdk()}
    await registerGpuInstrumentation().ready();
    const span = startGpuSpan('generate');
    startWork(400);
    setCards({ hang: ${hang} });
    await sleep(300);`;

  async function expectEnding(host, app, ending: object) {
    const exit = await app.exited;
    expect(exit, app.output).toMatchObject(ending);
    expect(host.loaderPids().length).toBeGreaterThan(0);
    await until(() => host.pids().length === 0);
    expect(app.output).toBe('');
    // A driver that answers is shut down, not killed.
    if (!hang) expect(host.calls().references).toBe(0);
  }

  function expectLastSpan(app) {
    expect(exportedNames(app)).toEqual(['generate']);
    if (!hang) expect(app.reports.exported[0].joules).toBeGreaterThan(90);
  }

  test('an app that runs out of work exports its last span and keeps its exit code', async ({ host }) => {
    const app = host.start(`${serving} span.end(); process.exitCode = 7;`);
    await expectEnding(host, app, { code: 7 });
    expectLastSpan(app);
  });

  test('a SIGTERM handler that shuts the SDK down exports the last span, though the poller is signalled too', async ({
    host,
  }) => {
    const app = host.start(`${serving}
      process.on('SIGTERM', async () => {
        span.end();
        await sdk.shutdown();
        process.exit(5);
      });
      report('serving');
      await told('never');`);
    await app.reported('serving');
    // As systemd stops a unit.
    for (const pid of host.pids()) process.kill(pid, 'SIGTERM');
    await expectEnding(host, app, { code: 5 });
    expectLastSpan(app);
  });

  test.for(['SIGINT', 'SIGKILL'] as const)(
    '%s to the group ends the app as it would without us',
    async (signal, { host }) => {
      const app = host.start(`
      const listeners = () => process.eventNames().filter((name) => /^(SIG|uncaught|unhandled)/.test(String(name)));
      report('before', listeners());
      ${serving}
      span.end();
      report('after', listeners());
      await told('never');`);
      expect(await app.reported('after')).toEqual(app.reports.before);
      app.killGroup(signal);
      await expectEnding(host, app, { signal });
    },
  );
});

test('a driver that hangs as it is opened holds up no exit', async ({ hostWith }) => {
  const host = await hostWith({ initHang: true });
  const app = host.start(`${syncSdk()}
    const gpu = registerGpuInstrumentation();
    await told('hung');
    startGpuSpan('generate').end();
    await Promise.all([sdk.shutdown(), gpu.shutdown()]);`);
  await until(() => host.calls().nvmlInit_v2);
  app.tell('hung');
  await app.finished();
  expect(exportedNames(app)).toEqual(['generate']);
  await until(() => host.pids().length === 0);
});
