/**
 * - `inference`: only model servers have it.
 * - `bare`: model servers have it, and so does other software.
 * - `unknown`: under a model span it is taken to be the call.
 * - `never`: a client posts there before or after its call.
 */
export type RouteKind = 'inference' | 'bare' | 'unknown' | 'never';

export interface PathMeaning {
  route: RouteKind;
  /** By its GenAI name, if it has one. */
  operation?: string;
}

/** The first that fits counts. OpenAI's and Ollama's are also found behind a proxy's prefix. */
const PATHS: readonly [RegExp, RouteKind, string?][] = [
  [/\/(api\/chat|chat\/completions(\/batch)?|v1\/responses)$|^(\/anthropic)?\/v1\/messages$/, 'inference', 'chat'],
  [/\/(api\/generate|(v1|api\/v0)\/completions|inference\/v1\/generate)$/, 'inference', 'text_completion'],
  [/\/(api\/embed|(api|v1|api\/v0)\/embeddings)$|^\/v2\/embed$/, 'inference', 'embeddings'],
  [/^\/api\/v1\/chat$/, 'inference', 'chat'],
  [/^\/(v[12]\/rerank|v1\/reranking)$/, 'inference', 'rerank'],
  [/^\/v2\/models\/[^/]+(\/versions\/[^/]+)?\/(infer|generate|generate_stream)$/, 'inference'],
  [/^\/v1\/(score|audio\/(transcriptions|translations|speech)|images\/(generations|edits))$/, 'inference'],
  [/^\/responses$/, 'bare', 'chat'],
  [/^\/(completions?|infill|generate|generate_stream)$/, 'bare', 'text_completion'],
  [/^\/(embed(_all|_sparse)?|embeddings?|encode|pooling)$/, 'bare', 'embeddings'],
  [/^\/(rerank|reranking)$/, 'bare', 'rerank'],
  [/^\/(score|classify|similarity|predict|inference|invocations|vertex)?$/, 'bare'],
  [/[/_](tokenize|detokenize|count_tokens|render|derender|cancel|apply-template)$/, 'never'],
  [/\/api\/(show|pull|push|create|copy|blobs\/.*)$|\/models\/(load|unload|download)$|^\/v2\/repository\//, 'never'],
  [/\/v1\/(traces|metrics|logs)$/, 'never'],
];
/** Most paths are none of them, and one test is cheaper. */
const ANY_PATH = new RegExp(PATHS.map(([{ source }]) => source).join('|'));
const UNKNOWN: PathMeaning = { route: 'unknown', operation: undefined };
/** No route is nearly as long. */
const MAX_PATH_LENGTH = 1000;
const MAX_KNOWN_PATHS = 200;
const known = new Map<string, PathMeaning>();

/** What a POST to this path, which has no query, is for. */
export function meaningOf(path: string): PathMeaning {
  if (path === '' || path.length > MAX_PATH_LENGTH) return UNKNOWN;
  return known.get(path) ?? learn(path);
}

function learn(path: string): PathMeaning {
  const plain = path.length > 1 && path.endsWith('/') ? path.slice(0, -1) : path;
  const found = ANY_PATH.test(plain) && PATHS.find(([pattern]) => pattern.test(plain));
  const meaning = found ? { route: found[1], operation: found[2] } : UNKNOWN;
  if (known.size >= MAX_KNOWN_PATHS) known.clear();
  known.set(path, meaning);
  return meaning;
}
