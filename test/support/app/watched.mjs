// Makes awkward requests to inference routes, first with no package and then with it, and reports all that the
// application and the server saw each time. With `undici` as its argument, it also uses that package's proxy agent.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { connect } from 'node:net';
import { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { registerGpuInstrumentation } from 'opentelemetry-instrumentation-gpu';

const { report, sleep, work } = await import(process.env.KIT_URL);

const ROUTE = '/v1/chat/completions';
/** More than the buffers on its way hold. */
const LARGE = Buffer.alloc(4_000_000, 'tokens ');
const digest = (bytes) => createHash('sha1').update(Buffer.from(bytes)).digest('hex');

const REPLIES = {
  small: (reply) => reply.end('answer'),
  large: (reply) => reply.end(LARGE),
  empty: (reply) => reply.writeHead(204).end(),
  failure: (reply) => reply.writeHead(500).end('out of memory'),
  zipped: (reply) => reply.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('answer')),
  redirect: (reply) => reply.writeHead(307, { location: `${ROUTE}?small` }).end(),
  silent: () => {},
  endless: (reply) => reply.write('first'),
  broken: (reply) => reply.write('first', () => setTimeout(() => reply.destroy(), 20)),
  hangUp: (reply) => reply.destroy(),
  trailers(reply) {
    reply.write('ans');
    reply.addTrailers({ tokens: '2' });
    reply.end('wer');
  },
};

let received;
const note = ({ method, url, rawHeaders }, body) => received.push({ method, url, rawHeaders, body });

// It is also the proxy, which answers for any host, and tunnels only to itself.
const server = http.createServer(async (request, reply) => {
  note(request, await text(request));
  REPLIES[request.url.split('?')[1]](reply);
});
server.on('upgrade', (request, socket) => {
  note(request);
  socket.end('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: tokens\r\n\r\nanswer');
});
server.on('connect', (request, socket) => {
  note(request);
  socket.write('HTTP/1.1 200 OK\r\n\r\n');
  socket.pipe(connect(port, '127.0.0.1')).pipe(socket);
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const { port } = server.address();
const origin = `http://127.0.0.1:${port}`;

const post = (reply, init, send = fetch) => send(`${origin}${ROUTE}?${reply}`, { method: 'POST', body: '{}', ...init });
const read = async (response) => [response.status, response.redirected, await response.text()];

const FETCH = {
  ...Object.fromEntries(
    ['small', 'empty', 'failure', 'zipped', 'redirect', 'trailers', 'broken', 'hangUp'].map((reply) => [
      reply,
      () => post(reply).then(read),
    ]),
  ),
  'a redirect left to the caller': () => post('redirect', { redirect: 'manual' }).then(read),
  'a streamed request': () => post('small', { body: Readable.from(['{', '}']), duplex: 'half' }).then(read),
  async 'a late reader'() {
    const response = await post('large');
    await sleep(100);
    return [response.bodyUsed, digest(await response.arrayBuffer())];
  },
  async 'cancelled before the headers'() {
    const caller = new AbortController();
    server.once('request', (request) => request.once('end', () => setImmediate(() => caller.abort())));
    return post('silent', { signal: caller.signal });
  },
  async 'cancelled in the body'() {
    const reader = (await post('endless')).body.getReader();
    return [Buffer.from((await reader.read()).value).toString(), await reader.cancel()];
  },
};

if (process.argv[2] === 'undici') {
  const undici = await import('undici');
  FETCH['a proxy'] = async () => {
    const dispatcher = new undici.ProxyAgent(origin);
    return post('small', { dispatcher }, undici.fetch)
      .then(read)
      .finally(() => dispatcher.close());
  };
}

const open = (reply, options) => http.request(`${origin}${ROUTE}?${reply}`, { method: 'POST', ...options });
const responseTo = async (request) => (await once(request, 'response'))[0];
const ask = (reply, options) => responseTo(open(reply, options).end('{}'));
const readAll = async (response) => [response.statusCode, await text(response), response.trailers];

/** The events of an emitter up to its `close`, seen without the listeners that would change what it does. */
function eventsOf(emitter) {
  const events = [];
  const { emit } = emitter;
  return new Promise((resolve) => {
    emitter.emit = (name, ...rest) => {
      if (typeof name === 'string' && !/Listener$/.test(name)) events.push(name);
      if (name === 'close') resolve(events);
      return emit.call(emitter, name, ...rest);
    };
  });
}

const HTTP = {
  ...Object.fromEntries(
    ['small', 'empty', 'failure', 'redirect', 'trailers', 'broken', 'hangUp'].map((reply) => [
      reply,
      () => ask(reply).then(readAll),
    ]),
  ),
  async 'a late reader'() {
    const response = await ask('large');
    await sleep(100);
    return [response.readableFlowing, response.complete, digest(await buffer(response))];
  },
  async 'a late listener for a short reply'() {
    const response = await ask('small');
    await sleep(50);
    const [chunk] = await once(response.setEncoding('utf8'), 'data');
    return chunk;
  },
  async 'a connection that is kept'() {
    const agent = new http.Agent({ keepAlive: true });
    await ask('small', { agent }).then(readAll);
    await sleep(10);
    const second = await ask('small', { agent });
    return [second.req.reusedSocket, await readAll(second).finally(() => agent.destroy())];
  },
  async 'a request that waits to continue'() {
    const request = open('small', { headers: { expect: '100-continue' } });
    await once(request, 'continue');
    request.write('{');
    return readAll(await responseTo(request.end('}')));
  },
  // Node.js discards the reply only if nobody listens for it.
  'no listener for the reply': () => eventsOf(open('large', { agent: false }).end('{}')),
  async 'no listener for an error'() {
    open('hangUp').end('{}');
    return (await once(process, 'uncaughtException'))[0].code;
  },
  // A reply emits its error only if somebody listens.
  'no listener for an error in the body': async () => eventsOf((await ask('broken')).resume()),
  async 'cancelled before the headers'() {
    const caller = new AbortController();
    server.once('request', (request) => request.once('end', () => setImmediate(() => caller.abort())));
    return ask('silent', { signal: caller.signal });
  },
  async 'cancelled in the body'() {
    for await (const chunk of await ask('endless')) return String(chunk);
  },
  async 'an upgrade'() {
    const request = open('small', { headers: { connection: 'upgrade', upgrade: 'tokens' } }).end();
    const [response, socket, head] = await once(request, 'upgrade');
    return [response.statusCode, head + (await text(socket))];
  },
  'a proxy': () => ask('', { path: `${origin}${ROUTE}?small` }).then(readAll),
  async 'a tunnel'() {
    const [, socket] = await once(open('', { method: 'CONNECT', path: `127.0.0.1:${port}` }).end(), 'connect');
    return ask('small', { createConnection: () => socket }).then(readAll);
  },
};

async function transcript() {
  const seen = {};
  for (const [client, cases] of Object.entries({ fetch: FETCH, http: HTTP })) {
    for (const [name, run] of Object.entries(cases)) {
      received = [];
      const result = await run().catch((error) => `${error.name}: ${error.code ?? error.cause?.code}`);
      seen[`${client}: ${name}`] = { result, received };
    }
  }
  return seen;
}

report('unwatched', await transcript());
const gpu = registerGpuInstrumentation();
await gpu.ready();
let calls = 0;
gpu.onCall(() => calls++);
report('watched', await transcript());

// A request whose end was missed would still take a share of this.
const { value: interval, usage } = await gpu.measure(() => work(400));
report('afterwards', { interval, usage, calls, warnings: gpu.status().warnings });
process.exit();
