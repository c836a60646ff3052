// The model clients that run end to end, and whose recordings are replayed in virtual time.
import { fileURLToPath } from 'node:url';
import { SCENES } from './app/scenes.mjs';
import type { Client } from './scene-faults.ts';

export interface TestedClient extends Client {
  /** Its file in test/e2e/fixtures/frameworks/clients, and the arguments of that file's `setUp`. */
  args: string[];
  /** The releases that its packages support, and first the one that is always run. */
  nodes: number[];
}

const langChain = (tracer: string, model: string, nodes: number[], client?: Client): TestedClient => ({
  args: ['langchain', tracer, model],
  nodes,
  modelSpan: /^(chat |Chat(OpenAI|Ollama)$)/,
  inactive: true,
  ...client,
});

export const CLIENTS: TestedClient[] = [
  langChain('OpenLLMetry', 'ChatOpenAI', [22, 24]),
  langChain('OpenLLMetry', 'ChatOllama', [20, 22, 24], { tokens: ({ stream }) => stream }),
  langChain('OpenInference', 'ChatOpenAI', [24, 22]),
  langChain('OpenInference', 'ChatOllama', [22, 20, 24]),
  langChain('Langfuse', 'ChatOpenAI', [24, 22]),
  langChain('Langfuse', 'ChatOllama', [20, 22, 24]),
  { args: ['langgraph', 'OpenInference'], nodes: [24, 20, 22], modelSpan: /^ChatOllama$/, inactive: true },
  { args: ['mastra'], nodes: [24, 22], modelSpan: /^chat / },
  { args: ['genkit'], nodes: [20, 22, 24], modelSpan: /^custom\//, newTrace: true },
  { args: ['ai-sdk'], nodes: [22, 24], modelSpan: /^chat / },
  { args: ['anthropic'], nodes: [24, 20, 22], modelSpan: /^anthropic\./ },
  { args: ['openai', 'OpenInference'], nodes: [24, 22], modelSpan: /^OpenAI Chat/ },
  { args: ['openai', 'Langfuse'], nodes: [22, 24], modelSpan: /^OpenAI\.chat$/, inactive: true },
  { args: ['openai'], nodes: [22, 24] },
  { args: ['ollama'], nodes: [20, 22, 24] },
  { args: ['langchain', 'Twice', 'ChatOpenAI'], nodes: [22, 24], modelSpan: /^OpenAI Chat/ },
];

export const FORMS = ['whole', 'streamed'] as const;

export function recordingPath({ args }: TestedClient, form: (typeof FORMS)[number]) {
  const name = [...args, form].join('-').toLowerCase();
  return fileURLToPath(new URL(`../fixtures/frameworks/${name}.jsonl`, import.meta.url));
}

/** Each situation in one of its four forms: streamed or whole, with HTTP spans or without. FRAMEWORKS=all takes all. */
export function scenesOf(client: TestedClient) {
  const turn = CLIENTS.indexOf(client);
  const isTaken = (_: unknown, number: number) => number % 4 === (turn + Math.floor(number / 4)) % 4;
  return process.env.FRAMEWORKS === 'all' ? SCENES : SCENES.filter(isTaken);
}
