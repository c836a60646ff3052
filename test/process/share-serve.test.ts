import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, sleep, test, until } from '../support/index.ts';
import { fairShare, finishTogether, joulesOf, startMember, startServe } from '../support/sharing.ts';

test('apps with no NVML wait for serve, get full attributes through it, and ride out its poller', async ({ host }) => {
  const socketPath = join(host.dir, 'host', 'poller.sock');
  const script = `
    await until(() => gpu.status().state === 'running');
    report('running');
    await told('work');
    await withGpuSpan('request', async () => { const stop = startWork(400); report('working'); await told('end'); stop(); })`;
  const container = { env: { LD_LIBRARY_PATH: undefined, XDG_RUNTIME_DIR: '/nonexistent' } };
  const apps = [0, 1].map(() => startMember(host, script, { socketPath }, container));
  for (const app of apps) expect((await app.reported('ready')).reason.code).toBe('socket_unavailable');

  const serve = await startServe(host, ['--socket', socketPath]);
  expect(statSync(socketPath).mode & 0o777).toBe(0o660);
  process.kill(host.pollerPids()[0], 'SIGKILL');
  await until(() => host.loaderPids().length === 2);
  for (const app of apps) app.tell('go');
  for (const app of apps) await app.reported('running');
  for (const app of apps) app.tell('work');
  for (const app of apps) await app.reported('working');
  await sleep(1500);
  expect((await serve.live()).gpus[0].claims).toBe(2);
  for (const app of apps) app.tell('end');
  await finishTogether(apps);

  const { spans } = host.receiver;
  expect(spans).toHaveLength(2);
  for (const span of spans) {
    expect(span.gpu['gpu.energy.joules']).toBeWithin(0.05, fairShare(host, span, spans));
    expect(span.gpu).toMatchObject({ 'gpu.ids': [host.cards[0].uuid], 'gpu.temperature.peak_celsius': 55 });
  }
  const [total, unattributed] = await serve.metrics('hw_energy_joules_total', 'gpu_energy_unattributed_joules_total');
  expect(joulesOf(spans) + unattributed).toBeWithin(0.02, total);
  expect(host.loaderPids()).toHaveLength(2);

  serve.app.kill();
  await serve.app.finished();
  await until(() => host.pids().length === 0);
  expect(existsSync(socketPath)).toBe(false);
});
