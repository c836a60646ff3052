import { setTimeout as sleep } from 'node:timers/promises';
import type { Host } from '../../support/host.ts';
import { serveLoopback } from '../../support/loopback.ts';
import { ANSWER_TOKENS } from '../../support/scene-faults.ts';

const WORD = 'word ';
export const ANSWER = WORD.repeat(ANSWER_TOKENS);
const PROMPT_TOKENS = 5;

const data = (value: object) => `data: ${JSON.stringify(value)}\n\n`;
const event = (type: string, value = {}) => `event: ${type}\n${data({ type, ...value })}`;

function openAi(model: string) {
  const usage = { prompt_tokens: PROMPT_TOKENS, completion_tokens: ANSWER_TOKENS, total_tokens: 15 };
  const reply = (object: string, choice: object) => ({
    id: 'reply',
    object,
    created: 1,
    model,
    choices: [{ index: 0, ...choice }],
  });
  const chunk = (choice: object) => reply('chat.completion.chunk', choice);
  const message = { role: 'assistant', content: ANSWER };
  return {
    type: 'text/event-stream',
    word: data(chunk({ delta: { role: 'assistant', content: WORD }, finish_reason: null })),
    last: `${data({ ...chunk({ delta: {}, finish_reason: 'stop' }), usage })}data: [DONE]\n\n`,
    whole: { ...reply('chat.completion', { message, finish_reason: 'stop' }), usage },
  };
}

function ollama(model: string) {
  const reply = (content: string, done: boolean) => ({ model, message: { role: 'assistant', content }, done });
  const counts = { done_reason: 'stop', prompt_eval_count: PROMPT_TOKENS, eval_count: ANSWER_TOKENS };
  return {
    type: 'application/x-ndjson',
    word: `${JSON.stringify(reply(WORD, false))}\n`,
    last: `${JSON.stringify({ ...reply('', true), ...counts })}\n`,
    whole: { ...reply(ANSWER, true), ...counts },
  };
}

function anthropic(model: string) {
  const usage = { input_tokens: PROMPT_TOKENS, output_tokens: ANSWER_TOKENS };
  const message = { id: 'reply', type: 'message', role: 'assistant', model, content: [], usage };
  return {
    type: 'text/event-stream',
    first:
      event('message_start', { message }) +
      event('content_block_start', { index: 0, content_block: { type: 'text', text: '' } }),
    word: event('content_block_delta', { index: 0, delta: { type: 'text_delta', text: WORD } }),
    last:
      event('content_block_stop', { index: 0 }) +
      event('message_delta', { delta: { stop_reason: 'end_turn' }, usage }) +
      event('message_stop'),
    whole: { ...message, content: [{ type: 'text', text: ANSWER }], stop_reason: 'end_turn' },
  };
}

const DIALECTS = { '/v1/chat/completions': openAi, '/api/chat': ollama, '/v1/messages': anthropic };
let requests = 0;

/**
 * Answers as OpenAI, Ollama or Anthropic, for as long as the prompt says ("800 ms"), and names the model in a header.
 * It loads the host's card meanwhile, unless it was called by a name under `.test`, which stands for a hosted API.
 * With no host it is a gateway to one.
 */
export function startModelServer(host?: Host) {
  return serveLoopback(async ({ method, url, headers }, body, reply) => {
    if (method !== 'POST') return reply.writeHead(404).end();
    const { model, stream } = JSON.parse(body.toString());
    const millis = Number(/(\d+) ms/.exec(body.toString())[1]);
    const { type, first = '', word, last, whole } = (DIALECTS[url] ?? openAi)(model);
    const source = -++requests;
    const start = performance.now();
    if (!headers.host.includes('.test:')) host?.load(400, { source });
    reply.writeHead(200, { 'content-type': stream ? type : 'application/json', 'x-model': model });
    for (let at = 1; at <= ANSWER_TOKENS; at++) {
      if (stream) reply.write(at === 1 ? first + word : word);
      await sleep(Math.max(0, start + (millis * at) / ANSWER_TOKENS - performance.now()));
    }
    host?.load(0, { source });
    reply.end(stream ? last : JSON.stringify(whole));
  });
}
