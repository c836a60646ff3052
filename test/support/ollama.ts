import { setTimeout as sleep } from 'node:timers/promises';
import type { Host } from './host.ts';
import { serveLoopback } from './loopback.ts';

/** Answers as Ollama does, loading the host's card meanwhile. A request's `millis` and `watts` say how. */
export function startOllama(host: Host, onServed?: (interval: { start: number; end: number }) => void) {
  let requests = 0;
  return serveLoopback(async (request, body, reply) => {
    if (request.method !== 'POST' || request.url === '/api/show') return reply.end('{"models":[]}');
    const { model, millis = 500, watts = 400, card = 0 } = JSON.parse(body.toString());
    const source = -++requests;
    const start = host.load(watts, { card, source });
    await sleep(millis);
    const end = host.load(0, { card, source });
    onServed?.({ start, end });
    reply.setHeader('content-type', 'application/json');
    reply.end(JSON.stringify({ model, response: 'Hello.', done: true, prompt_eval_count: 20, eval_count: 100 }));
  });
}
