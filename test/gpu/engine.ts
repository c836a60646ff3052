import { execFile, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const PYTHON = process.env.PYTHON || 'python3';

export interface Tokens {
  prompt: number;
  output: number;
}

export function whyNoEngine(): Promise<string | undefined> {
  return promisify(execFile)(PYTHON, [
    '-c',
    'import torch; assert torch.cuda.is_available(), "PyTorch sees no GPU"',
  ]).then(
    () => undefined,
    ({ stderr, message }) => `${PYTHON}: ${(stderr || message).trim().split('\n').at(-1)}; PYTHON names another`,
  );
}

/** Starts engine.py on the first GPU that CUDA sees. */
export async function startEngine() {
  const script = fileURLToPath(new URL('engine.py', import.meta.url));
  const child = spawn(PYTHON, [script], { stdio: ['pipe', 'pipe', 'inherit'] });
  const ended = new Promise<never>((_, reject) => {
    child.on('exit', (code) => reject(new Error(`engine.py ended with code ${code}; its error is above`)));
  });
  // Writing to an engine that has ended is reported through `ended`.
  child.stdin.on('error', () => {});
  const waiting = new Map<number | undefined, (line: string) => void>();
  createInterface(child.stdout).on('line', (line) => waiting.get(JSON.parse(line).id)?.(line));
  const answer = (id?: number) => Promise.race([ended, new Promise<string>((resolve) => waiting.set(id, resolve))]);

  return {
    description: await answer(),
    /** Resolves with the milliseconds that it took. */
    async ask(tokens: Tokens): Promise<number> {
      const [id, start] = [waiting.size, performance.now()];
      child.stdin.write(`${JSON.stringify({ id, ...tokens })}\n`);
      await answer(id);
      return performance.now() - start;
    },
    stop: (): void => void child.stdin.end(),
  };
}
