// The built relay as a process, on the stand-in driver and in real time.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { now } from '../../src/model/clock.ts';
import { until } from '../../test/support/app/until.mjs';
import type { App } from '../../test/support/app.ts';
import { cpuMillis } from '../../test/support/cpu.ts';
import { serveLoopback } from '../../test/support/loopback.ts';
import { decodeSpans, type Encoding } from '../../test/support/otlp.ts';
import { startRelay } from '../../test/support/relay.ts';
import { encodeSpans, span, vllmSpan } from '../../test/support/relay-spans.ts';
import { printCosts } from '../cost/report.ts';
import { median, type Row, ratioRow } from '../cost/row.ts';
import { withHost } from '../hosts.ts';

const TYPES = { protobuf: 'application/x-protobuf', json: 'application/json' };
const ENV = { OTEL_METRICS_EXPORTER: 'none' };
/** The SDKs' largest batch. */
const BATCH_SPANS = 512;
const BATCHES = 200;
const ROUNDS = 5;
const CALLS_PER_SECOND = 2000;
const BATCHES_PER_SECOND = 4;

const cpuMicros = ({ child }: App) => 1000 * cpuMillis(child.pid);

function megabytes({ child }: App, field: 'VmRSS' | 'VmHWM'): number {
  return (
    (Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${child.pid}/status`, 'latin1'))[1]) * 1024) /
    1e6
  );
}

async function send(url: string, body: Buffer, encoding: Encoding): Promise<void> {
  const answer = await fetch(`${url}/v1/traces`, {
    method: 'POST',
    body,
    headers: { 'content-type': TYPES[encoding] },
  });
  if (!answer.ok) throw new Error(`A batch was answered with ${answer.status}: ${await answer.text()}`);
  await answer.arrayBuffer();
}

/** A web service's spans: each request has three queries. */
function webSpans() {
  const times = { start: now() - 50, end: now() };
  const attributes = {
    'http.request.method': 'GET',
    'http.route': '/orders/:id',
    'http.response.status_code': 200,
    'url.path': '/orders/1234',
    'url.scheme': 'https',
    'server.address': 'shop.example.com',
    'server.port': 443,
    'user_agent.original': 'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36',
  };
  const ofQuery = {
    'db.system.name': 'postgresql',
    'db.query.text': 'SELECT * FROM orders WHERE id = $1',
    'server.port': 5432,
  };
  return Array.from({ length: BATCH_SPANS / 4 }).flatMap(() => {
    const root = span({ name: 'GET /orders/:id', kind: 'server', ...times, attributes });
    return [
      ...[1, 2, 3].map(() => span({ name: 'SELECT', kind: 'client', ...times, attributes: ofQuery }, root)),
      root,
    ];
  });
}

export function passingRows(encoding: Encoding): Promise<Row[]> {
  return withHost({}, async (host) => {
    let arrived = 0;
    const sink = await serveLoopback((_request, _body, reply) => reply.end(() => arrived++));
    const relay = await startRelay(host, ['--to', sink.url], { env: ENV });
    const proxy = host.startFile(fileURLToPath(new URL('bare-proxy.mjs', import.meta.url)), { args: [sink.url] });
    await until(() => proxy.stdout.includes('\n'));
    const micros: number[][] = [[], []];
    // The first round only warms them up.
    for (let round = 0; round <= ROUNDS; round++) {
      const bodies = Array.from({ length: BATCHES }, () => encodeSpans(webSpans(), encoding));
      for (const [at, { app, url }] of [relay, { app: proxy, url: proxy.stdout.trim() }].entries()) {
        const before = cpuMicros(app);
        arrived = 0;
        for (const body of bodies) await send(url, body, encoding);
        await until(() => arrived === BATCHES);
        if (round > 0) micros[at].push((cpuMicros(app) - before) / (BATCHES * BATCH_SPANS));
      }
    }
    sink.close();
    const each = median(micros[0]);
    const detail = `${Math.round(1e6 / each).toLocaleString('en')} spans a second of CPU time`;
    return [
      { what: `CPU for a span that passes through, ${encoding}`, value: each, unit: 'µs', target: 50, detail },
      ratioRow('the same, against a bare proxy that decodes it', micros[0], micros[1], 'µs', 3),
    ];
  });
}

export function holdingRows(minutes: number): Promise<Row[]> {
  return withHost({}, async (host) => {
    const perBatch = CALLS_PER_SECOND / BATCHES_PER_SECOND;
    const batches = minutes * 60 * BATCHES_PER_SECOND;
    /** By a call's number: how often it has come out with its joules. */
    const seen = new Uint8Array(batches * perBatch);
    const sink = await serveLoopback((_request, body, reply) => {
      for (const { spanId, gpu } of decodeSpans(body, 'protobuf')) {
        if (gpu['gpu.energy.joules'] > 0) seen[Number.parseInt(spanId, 16) - 1]++;
      }
      reply.end();
    });
    const { app, url } = await startRelay(host, ['--to', sink.url, '--hold', '30'], { env: ENV });
    host.load(400);
    await sleep(2000);
    const [startedAt, cpuBefore, resident] = [now(), cpuMicros(app), [] as number[]];
    for (let batch = 0; batch < batches; batch++) {
      const due = startedAt + (1000 * batch) / BATCHES_PER_SECOND;
      await sleep(due - now());
      const calls = Array.from({ length: perBatch }, (_, at) => {
        const end = due - (1000 * (perBatch - at)) / CALLS_PER_SECOND;
        const call = vllmSpan({ start: end - 500, runsFrom: end - 490, firstToken: end - 450, end, inputTokens: 200 });
        return { ...call, spanId: (batch * perBatch + at + 1).toString(16).padStart(16, '0') };
      });
      await send(url, encodeSpans(calls, 'protobuf'), 'protobuf');
      resident.push(megabytes(app, 'VmRSS'));
    }
    const [peak, cpu] = [megabytes(app, 'VmHWM'), (cpuMicros(app) - cpuBefore) / seen.length];
    await sleep(32_000);
    app.kill('SIGTERM');
    await app.finished();
    sink.close();
    const highestIn = (from: number, to: number) => Math.max(...resident.slice(from * batches, to * batches));
    const wrong = seen.filter((times) => times !== 1).length;
    return [
      {
        what: `peak memory, 2,000 calls a second held 30 s for ${minutes} min`,
        value: peak,
        unit: 'MB',
        target: 400,
        detail: `${cpu.toFixed(0)} µs of CPU a call`,
      },
      ratioRow('its last third, against the second', [highestIn(2 / 3, 1)], [highestIn(1 / 3, 2 / 3)], 'MB', 1.1),
      {
        what: 'calls lost, doubled or without joules',
        value: wrong,
        unit: 'calls',
        target: 0,
        detail: `of ${seen.length.toLocaleString('en')}`,
      },
    ];
  });
}

/** It takes some twelve minutes. */
export async function reportRelayCost(): Promise<void> {
  const rows = [...(await passingRows('protobuf')), ...(await passingRows('json')), ...(await holdingRows(10))];
  printCosts(rows, []);
}
