import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Host } from '../../support/host.ts';
import { serveLoopback } from '../../support/loopback.ts';
import { TEMPLATE, tinyModel } from './tiny-model.ts';

export const CHAT_MODEL = 'tiny';
export const EMBEDDING_MODEL = 'tiny-embed';

export type Ollama = Awaited<ReturnType<typeof startRealOllama>>;

/** Ollama itself on a loopback port, with a home folder of its own and the two tiny models. */
export async function startRealOllama(program: string) {
  const home = mkdtempSync(join(tmpdir(), 'otel-gpu-ollama-'));
  const { url, close: freePort } = await serveLoopback(() => {});
  freePort();
  const env = { PATH: process.env.PATH, HOME: home, OLLAMA_HOST: url, OLLAMA_NO_CLOUD: '1' };
  const server = spawn(program, ['serve'], { env, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(server, 'exit');
  let log = '';
  server.stderr.on('data', (text) => {
    log += text;
  });
  const command = (...args: string[]) => promisify(execFile)(program, args, { env, cwd: home });

  async function close() {
    server.kill();
    await exited;
    rmSync(home, { recursive: true, force: true });
  }

  async function create(name: string, weights: Buffer) {
    writeFileSync(join(home, `${name}.gguf`), weights);
    writeFileSync(join(home, name), `FROM ./${name}.gguf\nPARAMETER num_thread 1\nTEMPLATE """${TEMPLATE}"""\n`);
    await command('create', name, '--file', name);
  }

  try {
    while (!log.includes('Listening on')) {
      if (server.exitCode !== null || server.signalCode !== null) throw new Error(`Ollama did not start.\n${log}`);
      await sleep(50);
    }
    await create(CHAT_MODEL, tinyModel('chat'));
    await create(EMBEDDING_MODEL, tinyModel('embeddings'));
  } catch (error) {
    await close();
    throw error;
  }

  return {
    url,
    close,
    async unload(model: string) {
      await command('stop', model);
      while ((await command('ps')).stdout.includes(`${model}:`)) await sleep(50);
    },
  };
}

/** One POST, with the times between which it loaded the card. */
export interface Job {
  path: string;
  start: number;
  end: number;
}

/**
 * Ollama runs the tiny model on the CPU in a few milliseconds. This proxy makes it look like a large one on the
 * host's card: it draws power during each POST, and spreads the answer's lines over `millis`.
 */
export async function onStandInCard(ollama: Pick<Ollama, 'url'>, host: Host, millis: number) {
  const jobs: Job[] = [];
  const proxy = await serveLoopback(async ({ method, url: path }, body, reply) => {
    if (method !== 'POST') return reply.end(await (await fetch(ollama.url + path)).text());

    const job = { path, start: 0, end: 0 };
    const source = -jobs.push(job);
    job.start = host.load(path.includes('embed') ? 250 : 400, { source });
    const finish = () => {
      job.end ||= host.load(0, { source });
    };
    // As Ollama does, it stops working when the client hangs up.
    reply.once('close', finish);

    const answer = await fetch(ollama.url + path, { method, body });
    const lines = (await answer.text()).split(/(?<=\n)(?!\n)/);
    reply.statusCode = answer.status;
    reply.setHeader('content-type', answer.headers.get('content-type'));
    for (const line of lines) {
      await sleep(millis / lines.length);
      if (job.end) return;
      reply.write(line);
    }
    finish();
    reply.end();
  });
  return { ...proxy, jobs };
}
