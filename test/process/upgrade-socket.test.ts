import { join } from 'node:path';
import { expect, sleep, until } from '../support/index.ts';
import { fairShare, finishTogether, goTogether, joulesOf, startMember, startServe } from '../support/sharing.ts';
import { EITHER_ORDER, expectOnePollerOf, test } from '../support/upgrade.ts';

const REQUEST = `
  await until(() => gpu.status().state === 'running');
  report('running');
  await told('work');
  await withGpuSpan('request', () => (report('working'), told('end')))`;

test.for(EITHER_ORDER)(
  'containers of $second.name with only socketPath are measured through the serve of $first.name',
  async ({ first, second }, { host }) => {
    const socketPath = join(host.dir, 'host', 'poller.sock');
    const serve = await startServe(host, ['--socket', socketPath], first.cli);
    const env = { LD_LIBRARY_PATH: undefined, XDG_RUNTIME_DIR: '/nonexistent' };
    const apps = [0, 1].map(() => startMember(host, REQUEST, { socketPath }, { env, from: second.url }));
    await goTogether(apps);
    for (const app of apps) await app.reported('running');
    host.load(400);
    await sleep(300);
    for (const app of apps) app.tell('work');
    for (const app of apps) await app.reported('working');
    await sleep(1200);
    await until(async () => (await serve.live()).gpus[0].claims === 2);
    for (const app of apps) app.tell('end');
    await finishTogether(apps);

    expectOnePollerOf(host, first);
    const { spans } = host.receiver;
    expect(spans).toHaveLength(2);
    for (const span of spans) {
      expect(span.gpu['gpu.energy.joules']).toBeWithin(0.05, fairShare(host, span, spans));
      expect(span.gpu).toMatchObject({ 'gpu.ids': [host.cards[0].uuid], 'gpu.measurement.quality': 'shared' });
    }
    const [total, unattributed] = await serve.metrics('hw_energy_joules_total', 'gpu_energy_unattributed_joules_total');
    expect(joulesOf(spans) + unattributed).toBeWithin(0.02, total);
  },
);
