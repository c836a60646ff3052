import { now } from '../support/app/stand-in.mjs';
import { nodeCommand, readRun, stagesOf, startProfile } from '../support/cli.ts';
import type { Host } from '../support/host.ts';
import { expect, sleep, test, until } from '../support/index.ts';
import { serveLoopback } from '../support/loopback.ts';
import { finishTogether, goTogether, startMember } from '../support/sharing.ts';

/** Answers a chat until a document has come, been read and been answered. The chat stalls during that reading. */
async function startServer(host: Host) {
  const times: Record<string, number> = {};
  const streams = [];
  const server = await serveLoopback(async ({ url }, body, reply) => {
    if (url === '/health') return void reply.end();
    reply.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    streams.push(reply);
    if (body.length < 1000) {
      times.chat = host.load(300);
      reply.write('data: token\n\n');
      return;
    }
    times.document = host.load(450);
    await sleep(1200);
    times.token = host.load(300);
    reply.write('data: token\n\n');
    await sleep(1200);
    times.end = host.load(0);
    for (const stream of streams) stream.end('data: [DONE]\n\n');
  });
  const between = (from: string, to: string) => host.trueJoules({ start: times[from], end: times[to] });
  const truth = () => ({
    prefill: between('document', 'token'),
    decode: between('token', 'end') / 2,
    chat: between('chat', 'document') + between('token', 'end') / 2,
  });
  return { ...server, times, truth };
}

const inSpan = (name: string, body: string) => `
  await trace.getTracer('app').startActiveSpan('${name}',
    { attributes: { 'gen_ai.operation.name': 'chat', 'gen_ai.provider.name': 'openai' } },
    async (span) => { ${body}; span.end(); })`;

const byFetch = (url: string, bytes: number) =>
  `await (await fetch('${url}/v1/chat/completions', { method: 'POST', body: 'x'.repeat(${bytes}) })).text()`;

/** The body has no length in its headers, and its socket has been used before. */
const inPieces = (url: string, bytes: number) => `
  const { request } = await import('node:http');
  const send = (path, pieces) => new Promise((resolve) => {
    const sent = request('${url}' + path, { method: 'POST' }, (reply) => reply.resume().on('end', resolve));
    for (const piece of pieces) sent.write(piece);
    sent.end();
  });
  await send('/health', ['x']);
  await send('/v1/chat/completions', ['x'.repeat(${bytes / 2}), 'x'.repeat(${bytes / 2})])`;

test('a document in one process pays for its prompt, and a chat in another does not', async ({ host }) => {
  const server = await startServer(host);
  try {
    const apps = [
      startMember(host, inSpan('chat', byFetch(server.url, 200))),
      startMember(host, `await told('send'); ${inSpan('document', inPieces(server.url, 28_000))}`),
    ];
    await goTogether(apps);
    await until(() => now() > server.times.chat + 800);
    apps[1].tell('send');
    await finishTogether(apps);
  } finally {
    server.close();
  }
  const [chat, document] = ['chat', 'document'].map((name) => host.receiver.span(name).gpu);
  const truth = server.truth();
  expect(document['gpu.energy.prefill_joules']).toBeWithin(0.1, truth.prefill);
  expect(document['gpu.energy.decode_joules']).toBeWithin(0.1, truth.decode);
  expect(chat['gpu.energy.joules']).toBeWithin(0.1, truth.chat);
  expect(chat['gpu.energy.joules'] + document['gpu.energy.joules']).toBeWithin(
    0.03,
    truth.chat + truth.prefill + truth.decode,
  );
  expect([chat, document].map((gpu) => gpu['gpu.energy.allocation'])).toEqual(['work', 'work']);
});

test('a profile splits them in the same way, and gives their phases', async ({ host }) => {
  const server = await startServer(host);
  const script = `await Promise.all([
    (async () => { ${inSpan('chat', byFetch(server.url, 200))} })(),
    (async () => { await sleep(1000); ${inSpan('document', byFetch(server.url, 28_000))} })(),
  ])`;
  const profile = startProfile(host, nodeCommand(host, script));
  await profile.finished().finally(server.close);
  const run = readRun(host);
  const { chat, document } = stagesOf(run);
  const truth = server.truth();
  expect(document.prefillJoules).toBeWithin(0.1, truth.prefill);
  expect(document.decodeJoules).toBeWithin(0.1, truth.decode);
  expect(chat.decodeJoules).toBeWithin(0.1, truth.chat);
  expect(run.total.prefillJoules).toBeWithin(1e-6, chat.prefillJoules + document.prefillJoules);
  expect(profile.stderr).toMatch(/prefill +decode/);
});
