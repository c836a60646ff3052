import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';

const NOTES = [
  'GPU sensors lag: a reading describes the moments before it.',
  'Energy is split among requests by the work that each does.',
  'Memory bandwidth usually limits token generation.',
  'A joule is one watt for one second.',
];
const DATABASE_MILLIS = 120;

const wordsOf = (text) => text.toLowerCase().match(/[a-z]{4,}/g) ?? [];

function inSpan(name, options, work) {
  return trace.getTracer('gpu-demo').startActiveSpan(name, options, async (span) => {
    try {
      return await work(span);
    } catch (error) {
      span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
      throw error;
    } finally {
      span.end();
    }
  });
}

function retrieve(question) {
  return inSpan('retrieve', { attributes: { 'gen_ai.operation.name': 'retrieval' } }, async () => {
    await sleep(DATABASE_MILLIS);
    const asked = new Set(wordsOf(question));
    return NOTES.filter((note) => wordsOf(note).some((word) => asked.has(word)));
  });
}

/** Nothing here mentions the GPU: the span is measured because its attributes describe a local model call. */
function generate(model, prompt, maxTokens) {
  const attributes = {
    'gen_ai.operation.name': 'text_completion',
    'gen_ai.request.model': model.name,
    ...model.attributes,
  };
  return inSpan('generate', { attributes }, async (span) => {
    const { text, inputTokens, outputTokens } = await model.generate(prompt, maxTokens);
    span.setAttributes({ 'gen_ai.usage.input_tokens': inputTokens, 'gen_ai.usage.output_tokens': outputTokens });
    return text;
  });
}

function answer(model, request) {
  const attributes = { 'http.request.method': 'POST', 'http.route': '/ask' };
  return inSpan('POST /ask', { kind: SpanKind.SERVER, attributes }, async (span) => {
    const { question, document = '', maxTokens } = await json(request);
    span.setAttribute('demo.question', question);
    const notes = await retrieve(question);
    return generate(model, [...notes, document, question].join('\n'), maxTokens);
  });
}

export async function startService(model) {
  const server = createServer(async (request, response) => {
    const reply = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (request.method !== 'POST' || request.url !== '/ask') return reply(404, { error: 'Try POST /ask.' });
    try {
      reply(200, { answer: await answer(model, request) });
    } catch (error) {
      reply(500, { error: error.message });
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close() };
}
