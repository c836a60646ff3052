import { Duplex } from 'node:stream';
import { now } from '../../src/model/clock.ts';
import { problem } from '../../src/model/problems.ts';
import { Connection } from '../../src/poller/client/connection.ts';
import { block, expect, sleep, startApp, test } from '../support/virtual.ts';

test('status() remembers an outage after readings have resumed', async () => {
  const { gpu, poller } = await startApp();
  for (let count = 0; count < 2; count++) {
    poller.goDown(problem('poller_exited', 'The poller process ended unexpectedly'));
    poller.comeBack();
    await sleep(2000);
  }
  expect(gpu.status()).toMatchObject({
    state: 'running',
    warnings: [{ code: 'outage', message: expect.stringContaining('poller_exited') }],
  });
});

/** Returns what the connection told its listener, once it has read `lines`. */
async function heard(openedAt: number, lines: unknown[], onTick = () => {}) {
  const told = [];
  const stream = Object.assign(new Duplex({ read() {}, write: (_text, _encoding, done) => done() }), { unref() {} });
  new Connection(
    { stream, openedAt },
    { sources: [] },
    {
      onWelcome: () => told.push('welcome'),
      onTick,
      onBug: (error) => told.push(error.message),
      onLost: ({ code }) => told.push(code),
    },
  );
  for (const line of lines) stream.push(`${typeof line === 'string' ? line : JSON.stringify(line)}\n`);
  await sleep(10);
  return told;
}

const welcome = (time = now()) => ({ type: 'welcome', protocol: 1, time });

test("a process that loses the CPU after connecting still knows the poller's clock for its own", async () => {
  const [openedAt, greeting] = [now(), welcome()];
  block(500);
  expect(await heard(openedAt, [greeting])).toEqual(['welcome']);
  for (const offset of [-5000, 5000])
    expect(await heard(now(), [welcome(now() + offset)])).toEqual(['poller_incompatible']);
});

test("a bug in our own handler is not taken for the poller's garbage", async () => {
  const tick = { type: 'tick', time: 0, readings: [] };
  const fail = () => {
    throw new TypeError('ours');
  };
  expect(await heard(now(), [welcome(), tick, tick], fail)).toEqual(['welcome', 'ours', 'ours']);
  for (const garbage of [
    'not JSON',
    'null',
    { type: 'tick', time: 0 },
    { ...tick, readings: [7] },
    { type: 'toString' },
  ]) {
    expect(await heard(now(), [welcome(), garbage], fail)).toEqual(['welcome', 'poller_garbage']);
  }
});
