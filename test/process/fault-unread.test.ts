import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { encode, PROTOCOL_VERSION } from '../../src/poller/protocol/messages.ts';
import { Clients, MAX_UNREAD_BYTES } from '../../src/poller/server/clients.ts';
import { expect, test, until } from '../support/index.ts';

const READINGS = JSON.stringify(['x'.repeat(2 ** 17)]);

test('readings wait for a process that does not read, up to the bound, and then only it is cut off', async ({
  host,
  onTestFinished,
}) => {
  let hellos = 0;
  const clients = new Clients('token', { onHello: () => hellos++, onPlan() {}, onUseless() {}, onEmpty() {} });
  const served: Socket[] = [];
  const server = createServer((socket) => {
    served.push(socket);
    clients.add(socket);
  });
  const path = join(host.dir, 'hub.sock');
  await once(server.listen(path), 'listening');
  onTestFinished(() => {
    for (const socket of served) socket.destroy();
    server.close();
  });
  const member = async () => {
    const before = hellos;
    const socket = connect(path).on('error', () => {});
    const interest = { serverDevices: [], pollIntervalMillis: 50, sources: [] };
    socket.write(encode({ type: 'hello', protocol: PROTOCOL_VERSION, ...interest }));
    await until(() => hellos > before);
    return socket;
  };
  await member();
  const reader = await member();
  let lines = 0;
  reader.setEncoding('latin1').on('data', (text: string) => {
    lines += text.split('\n').length - 1;
  });
  const [blocked, reading] = served;

  let ticks = 0;
  const tick = async () => {
    clients.tick(READINGS);
    ticks++;
    while (lines < 1 + ticks) await once(reader, 'data');
  };
  while (blocked.writableLength <= MAX_UNREAD_BYTES) {
    expect(blocked.destroyed).toBe(false);
    await tick();
  }
  await tick();
  expect([blocked.destroyed, reading.destroyed]).toEqual([true, false]);
  await tick();
  expect(lines).toBe(1 + ticks);
});
