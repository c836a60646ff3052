import { SpanKind } from '@opentelemetry/api';
import { expect, test } from 'vitest';
import {
  addressOf,
  hasInferenceName,
  isPost,
  modelOf,
  modelOperation,
  outputTokensOf,
  providerOf,
  readPost,
} from '../../src/calls/conventions.ts';

test.for([
  ['gen_ai.operation.name', 'chat', 'chat'],
  ['gen_ai.operation.name', 'text_completion', 'text_completion'],
  ['gen_ai.operation.name', 'generate_content', 'generate_content'],
  ['gen_ai.operation.name', 'embeddings', 'embeddings'],
  ['gen_ai.operation.name', 'invoke_agent', undefined],
  ['gen_ai.operation.name', 'execute_tool', undefined],
  ['gen_ai.operation.name', 'retrieval', undefined],
  ['ai.operationId', 'ai.generateText.doGenerate', 'chat'],
  ['ai.operationId', 'ai.streamText.doStream', 'chat'],
  ['ai.operationId', 'ai.embedMany.doEmbed', 'embeddings'],
  ['ai.operationId', 'ai.rerank.doRerank', 'rerank'],
  ['ai.operationId', 'ai.generateText', undefined],
  ['ai.operationId', 'ai.constructor', undefined],
  ['llm.request.type', 'completion', 'text_completion'],
  ['openinference.span.kind', 'LLM', 'chat'],
  ['openinference.span.kind', 'EMBEDDING', 'embeddings'],
  ['openinference.span.kind', 'CHAIN', undefined],
])('%s = %s is the operation %s', ([key, value, operation]) => {
  expect(modelOperation({ [key]: value })).toBe(operation);
});

test.for([
  ['gen_ai.request.model', 'gen_ai.provider.name', 'gen_ai.usage.output_tokens'],
  ['gen_ai.response.model', 'gen_ai.system', 'gen_ai.usage.completion_tokens'],
  ['ai.model.id', 'ai.model.provider', 'ai.usage.outputTokens'],
  ['ai.model.id', 'ai.model.provider', 'ai.usage.completionTokens'],
  ['llm.model_name', 'llm.provider', 'llm.token_count.completion'],
  ['embedding.model_name', 'llm.system', 'llm.token_count.completion'],
])('model, provider and tokens are read from %s, %s and %s', ([model, provider, tokens]) => {
  const attributes = { [model]: 'tiny:latest', [provider]: 'ollama', [tokens]: 12 };
  expect([modelOf(attributes), providerOf(attributes), outputTokensOf(attributes)]).toEqual(['tiny', 'ollama', 12]);
});

test.for([0, -3, Number.NaN, Infinity, 'many', true])('%s is no count of tokens', (tokens) => {
  expect(outputTokensOf({ 'gen_ai.usage.output_tokens': tokens })).toBeUndefined();
});

test.for([
  ['inference', true],
  ['model.predict', true],
  ['run_inference', true],
  ['runInference', true],
  ['INFER batch', true],
  ['unpredictable', false],
  ['inferred types', false],
  ['prediction', false],
])('the name %s marks an internal span: %s', ([name, marked]) => {
  expect(hasInferenceName(name, SpanKind.INTERNAL)).toBe(marked);
  expect(hasInferenceName(name, SpanKind.SERVER)).toBe(false);
});

test.for([
  [{ 'server.address': 'VLLM', 'server.port': 8000 }, 'vllm', 8000],
  [{ 'server.address': '::1', 'server.port': 11434 }, 'localhost', 11434],
  [{ 'server.address': 'vllm' }, 'vllm', undefined],
  [{ 'net.peer.name': '127.0.0.1', 'net.peer.port': '11434' }, 'localhost', 11434],
  [{ 'http.url': 'http://[::1]:8080/v1/completions' }, 'localhost', 8080],
  [{ 'url.full': 'https://api.example.com/v1/responses?next=http://localhost' }, 'api.example.com', 443],
  [{ 'url.full': 'https://localhost.example.com/' }, 'localhost.example.com', 443],
  [{ 'http.host': 'vllm:8000' }, 'vllm', 8000],
])('%j is at %s, port %s', ([attributes, host, port]) => {
  expect(addressOf(attributes)).toEqual({ host, port });
});

test.for([{}, { 'server.address': '' }, { 'server.address': 7 }, { 'http.url': '/api/chat' }])(
  '%j has no address',
  (attributes) => expect(addressOf(attributes)).toBeUndefined(),
);

test.for([
  [{ 'url.path': '/api/chat' }, 'chat', true],
  [{ 'url.path': '/api/generate' }, 'text_completion', true],
  [{ 'http.target': '/api/embed?truncate=1' }, 'embeddings', true],
  [{ 'http.url': 'http://localhost:8000/v1/chat/completions' }, 'chat', false],
  [{ 'url.full': 'http://localhost:8000/v1/embeddings' }, 'embeddings', false],
  [{ 'url.path': '/api/pull' }, undefined, false],
  [{ 'url.full': 'http://localhost/login?next=/api/chat' }, undefined, false],
])('a POST with %j is the operation %s', ([attributes, operation, ollamaPath]) => {
  expect(readPost(attributes)).toMatchObject({ operation, ollamaPath, endsEarly: false });
});

test("only outgoing POSTs count, and Next.js's end early", () => {
  expect(isPost(SpanKind.CLIENT, { 'http.request.method': 'POST' })).toBe(true);
  expect(isPost(SpanKind.CLIENT, { 'http.method': 'POST' })).toBe(true);
  expect(isPost(SpanKind.CLIENT, { 'http.method': 'GET' })).toBe(false);
  expect(isPost(SpanKind.SERVER, { 'http.method': 'POST' })).toBe(false);
  expect(readPost({ 'next.span_type': 'AppRender.fetch' }).endsEarly).toBe(true);
});
