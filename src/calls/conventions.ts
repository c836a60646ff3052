// Reads what other instrumentations put on spans. Their attributes may hold anything, so each is checked.

import { type Address, parseAddress } from '../model/address.ts';
import { portable } from './own-host.ts';
import { meaningOf, type PathMeaning } from './routes.ts';
import { type Attributes, hasErrorStatus, SpanKind, type SpanRecord } from './span.ts';

const MODEL_OPERATIONS = new Set<unknown>(['chat', 'text_completion', 'generate_content', 'embeddings', 'rerank']);
const AI_SDK_OPERATIONS: Record<string, string> = {
  doGenerate: 'chat',
  doStream: 'chat',
  doEmbed: 'embeddings',
  doRerank: 'rerank',
};
/** The values of the keys by which OpenInference, OpenLLMetry, Langfuse and Genkit say what a span is. */
const OTHER_OPERATIONS = new Map<unknown, string>([
  ['chat', 'chat'],
  ['completion', 'text_completion'],
  ['embedding', 'embeddings'],
  ['rerank', 'rerank'],
  ['LLM', 'chat'],
  ['EMBEDDING', 'embeddings'],
  ['generation', 'chat'],
  ['model', 'chat'],
  ['embedder', 'embeddings'],
]);

const MODEL_KEYS = [
  'gen_ai.request.model',
  'ai.model.id',
  'llm.model_name',
  'embedding.model_name',
  'langfuse.observation.model.name',
  'gen_ai.response.model',
];
const PROVIDER_KEYS = [
  'gen_ai.provider.name',
  'gen_ai.system',
  'ai.model.provider',
  'llm.provider',
  'llm.system',
  'langfuse.observation.metadata.ls_provider',
];
const INPUT_TOKEN_KEYS = [
  'gen_ai.usage.input_tokens',
  'gen_ai.usage.prompt_tokens',
  'ai.usage.inputTokens',
  'ai.usage.promptTokens',
  'ai.usage.tokens',
  'llm.token_count.prompt',
];
const OUTPUT_TOKEN_KEYS = [
  'gen_ai.usage.output_tokens',
  'gen_ai.usage.completion_tokens',
  'ai.usage.outputTokens',
  'ai.usage.completionTokens',
  'llm.token_count.completion',
];
const CACHED_TOKEN_KEYS = [
  'gen_ai.usage.cache_read.input_tokens',
  'gen_ai.usage.cache_read_input_tokens',
  'gen_ai.usage.cached_tokens',
  'ai.usage.cachedInputTokens',
  'ai.usage.inputTokenDetails.cacheReadTokens',
  'llm.token_count.prompt_details.cache_read',
];
/** Each with the milliseconds in its unit. */
const FIRST_TOKEN_KEYS: readonly [string, number][] = [
  ['gen_ai.response.time_to_first_chunk', 1000],
  ['gen_ai.client.operation.time_to_first_chunk', 1000],
  ['ai.response.msToFirstChunk', 1],
  ['ai.stream.msToFirstChunk', 1],
];

function firstText(attributes: Attributes, keys: readonly string[]): string | undefined {
  for (const key of keys) {
    const value = attributes[key];
    if (typeof value === 'string' && value !== '') return value;
  }
  return undefined;
}

function positive(value: unknown): number | undefined {
  const number = typeof value === 'number' || typeof value === 'string' ? Number(value) : 0;
  return number > 0 && Number.isSafeInteger(number) ? number : undefined;
}

function otherKindOf(attributes: Attributes): unknown {
  return (
    attributes['openinference.span.kind'] ??
    attributes['llm.request.type'] ??
    attributes['langfuse.observation.type'] ??
    attributes['genkit:metadata:subtype']
  );
}

/** The GenAI name of the operation, if the span is itself a call to a model. */
export function modelOperation(attributes: Attributes): string | undefined {
  const operation = attributes['gen_ai.operation.name'];
  if (MODEL_OPERATIONS.has(operation)) return operation as string;
  const id = attributes['ai.operationId'];
  if (typeof id === 'string') {
    const last = id.slice(id.lastIndexOf('.') + 1);
    return Object.hasOwn(AI_SDK_OPERATIONS, last) ? AI_SDK_OPERATIONS[last] : undefined;
  }
  const other = otherKindOf(attributes);
  return other === undefined ? undefined : OTHER_OPERATIONS.get(other);
}

/** What a tool does is not the work of the model call that asked for it. */
export function isTool(attributes: Attributes): boolean {
  if (attributes['gen_ai.operation.name'] === 'execute_tool' || attributes['ai.operationId'] === 'ai.toolCall')
    return true;
  const other = otherKindOf(attributes);
  return other === 'TOOL' || other === 'tool';
}

export function hasInferenceName(name: string, kind: number): boolean {
  if (kind !== SpanKind.INTERNAL || !/infer|predict/i.test(name)) return false;
  return /(^|[^a-z])(inference|infer|predict)($|[^a-z])/i.test(String(name).replace(/([a-z])([A-Z])/g, '$1 $2'));
}

/** Ollama shows one model as both `tiny` and `tiny:latest`. */
export function plainModel(model: string): string {
  return model.endsWith(':latest') ? model.slice(0, -':latest'.length) : model;
}

export function modelOf(attributes: Attributes): string | undefined {
  const isGenkit = attributes['genkit:metadata:subtype'] !== undefined && modelOperation(attributes);
  const model = firstText(attributes, isGenkit ? ['genkit:name'] : MODEL_KEYS);
  return model && plainModel(model);
}

export function providerOf(attributes: Attributes): string | undefined {
  return firstText(attributes, PROVIDER_KEYS);
}

export function runsInProcess(provider: string | undefined): boolean {
  return provider !== undefined && /transformers|onnx/i.test(provider);
}

/** llama.cpp is both a library and a server. */
export function mayRunInProcess(provider: string): boolean {
  return runsInProcess(provider) || /llama[._-]?cpp/i.test(provider);
}

export function isOllama(provider: string | undefined): boolean {
  return provider !== undefined && /ollama/i.test(provider);
}

/** Langfuse and Genkit keep their counts inside JSON text, which may be a whole answer and so is not parsed. */
function countInText(attributes: Attributes, pattern: RegExp): number | undefined {
  const text = attributes['langfuse.observation.usage_details'] ?? attributes['genkit:output'];
  return typeof text === 'string' && modelOperation(attributes) ? positive(pattern.exec(text)?.[1]) : undefined;
}

function firstCount(attributes: Attributes, keys: readonly string[]): number | undefined {
  for (const key of keys) {
    const count = positive(attributes[key]);
    if (count !== undefined) return count;
  }
  return undefined;
}

export function inputTokensOf(attributes: Attributes): number | undefined {
  return firstCount(attributes, INPUT_TOKEN_KEYS) ?? countInText(attributes, /[{,] ?"input(?:Tokens)?": ?(\d+)/);
}

export function outputTokensOf(attributes: Attributes): number | undefined {
  return firstCount(attributes, OUTPUT_TOKEN_KEYS) ?? countInText(attributes, /[{,] ?"output(?:Tokens)?": ?(\d+)/);
}

/** The part of the input that the server did not have to read again. */
export function cachedTokensOf(attributes: Attributes): number | undefined {
  return firstCount(attributes, CACHED_TOKEN_KEYS);
}

/** From the span's start, where it reports that. */
export function firstTokenMillisOf(attributes: Attributes): number | undefined {
  for (const [key, millis] of FIRST_TOKEN_KEYS) {
    const value = attributes[key];
    if (typeof value === 'number' && value > 0 && value < Infinity) return value * millis;
  }
  return undefined;
}

/** 0 if there is none. */
export function httpStatusOf(attributes: Attributes): number {
  return positive(attributes['http.response.status_code'] ?? attributes['http.status_code']) ?? 0;
}

const MAX_PARSED_ADDRESSES = 500;
const parsedAddresses = new Map<string, Address | undefined>();

function cachedAddress(text: string): Address | undefined {
  if (!parsedAddresses.has(text)) {
    if (parsedAddresses.size >= MAX_PARSED_ADDRESSES) parsedAddresses.clear();
    parsedAddresses.set(text, parseAddress(text));
  }
  return parsedAddresses.get(text);
}

const URL_PARTS = /^([a-z][a-z\d+.-]*:\/\/[^/?#]*)?([^?#]*)/i;

/** By the current or the older HTTP conventions. */
export function addressOf(attributes: Attributes): Address | undefined {
  const host = firstText(attributes, ['server.address', 'net.peer.name']);
  const named = host === undefined ? undefined : cachedAddress(host);
  const port = positive(attributes['server.port'] ?? attributes['net.peer.port']) ?? named?.port;
  if (named && port !== undefined) return { host: named.host, port };
  const origin = URL_PARTS.exec(firstText(attributes, ['url.full', 'http.url']) ?? '')?.[1];
  const other = origin ?? firstText(attributes, ['http.host']);
  return (other === undefined ? undefined : cachedAddress(other)) ?? named;
}

/** It brought no answer: a redirect counts too. */
export function hasFailed(span: SpanRecord): boolean {
  return hasErrorStatus(span) || httpStatusOf(span.attributes) >= 300;
}

/** An outgoing POST. */
export interface Post extends PathMeaning {
  address: Address | undefined;
  path: string;
  ollamaPath: boolean;
  /** The span ends at the response's headers, so its end is not the end of the work. */
  endsEarly: boolean;
}

export function isPost(kind: number, attributes: Attributes): boolean {
  if (kind !== SpanKind.CLIENT) return false;
  const method = attributes['http.request.method'] ?? attributes['http.method'];
  return typeof method === 'string' && method.toUpperCase() === 'POST';
}

function pathOf(attributes: Attributes): string {
  return URL_PARTS.exec(firstText(attributes, ['url.path', 'http.target', 'url.full', 'http.url']) ?? '')?.[2] ?? '';
}

export function readPost(attributes: Attributes): Post {
  const path = pathOf(attributes);
  return {
    ...meaningOf(path),
    address: addressOf(attributes),
    path,
    ollamaPath: /^\/api\/(chat|generate|embed|embeddings)\/?$/.test(path),
    endsEarly: attributes['next.span_type'] === 'AppRender.fetch',
  };
}

/** All that the rules read of a span but its output tokens, under the current names and with nothing of the user's data. */
export function essentialsOf({ kind, attributes }: SpanRecord): Attributes | undefined {
  if (isTool(attributes)) return { 'gen_ai.operation.name': 'execute_tool' };
  const post = isPost(kind, attributes) ? readPost(attributes) : undefined;
  const [operation, model] = [modelOperation(attributes), modelOf(attributes)];
  if (!post && !operation && !model) return undefined;
  const given = addressOf(attributes);
  const address = given && portable(given);
  const firstTokenMillis = firstTokenMillisOf(attributes);
  return {
    'gen_ai.operation.name': operation,
    'gen_ai.request.model': model,
    'gen_ai.provider.name': providerOf(attributes),
    'gen_ai.usage.input_tokens': inputTokensOf(attributes),
    'gen_ai.usage.cache_read.input_tokens': cachedTokensOf(attributes),
    'gen_ai.response.time_to_first_chunk': firstTokenMillis && firstTokenMillis / 1000,
    'server.address': address?.host,
    'server.port': address?.port,
    'http.request.method': post && 'POST',
    'url.path': post?.route === 'unknown' ? undefined : post?.path,
    'http.response.status_code': (post && httpStatusOf(attributes)) || undefined,
    'next.span_type': post?.endsEarly ? attributes['next.span_type'] : undefined,
  };
}
