import { once } from 'node:events';
import { chmodSync, mkdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { expect, now, test } from '../support/index.ts';
import { finishTogether, goTogether, socketOf, startMember } from '../support/sharing.ts';

const REQUEST = "await withGpuSpan('request', () => work(1000, 400))";
const HELLO = '{"type":"hello","protocol":1,"serverDevices":[],"pollIntervalMillis":50,"sources":[]}\n';
const claims = (changes) => `${JSON.stringify({ type: 'claims', changes })}\n`;

async function expectMeasured(host, app, warnings) {
  app.tell('go');
  await finishTogether([app]);
  const span = host.receiver.spans.at(-1);
  expect(span.gpu['gpu.energy.joules']).toBeWithin(0.05, host.trueJoules(span));
  expect(app.reports.done.warnings).toEqual(warnings);
}

const NOT_SHARED = [{ code: 'not_shared', message: expect.stringContaining('counted twice') }];

test('a client that sends garbage, too much or too many claims is cut off, and hurts nobody', async ({ host }) => {
  const app = startMember(host, REQUEST);
  await app.reported('ready');
  expect([dirname(socketOf(host)), socketOf(host)].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  const seats = (from) =>
    Array.from({ length: 5000 }, (_, at) => ({ id: from + at, time: now(), seat: { rank: 0, group: 0 } }));
  const abuses = [
    'not JSON\n',
    'null\n',
    claims([]),
    HELLO + claims([{ id: 1, time: 'now', seat: { rank: 9 } }]),
    'x'.repeat(2 ** 20 + 1),
    HELLO + claims([]).repeat(200_000),
    HELLO + Array.from({ length: 11 }, (_, batch) => claims(seats(batch * 5000))).join(''),
  ];
  for (const text of abuses) {
    const socket = connect(socketOf(host)).on('error', () => {});
    socket.resume().write(text);
    await new Promise((resolve) => socket.on('close', resolve));
  }
  await expectMeasured(host, app, []);
  expect(host.loaderPids()).toHaveLength(1);
});

test.for([
  ['open to others', (folder) => [mkdirSync(folder), chmodSync(folder, 0o777)]],
  ['a link', (folder) => symlinkSync(dirname(folder), folder)],
  ['a file', (folder) => writeFileSync(folder, '')],
])('where the folder is %s, the poller is private and a warning says so', async ([, prepare], { host }) => {
  prepare(dirname(socketOf(host)));
  await expectMeasured(host, startMember(host, REQUEST), NOT_SHARED);
});

test('beside a poller of another protocol version, the poller is private and a warning says so', async ({ host }) => {
  mkdirSync(dirname(socketOf(host)), { mode: 0o700 });
  const server = createServer((socket) => socket.on('error', () => {}).write('{"type":"welcome","protocol":99}\n'));
  await once(server.listen(socketOf(host)), 'listening');
  await expectMeasured(host, startMember(host, REQUEST), NOT_SHARED);
  server.close();
});

test("nothing of a span crosses the socket but its claim and its queue's opaque key", async ({ host }) => {
  const holder = startMember(host, '');
  await holder.reported('ready');
  let sent = '';
  const tap = createServer((socket) => {
    socket.on('data', (bytes) => {
      sent += bytes;
    });
    socket
      .on('error', () => {})
      .pipe(connect(socketOf(host)).on('error', () => {}))
      .pipe(socket);
  });
  const socketPath = join(host.dir, 'tap.sock');
  await once(tap.listen(socketPath), 'listening');
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.system': 'ollama',
    'gen_ai.request.model': 'secret-model',
    'tenant.id': 'secret',
  };
  const app = startMember(
    host,
    `await withGpuSpan('secret', ${JSON.stringify({ attributes })}, () => work(300, 400))`,
    {
      socketPath,
      metricAttributes: ['tenant.id'],
      servers: [{ model: 'secret-model', maxConcurrent: 2 }],
    },
  );
  await goTogether([holder, app]);
  await finishTogether([app, holder]);
  tap.close();
  expect(sent).toContain('"queue":{"key":');
  expect(sent).not.toMatch(/secret|ollama|tenant/);
});
