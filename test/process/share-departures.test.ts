import { readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, sleep, test, until } from '../support/index.ts';
import { finishTogether, goTogether, socketOf, startMember } from '../support/sharing.ts';

const REQUEST = "await withGpuSpan('request', () => work(1000, 400))";

function expectSoleUse(host, spans = [host.receiver.span('request')]) {
  for (const span of spans) {
    expect(span.gpu['gpu.energy.joules']).toBeWithin(0.05, host.trueJoules(span));
    expect(span.gpu['gpu.concurrency']).toBe(1);
  }
}

test("killing the poller's starter ends its claims and disturbs nobody; the last to leave ends the poller", async ({
  host,
}) => {
  const starter = startMember(host, "startGpuSpan('open'); report('open'); await told('never')");
  await starter.reported('ready');
  const other = startMember(host, REQUEST);
  await other.reported('ready');
  starter.tell('go');
  await starter.reported('open');
  starter.killGroup('SIGKILL');
  await starter.exited;
  await sleep(100);
  other.tell('go');
  await finishTogether([other]);
  expectSoleUse(host);
  expect(host.loaderPids()).toHaveLength(1);

  await until(() => host.pids().length === 0);
  expect(readdirSync(dirname(socketOf(host)))).toEqual([]);
});

test.for(['SIGKILL', 'SIGSTOP'])(
  'after a %s to the poller, four processes agree on one new one',
  async (signal, { host }) => {
    const script = `
    await until(() => gpu.status().state !== 'running');
    await until(() => gpu.status().state === 'running');
    report('recovered');
    await told('work');
    ${REQUEST}`;
    const apps = Array.from({ length: 4 }, () => startMember(host, script));
    await goTogether(apps);
    await sleep(300);
    process.kill(host.pollerPids()[0], signal);
    for (const app of apps) await app.reported('recovered');
    for (const app of apps) app.tell('work');
    await finishTogether(apps);
    expect(host.loaderPids()).toHaveLength(2);
    for (const { gpu } of host.receiver.spans) expect(gpu['gpu.concurrency']).toBeGreaterThan(3);
    await until(() => host.pids().length === 0);
  },
);
