// Takes as long as a batching model server would, and computes nothing.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const STEP_MILLIS = 12;
const PROMPT_TOKEN_MILLIS = 0.1;
const CHUNK_TOKENS = 2048;
const BYTES_PER_TOKEN = 4;

export async function startPretendServer() {
  const batch = new Set();
  let running = false;

  /** Each step reads a chunk of the oldest prompts, and writes a token for every request whose prompt has been read. */
  async function run() {
    running = true;
    while (batch.size > 0) {
      const step = [...batch];
      let room = CHUNK_TOKENS;
      for (const request of step) {
        const read = Math.min(room, request.unread);
        request.unread -= read;
        room -= read;
      }
      await sleep(STEP_MILLIS + (CHUNK_TOKENS - room) * PROMPT_TOKEN_MILLIS);
      for (const request of step) if (request.unread === 0) writeToken(request);
    }
    running = false;
  }

  function writeToken(request) {
    const { response, usage, maxTokens } = request;
    const last = ++usage.completion_tokens === maxTokens;
    response.write(`data: ${JSON.stringify({ choices: [{ text: ' token' }], usage: last ? usage : undefined })}\n\n`);
    if (!last) return;
    response.end();
    batch.delete(request);
  }

  const server = createServer(async (request, response) => {
    const { prompt, max_tokens: maxTokens } = await json(request);
    const usage = { prompt_tokens: Math.ceil(prompt.length / BYTES_PER_TOKEN), completion_tokens: 0 };
    response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    batch.add({ response, usage, maxTokens, unread: usage.prompt_tokens });
    if (!running) run();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: new URL(`http://127.0.0.1:${server.address().port}`), close: () => server.close() };
}
