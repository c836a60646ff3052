import { StringOutputParser } from '@langchain/core/output_parsers';
import { ChatPromptTemplate } from '@langchain/core/prompts';
import { ChatOllama, OllamaEmbeddings } from '@langchain/ollama';
import { trace } from '@opentelemetry/api';
import { sdk } from './telemetry.mjs';

const {
  OLLAMA_URL: baseUrl = 'http://127.0.0.1:11434',
  CHAT_MODEL = 'llama3.2',
  EMBEDDING_MODEL = 'nomic-embed-text',
} = process.env;
const chain = ChatPromptTemplate.fromTemplate('What is the weather in {city}?')
  .pipe(new ChatOllama({ baseUrl, model: CHAT_MODEL }))
  .pipe(new StringOutputParser());

/** Stands for a server's request span, which gets the total of the calls beneath it. */
function request(name, handle) {
  return trace.getTracer('example').startActiveSpan(name, async (span) => {
    try {
      console.log(`${name}: ${await handle()}`);
    } finally {
      span.end();
    }
  });
}

// The figures go on the ChatOllama span, and the total on the chain's span and the request's.
await request('generate', () => chain.invoke({ city: 'Oslo' }));

await request('stream', async () => {
  let text = '';
  for await (const part of await chain.stream({ city: 'Oslo' })) text += part;
  return text;
});

// Embeddings get no span from LangChain. They count all the same, on the request's span and in the metrics.
await request('embed', async () => {
  const vector = await new OllamaEmbeddings({ baseUrl, model: EMBEDDING_MODEL }).embedQuery('Oslo');
  return `${vector.length} dimensions`;
});

await sdk.shutdown();
