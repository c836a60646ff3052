import { test } from 'vitest';
import { essentialsOf } from '../../src/calls/conventions.ts';
import { analyse } from '../../src/report/analysis.ts';
import { stagesOf, sumOfShares } from '../support/cli.ts';
import { expect } from '../support/index.ts';
import { writeRecording } from '../support/recordings.ts';

const CHAT = { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': 'tiny' };
const post = (url: string) => ({ kind: 2, attributes: { 'http.request.method': 'POST', 'url.full': url } });

/** The two notes that the preload writes for a span. */
function notesOf(id: string, name: string, from: number, to: number, { parent, tokens, kind = 0, attributes = CHAT }) {
  const facts = { id, name, attributes: essentialsOf({ name, kind, attributes }) };
  return [
    { type: 'span', time: from, parent, kind, ...facts },
    { type: 'span_end', time: to, tokens, ...facts },
  ];
}

const runOf = (notes, from: number, to: number) =>
  analyse(writeRecording({ header: { version: 2 }, end: to + 500, bursts: [[{ from, to, watts: 400 }]], notes }).path)
    .run;

test.for([0, -0.2])('20 calls, each started %d ms after the end of the last and inside it, count 20 times', (gap) => {
  const notes = Array.from({ length: 20 }, (_, at) =>
    notesOf(`${at}`, 'chat', 4000 + 100 * at + gap, 4100 + 100 * at, { parent: `${at - 1}`, tokens: 10 }),
  );
  const run = runOf(notes.flat(), 4000, 6000);
  expect(run.total.tokens).toBe(200);
  expect(stagesOf(run).chat).toMatchObject({ count: 20, tokens: 200, joulesPerToken: expect.toBeWithin(0.02, 4) });
});

test('a wrapper that seems to end just before its call does not count its tokens again', () => {
  const notes = [
    ...notesOf('a', 'agent', 4000, 5999.5, { tokens: 10, attributes: {} }),
    ...notesOf('b', 'chat', 4001, 6000, { parent: 'a', tokens: 10 }),
  ];
  expect(runOf(notes, 4000, 6000).total.tokens).toBe(10);
});

test.for([
  ['Ollama', 'http://localhost:11434/api/chat', [], 800, 400],
  [
    'a server with a limit',
    'http://vllm:8000/v1/completions',
    [{ address: { host: 'vllm' }, maxConcurrent: 1 }],
    800,
    400,
  ],
  ['a batching server', 'http://localhost:8000/v1/completions', [], 400, 800],
])('calls to %s are split as the library splits them', ([, url, servers, first, second]) => {
  const call = (name: string, from: number, to: number) => [
    ...notesOf(name, name, from, to, { tokens: 10, attributes: { ...CHAT, 'gen_ai.system': 'openai' } }),
    ...notesOf(`${name} POST`, 'POST', from + 1, to - 1, { parent: name, ...post(url) }),
  ];
  const run = runOf(
    [{ type: 'servers', time: 0, servers }, ...call('first', 4000, 6000), ...call('second', 4002, 7000)],
    4000,
    7000,
  );
  expect(run.stages).toMatchObject([
    { name: 'first', inference: true, joules: expect.toBeWithin(0.02, first) },
    { name: 'second', inference: true, joules: expect.toBeWithin(0.02, second) },
  ]);
  expect(sumOfShares(run)).toBeWithin(1e-6, run.total.joules);
});

test('a hosted call is a stage that takes nothing from local work, and its address is all that is kept of its URL', () => {
  const hosted = notesOf('p', 'POST', 4001, 5999, {
    parent: 'h',
    ...post('https://key@api.example.com/v1/responses?key=1'),
  });
  const notes = [...notesOf('h', 'hosted', 4000, 6000, {}), ...hosted, ...notesOf('l', 'local', 4000, 6000, {})];
  expect(JSON.stringify(hosted)).not.toContain('key');
  expect(runOf(notes, 4000, 6000).stages).toMatchObject([
    { name: 'hosted', inference: false, joules: expect.closeTo(0, -1) },
    { name: 'local', inference: true, joules: expect.toBeWithin(0.02, 800) },
  ]);
});

test('a span that reports its tokens and the time to the first has its phases, with no request to show them', () => {
  const call = (name: string, from: number, inputTokens: number, seconds: number) =>
    notesOf(name, name, from, 7000, {
      attributes: {
        ...CHAT,
        'server.address': 'localhost',
        'server.port': 8001,
        'gen_ai.usage.input_tokens': inputTokens,
        'ai.response.msToFirstChunk': 1000 * seconds,
      },
    });
  const { chat, document } = stagesOf(
    runOf([...call('chat', 4000, 50, 0.01), ...call('document', 5000, 7000, 1)], 4000, 7000),
  );
  expect(document.prefillJoules).toBeWithin(0.03, 400);
  expect(document.decodeJoules).toBeWithin(0.03, 200);
  expect(chat.joules).toBeWithin(0.03, 600);
});
