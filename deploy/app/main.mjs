// Gives the dashboards something to show: asks each of MODELS in turn for one tenant after another, until stopped.
// Without OLLAMA_URL the model is a timer. The package's other options come from the environment.
import { setTimeout as sleep } from 'node:timers/promises';
import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { registerGpuInstrumentation } from 'opentelemetry-instrumentation-gpu';

const TENANTS = ['acme', 'globex', 'initech'];
const models = (process.env.MODELS ?? 'small').split(',');
const ollama = process.env.OLLAMA_URL && new URL(process.env.OLLAMA_URL);

const gpu = registerGpuInstrumentation({ otlp: true });

function inSpan(name, options, work) {
  return trace.getTracer('example').startActiveSpan(name, options, async (span) => {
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

async function callOllama(path, body) {
  const reply = await fetch(new URL(path, ollama), { method: 'POST', body: JSON.stringify(body) });
  const text = await reply.text();
  if (!reply.ok) throw new Error(`Ollama answered ${reply.status}: ${text}`);
  return text;
}

/** Resolves with the numbers of input and output tokens. */
async function generate(model, tokens) {
  if (!ollama) return sleep(tokens * 6 * (1 + models.indexOf(model)), [20, tokens]);
  // Streamed, so that the first token shows where prefill ends.
  const request = { model, prompt: 'What is a joule?', options: { num_predict: tokens } };
  const last = JSON.parse((await callOllama('/api/generate', request)).trim().split('\n').at(-1));
  return [last.prompt_eval_count, last.eval_count];
}

function answer(tenant, model) {
  const attributes = {
    'gen_ai.operation.name': 'text_completion',
    'gen_ai.request.model': model,
    ...(ollama && { 'server.address': ollama.hostname, 'server.port': Number(ollama.port || 80) }),
  };
  return inSpan('answer', { kind: SpanKind.SERVER, attributes: { 'tenant.id': tenant } }, async () => {
    await inSpan('retrieve', {}, () => sleep(100));
    await inSpan('generate', { attributes }, async (span) => {
      const [input, output] = await generate(model, 50 + Math.round(Math.random() * 50));
      span.setAttributes({ 'gen_ai.usage.input_tokens': input, 'gen_ai.usage.output_tokens': output });
    });
  });
}

/** Ollama's container may still be starting. A pull is streamed, since `fetch` would not wait for a whole download. */
async function fetchModel(model) {
  for (;;) {
    try {
      return await callOllama('/api/show', { model }).catch(() => callOllama('/api/pull', { model }));
    } catch (error) {
      console.error(`Waiting for ${model}: ${error.message}`);
      await sleep(3000);
    }
  }
}

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => gpu.shutdown().then(() => process.exit()));

if (ollama) for (const model of models) await fetchModel(model);
const { state, reason } = await gpu.ready();
console.log(`GPU measurement is ${state}. ${reason?.message ?? ''}`);
for (;;) {
  for (const tenant of TENANTS) {
    for (const model of models) {
      await answer(tenant, model).catch((error) => console.error(error.message));
      await sleep(500);
    }
  }
}
