import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe } from 'vitest';
import type { Host } from '../support/host.ts';
import { expect, sleep, test, until } from '../support/index.ts';
import { serveLoopback } from '../support/loopback.ts';
import { conflictsIn, FIXTURES, install } from './support/install.ts';
import { run } from './support/run.ts';

const PACKAGES = [
  'next@16.5.3',
  'react@19.3.1',
  'react-dom@19.3.1',
  '@vercel/otel@2.3.0',
  '@opentelemetry/api@1.9.1',
  '@opentelemetry/sdk-node@0.223.3',
];
const WORDS = 20;
/** What `next build --webpack` does with an external package, without the minute that such a build takes. */
const TRACE = `
  require('next/dist/compiled/@vercel/nft')
    .nodeFileTrace(['node_modules/opentelemetry-instrumentation-gpu/dist/index.mjs'], { mixedModules: true })
    .then(({ fileList }) => console.log(JSON.stringify([...fileList])));`;

const moved = mkdtempSync(join(tmpdir(), 'otel-gpu-moved-'));
let conflicts: string[];
let tracedForWebpack: string[];

beforeAll(async () => {
  process.env.NEXT_TELEMETRY_DISABLED = '1';
  const app = await install(PACKAGES);
  try {
    conflicts = await conflictsIn(app);
    tracedForWebpack = JSON.parse((await run(process.execPath, ['-e', TRACE], app.folder)).stdout);
    cpSync(join(FIXTURES, 'next'), app.folder, { recursive: true });
    await run(process.execPath, ['node_modules/next/dist/bin/next', 'build'], app.folder);
    cpSync(join(app.folder, '.next/standalone'), moved, { recursive: true, verbatimSymlinks: true });
  } finally {
    // With the installation gone, the server has only what the build traced.
    app.remove();
  }
}, 600_000);
afterAll(() => rmSync(moved, { recursive: true, force: true }));

/** Sends its headers at once, and then keeps the card busy for the two seconds of its answer. */
async function startModel(host: Host) {
  const streams: { start: number; end: number }[] = [];
  const server = await serveLoopback(async (_request, _body, reply) => {
    const start = host.load(400);
    for (let word = 0; word < WORDS; word++) {
      reply.write('word ');
      await sleep(100);
    }
    streams.push({ start, end: host.load(0) });
    reply.end();
  });
  return { ...server, streams };
}

async function startServer(host: Host, env: Record<string, string>) {
  // Next.js reads port 0 as unset.
  const { url, close } = await serveLoopback(() => {});
  close();
  const address = { HOSTNAME: '127.0.0.1', PORT: new URL(url).port };
  const server = host.startFile('server.js', {
    cwd: moved,
    env: { ...address, OTEL_BSP_SCHEDULE_DELAY: '100', ...env },
  });
  await until(() => /Ready in/.test(server.stdout) || server.child.exitCode !== null, 40_000);
  expect(server.stderr).toBe('');
  return url;
}

test('npm finds no conflict', () => {
  expect(conflicts).toEqual([]);
});

test("webpack's file tracer also finds the poller and the native binding", () => {
  const needed = ['dist/poller.cjs', 'dist/poller-thread.cjs', 'dist/otlp.cjs', 'koffi/index.cjs', '/koffi.node'];
  expect(needed.filter((name) => !tracedForWebpack.some((path) => path.endsWith(name)))).toEqual([]);
});

describe.each(['NodeSDK', '@vercel/otel'])('built as standalone and moved, under %s', (SDK) => {
  test.for([
    { route: 'chat', by: 'a model span' },
    { route: 'marked', by: 'startGpuSpan' },
    { route: 'bare', by: 'fetch alone' },
  ])('an answer streamed by $by gets the joules of the whole stream', async ({ route }, { host, onTestFinished }) => {
    const model = await startModel(host);
    onTestFinished(model.close);
    const url = await startServer(host, { SDK, MODEL_URL: model.url });
    expect(await (await fetch(`${url}/api/status`)).json()).toMatchObject({ state: 'running', warnings: [] });
    await sleep(300);

    const answer = await fetch(`${url}/api/${route}`, { method: 'POST' });
    expect(model.streams).toEqual([]);
    expect(await answer.text()).toBe('word '.repeat(WORDS));

    const { spans } = host.receiver;
    const request = await until(() => spans.find((span) => span.name === `POST /api/${route}`));
    await sleep(500);
    const joules = host.trueJoules(model.streams[0]);
    const measured = spans.filter((span) => 'gpu.energy.joules' in span.gpu);
    expect(measured.map((span) => span.name)).toEqual([route === 'bare' ? expect.stringContaining('POST') : 'answer']);
    expect(measured[0].gpu['gpu.energy.joules']).toBeWithin(0.05, joules);
    expect(request.gpu['gpu.energy.subtree_joules']).toBeWithin(0.05, joules);
  });
});
