import { chmodSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, sleep, test, until } from '../support/index.ts';
import { fairShare, finishTogether, goTogether, joulesOf, socketOf, startMember } from '../support/sharing.ts';

test('a process with a private poller rejoins once it can, with its open span', async ({ host }) => {
  const folder = dirname(socketOf(host));
  mkdirSync(folder);
  chmodSync(folder, 0o777);
  const apart = startMember(host, "await withGpuSpan('open', () => { report('in'); return told('end'); })");
  await goTogether([apart]);
  await apart.reported('in');
  const [alone] = host.pollerPids();
  chmodSync(folder, 0o700);
  await until(() => !host.pollerPids().includes(alone));
  const other = startMember(host, "await withGpuSpan('request', () => work(600, 400))");
  await goTogether([other]);
  await other.reported('done');
  expect(host.pollerPids()).toHaveLength(1);
  apart.tell('end');
  await finishTogether([apart, other]);
  const { spans } = host.receiver;
  for (const span of spans) expect(span.gpu['gpu.energy.joules']).toBeWithin(0.1, fairShare(host, span, spans));
  expect(apart.reports.done.warnings.map(({ code }) => code)).toEqual(['not_shared']);
});

test('two processes that backdate spans over the same time do not both get it', async ({ host }) => {
  const script = "const [startTime, endTime] = await told('times'); startGpuSpan('late', { startTime }).end(endTime)";
  const apps = [0, 1].map(() => startMember(host, script));
  await goTogether(apps);
  const startTime = Date.now();
  host.load(400);
  await sleep(1000);
  for (const app of apps) app.tell('times', [startTime, startTime + 1000]);
  await finishTogether(apps);
  const { spans } = host.receiver;
  expect(joulesOf(spans)).toBeWithin(0.1, host.trueJoules(spans[0]));
});
