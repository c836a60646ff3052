import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { prelude } from '../support/app.ts';
import { expect, test, until } from '../support/index.ts';

const request = (name: string) => `
  const sdk = startSdk();
  await registerGpuInstrumentation().ready();
  await withGpuSpan('${name}', () => work(700, 400));
  await sdk.shutdown();`;

function expectMeasured(host, name: string) {
  const span = host.receiver.span(name);
  expect(span.gpu['gpu.energy.joules']).toBeWithin(0.1, host.trueJoules(span));
}

test('under node --watch, each run is measured and leaves no poller', async ({ host }) => {
  const server = (name: string) => `${prelude()} ${request(name)} report('${name}'); await told('never');`;
  const file = host.write('server.mjs', server('first'));
  // Watching the one file keeps a build of the package from restarting the app.
  const app = host.startFile(file, { nodeArgs: ['--watch', `--watch-path=${file}`] });
  await app.reported('first');
  writeFileSync(file, server('second'));
  await app.reported('second');
  expectMeasured(host, 'first');
  expectMeasured(host, 'second');
  expect(host.pollerPids()).toHaveLength(1);
  app.killGroup('SIGINT');
  await until(() => host.pids().length === 0);
});

test('the poller takes neither the inspector nor a preload from the app', async ({ host }) => {
  const preload = host.write(
    'preload.cjs',
    "require('node:fs').appendFileSync(process.env.TEST_APP_REPORTS, JSON.stringify({ key: process.pid, value: 'preloaded' }) + '\\n');",
  );
  // With --inspect-brk inherited, the poller would wait for a debugger for ever.
  const app = await host.run(`process.execArgv.push('--inspect-brk=127.0.0.1:0'); ${request('generate')}`, {
    nodeArgs: ['--inspect=127.0.0.1:0'],
    env: { NODE_OPTIONS: `--require "${preload}"` },
  });
  expectMeasured(host, 'generate');
  expect(app.stderr.match(/Debugger listening/g)).toHaveLength(1);
  expect(app.reports).toEqual({ [app.child.pid]: 'preloaded' });
});

test('under tsx it measures', async ({ host }) => {
  const file = host.write('app.mts', `${prelude()} const typed: number = 1; ${request('generate')}`);
  const app = await host.startFile(createRequire(import.meta.url).resolve('tsx/cli'), { args: [file] }).finished();
  expectMeasured(host, 'generate');
  expect(app.output).toBe('');
  await until(() => host.pids().length === 0);
});
