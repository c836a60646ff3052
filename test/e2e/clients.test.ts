// Runs the examples as they are, installed with the packed package, against a real Ollama.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeEach, describe, inject, onTestFinished } from 'vitest';
import { ROOT } from '../support/build-stand-in.ts';
import type { Host } from '../support/host.ts';
import { expect, test, until } from '../support/index.ts';
import type { Span } from '../support/otlp.ts';
import {
  CHAT_MODEL,
  EMBEDDING_MODEL,
  type Job,
  type Ollama,
  onStandInCard,
  startRealOllama,
} from './support/ollama.ts';
import { run } from './support/run.ts';
import { ANSWER } from './support/tiny-model.ts';
import { tool } from './support/tools.ts';

const OWN = 'gpu.energy.joules';
const SUBTREE = 'gpu.energy.subtree_joules';
const PER_TOKEN = 'gpu.energy.joules_per_token';
const CALL_MILLIS = 800;
const TOLERANCE = 0.1;
/** The tiny model's tokens are whole words, or a whole tool call, and Ollama counts the one that ends the reply. */
const ANSWER_TOKENS = ANSWER.split(' ').length + 1;
const TOOL_CALL_TOKENS = 2;

/** Under a name reserved for examples, which this preload resolves to loopback without asking any resolver. */
const HOSTED = 'api.hosted.example';
const RESOLVE_TO_LOOPBACK = `data:text/javascript,${encodeURIComponent(`
  import dns from 'node:dns';
  const { lookup } = dns;
  dns.lookup = (_name, ...rest) => lookup('127.0.0.1', ...rest);
`)}`;

let ollama: Ollama | undefined;
/** The examples take turns in one folder: npm removes what the next does not list, and keeps the large SDK. */
let folder: string | undefined;
let installed: string | undefined;

afterAll(async () => {
  await ollama?.close();
  if (folder) rmSync(folder, { recursive: true, force: true });
});

async function installExample(name: string) {
  const source = join(ROOT, 'examples', name);
  folder ??= mkdtempSync(join(tmpdir(), 'otel-gpu-example-'));
  for (const file of ['telemetry.mjs', 'main.mjs']) cpSync(join(source, file), join(folder, file));
  const manifest = JSON.parse(readFileSync(join(source, 'package.json'), 'utf8'));
  manifest.dependencies['opentelemetry-instrumentation-gpu'] = `file:${inject('packageSources').tarball}`;
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest));
  const flags = ['--no-audit', '--no-fund', '--prefer-offline', '--legacy-peer-deps=false', '--strict-peer-deps'];
  await run('npm', ['install', ...flags], folder);
  installed = name;
}

/** Readies an example for the tests around the call, and returns what starts it. */
function useExample(name: string, nodeTool?: string) {
  let node = process.execPath;

  beforeEach(async ({ skip }) => {
    if (nodeTool) node = tool(`${nodeTool}/bin/node`, 'ollama', skip);
    ollama ??= await startRealOllama(tool('ollama/bin/ollama', 'ollama', skip));
    if (installed !== name) await installExample(name);
  });

  return async function start(host: Host, { hosted = false } = {}) {
    const proxy = await onStandInCard(ollama, host, hosted ? 200 : CALL_MILLIS);
    const OLLAMA_URL = hosted ? proxy.url.replace('127.0.0.1', HOSTED) : proxy.url;
    const preloads = [...(hosted ? [RESOLVE_TO_LOOPBACK] : []), './telemetry.mjs'];
    const child = spawn(node, [...preloads.flatMap((preload) => ['--import', preload]), 'main.mjs'], {
      cwd: folder,
      env: { ...host.env, OLLAMA_URL, CHAT_MODEL, EMBEDDING_MODEL, PORT: '0' },
    });
    onTestFinished(() => {
      child.kill('SIGKILL');
      proxy.close();
    });
    const closed = once(child, 'close');
    const app = {
      child,
      jobs: proxy.jobs,
      output: '',
      finished: async () => expect(await closed, app.output).toEqual([0, null]),
    };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (app.output += text));
    return app;
  };
}

const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);

/** The spans of a request's trace that have energy of their own, oldest first. */
function measuredIn(host: Host, request: Span) {
  const spans = host.receiver.spans.filter((span) => span.traceId === request.traceId && OWN in span.gpu);
  return spans.toSorted((a, b) => a.start - b.start);
}

/** At least what the server drew for these jobs, and at most what the card drew while the span was open. */
function expectEnergy(host: Host, span: Span, key: string, jobs: Job[]) {
  const served = sum(jobs.map((job) => host.trueJoules({ start: job.start, end: Math.min(job.end, span.end) })));
  expect.soft(span.gpu[key], `${key} of ${span.name}`).toBeGreaterThan(served * (1 - TOLERANCE));
  expect.soft(span.gpu[key], `${key} of ${span.name}`).toBeLessThan(host.trueJoules(span) * (1 + TOLERANCE));
}

/** Each series' latest point. */
function totals(host: Host, name: string) {
  const points = host.receiver.series(name);
  return [...new Map(points.map((point) => [JSON.stringify(point.attributes), point])).values()];
}

/** The count of `gpu.inference.energy` by operation and model. */
function callsCounted(host: Host) {
  const counts: Record<string, number> = {};
  for (const { attributes, count } of totals(host, 'gpu.inference.energy')) {
    const key = [attributes['gen_ai.operation.name'], attributes['gen_ai.request.model']].join(' ').trim();
    counts[key] = (counts[key] ?? 0) + count;
  }
  return counts;
}

type Call = [spanName: string, outputTokens?: number];
const toolLoop = (name: string): Call[] => [
  [name, TOOL_CALL_TOKENS],
  [name, ANSWER_TOKENS],
];

interface Client {
  example: string;
  nodeTool?: string;
  /** For each request in turn, its measured spans. None, where the client never ends the model call's span. */
  requests: Record<string, Call[]>;
  counted: Record<string, number>;
}

const CLIENTS: Client[] = [
  {
    example: 'ai-sdk-6',
    requests: {
      generate: [['ai.generateText.doGenerate', ANSWER_TOKENS]],
      stream: [['ai.streamText.doStream', ANSWER_TOKENS]],
      embed: [['ai.embed.doEmbed']],
      tools: toolLoop('ai.generateText.doGenerate'),
      abandon: [],
    },
    counted: { 'chat tiny': 5, 'embeddings tiny-embed': 1 },
  },
  {
    example: 'ai-sdk-7',
    nodeTool: 'node22',
    requests: {
      generate: [['chat tiny', ANSWER_TOKENS]],
      stream: [['chat tiny', ANSWER_TOKENS]],
      embed: [['embeddings tiny-embed']],
      tools: toolLoop('chat tiny'),
      abandon: [['chat tiny']],
    },
    counted: { 'chat tiny': 5, 'embeddings tiny-embed': 1 },
  },
  {
    example: 'openai',
    requests: {
      generate: [['chat tiny', ANSWER_TOKENS]],
      stream: [['chat tiny', ANSWER_TOKENS]],
      embed: [['embeddings tiny-embed']],
      tools: toolLoop('chat tiny'),
      abandon: [],
    },
    counted: { 'chat tiny': 5, 'embeddings tiny-embed': 1 },
  },
  {
    example: 'ollama',
    requests: {
      generate: [['POST']],
      stream: [['POST']],
      embed: [['POST']],
      tools: toolLoop('chat tiny'),
      abandon: [['POST']],
    },
    counted: { chat: 3, embeddings: 1, 'chat tiny': 2 },
  },
  {
    example: 'langchain',
    requests: {
      generate: [['ChatOllama', ANSWER_TOKENS]],
      stream: [['ChatOllama', ANSWER_TOKENS]],
      embed: [['embed']],
    },
    counted: { 'chat tiny': 2, embeddings: 1 },
  },
];

describe.for(CLIENTS)('the $example example', ({ example, nodeTool, requests, counted }) => {
  const start = useExample(example, nodeTool);

  test('measures each call once, by the token where it can, and rolls it up to its request', async ({ host }) => {
    const app = await start(host);
    await app.finished();

    for (const name of ['generate', 'stream', 'tools'].filter((each) => each in requests))
      expect(app.output).toContain(`${name}: ${ANSWER}\n`);
    expect(app.jobs).toHaveLength(sum(Object.values(counted)));
    const jobsDuring = (span: Span) => app.jobs.filter((job) => job.start > span.start && job.start < span.end);

    for (const [name, calls] of Object.entries(requests)) {
      const request = host.receiver.span(name);
      const measured = measuredIn(host, request);
      expect(
        measured.map((span) => span.name),
        name,
      ).toEqual(calls.map(([spanName]) => spanName));
      for (const [at, span] of measured.entries()) {
        const [, tokens] = calls[at];
        expectEnergy(host, span, SUBTREE, jobsDuring(span));
        if (tokens) expect(span.gpu[PER_TOKEN], name).toBeWithin(0.001, span.gpu[SUBTREE] / tokens);
        else expect(span.gpu[PER_TOKEN], name).toBeUndefined();
      }
      expectEnergy(host, request, SUBTREE, jobsDuring(request));
      if (name !== 'abandon') {
        expect(request.gpu[SUBTREE], name).toBeWithin(0.001, sum(measured.map((span) => span.gpu[OWN])));
      }
    }

    expect(callsCounted(host)).toEqual(counted);
    const total = (metric: string) => sum(totals(host, metric).map((point) => point.value));
    const requestJoules = Object.keys(requests).map((name) => host.receiver.span(name).gpu[SUBTREE]);
    expect(total('gpu.inference.energy')).toBeWithin(0.03, sum(requestJoules));
    const tokens = Object.values(requests).flatMap((calls) => calls.map(([, each = 0]) => each));
    expect(total('gpu.inference.output_tokens')).toBe(sum(tokens));
  });

  test('gives a hosted API nothing, although the card is busy', async ({ host }) => {
    const app = await start(host, { hosted: true });
    await app.finished();

    expect(app.jobs).toHaveLength(sum(Object.values(counted)));
    expect(host.receiver.spans.map((span) => span.name)).toEqual(expect.arrayContaining(Object.keys(requests)));
    expect(host.receiver.metric('hw.energy').value).toBeGreaterThan(0);
    expect(host.receiver.spans.filter((span) => Object.keys(span.gpu).length > 0)).toEqual([]);
    expect(callsCounted(host)).toEqual({});
  });
});

describe('the rag example', () => {
  const start = useExample('rag');

  test("shows the model's load as a stage of the first request only", async ({ host }) => {
    await ollama.unload(CHAT_MODEL);
    const app = await start(host);
    await until(() => app.output.includes('\n') || app.child.exitCode !== null, 40_000);
    expect(app.output).toMatch(/^http:\/\/127\.0\.0\.1:/);
    const ask = async () => (await fetch(app.output.trim())).text();
    expect([await ask(), await ask()]).toEqual([ANSWER, ANSWER]);
    app.child.kill('SIGTERM');
    await app.finished();

    const requests = host.receiver.spans.filter((span) => span.kind === 'server');
    const stages = requests.map((request) => measuredIn(host, request));
    expect(stages.map((spans) => spans.map((span) => span.name))).toEqual([
      ['embed', 'load model', 'generate'],
      ['embed', 'generate'],
    ]);
    const [_indexing, ...jobs] = app.jobs;
    for (const [at, stage] of stages.flat().entries()) expectEnergy(host, stage, OWN, [jobs[at]]);
    for (const [at, request] of requests.entries()) {
      const [embed, generate] = [stages[at][0], stages[at].at(-1)];
      const retrieve = host.receiver.spans.find((span) => span.spanId === embed.parentSpanId);
      expect(retrieve.gpu[SUBTREE]).toBeWithin(0.001, embed.gpu[OWN]);
      expect(generate.gpu[PER_TOKEN]).toBeWithin(0.001, generate.gpu[OWN] / ANSWER_TOKENS);
      expect(request.gpu[SUBTREE]).toBeWithin(0.001, sum(stages[at].map((span) => span.gpu[OWN])));
    }
    expect(callsCounted(host)).toEqual({ 'embeddings tiny-embed': 3, text_completion: 1, 'text_completion tiny': 2 });
  });
});
