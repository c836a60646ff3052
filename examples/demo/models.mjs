import { startPretendServer } from './pretend-server.mjs';

const OLLAMA_PORT = 11434;

/** The objects of a body that has one on each line, as Ollama's replies and server-sent events do. */
async function eventsOf(response) {
  const lines = (await response.text()).split('\n').filter(Boolean);
  return lines.map((line) => JSON.parse(line.replace(/^data: /, '')));
}

export async function pretendModel() {
  const { url, close } = await startPretendServer();
  return {
    name: 'pretend-model',
    close,
    async generate(prompt, maxTokens) {
      const body = JSON.stringify({ prompt, max_tokens: maxTokens, stream: true });
      const events = await eventsOf(await fetch(new URL('/v1/completions', url), { method: 'POST', body }));
      const { prompt_tokens: inputTokens, completion_tokens: outputTokens } = events.at(-1).usage;
      return { text: events.map(({ choices }) => choices[0].text).join(''), inputTokens, outputTokens };
    },
  };
}

/** As Ollama reads it: the scheme, the host and the port are each optional. */
function ollamaUrl(host) {
  const hasScheme = /^https?:\/\//.test(host);
  const text = hasScheme ? host : `http://${host.replace(/^(?=:|$)/, '127.0.0.1')}`;
  if (!URL.canParse(text)) throw new Error(`OLLAMA_HOST is "${host}"; it should look like 127.0.0.1:${OLLAMA_PORT}.`);
  const url = new URL(text);
  if (!hasScheme && !/:\d+(\/|$)/.test(host)) url.port = OLLAMA_PORT;
  // A server that listens on every interface is reached through loopback.
  if (url.hostname === '0.0.0.0' || url.hostname === '[::]') url.hostname = '127.0.0.1';
  return url;
}

export async function connectToOllama(name, host = '') {
  const url = ollamaUrl(host.trim());

  async function call(path, body, signal) {
    const target = url.origin + url.pathname.replace(/\/$/, '') + path;
    const request = { method: 'POST', body: JSON.stringify({ model: name, ...body }), signal };
    const response = await fetch(target, request).catch(() => {
      throw new Error(`Ollama does not answer at ${url.origin}. Start it with \`ollama serve\`, or set OLLAMA_HOST.`);
    });
    const events = await eventsOf(response).catch(() => {
      throw new Error(`What answers at ${url.origin} is not Ollama. Check OLLAMA_HOST.`);
    });
    if (response.status === 404) {
      throw new Error(`Ollama at ${url.origin} has no model "${name}". Get it with \`ollama pull ${name}\`.`);
    }
    const refusal = events.at(-1)?.error ?? (response.ok ? undefined : response.status);
    if (refusal) throw new Error(`Ollama refused the request for "${name}": ${refusal}`);
    return events;
  }

  await call('/api/show', {}, AbortSignal.timeout(5000));
  return {
    name,
    url,
    attributes: {
      'gen_ai.provider.name': 'ollama',
      'server.address': url.hostname.replace(/^\[|\]$/g, ''),
      'server.port': Number(url.port || (url.protocol === 'https:' ? 443 : 80)),
    },
    /** A request with no prompt only loads the model, which would otherwise count against the first question. */
    load: () => call('/api/generate', { stream: false }),
    async generate(prompt, maxTokens) {
      const events = await call('/api/generate', { prompt, options: { num_predict: maxTokens } });
      const { prompt_eval_count: inputTokens, eval_count: outputTokens } = events.at(-1);
      return { text: events.map(({ response }) => response).join(''), inputTokens, outputTokens };
    },
  };
}
