import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { prelude } from '../support/app.ts';
import { NAMES } from '../support/awkward-names.ts';
import { ROOT } from '../support/build-stand-in.ts';
import { expect, test } from '../support/index.ts';
import { tool } from './support/tools.ts';

const blocks = [...readFileSync(join(ROOT, 'docs/recipes.md'), 'utf8').matchAll(/```js\n(.+?)```/gs)];
const [registering, recipe] = blocks.map((match) => match[1]);
const TENANTS = [...NAMES, "o'brien'); --"];

/** Unsampled calls, the last with no span, tenant, model or tokens. */
const CALLS = `
  await gpu.ready();
  const chat = { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': 'tiny' };
  const tokens = { 'gen_ai.usage.input_tokens': 700, 'gen_ai.usage.output_tokens': 50 };
  for (const tenant of ${JSON.stringify(TENANTS)}) {
    const span = trace.getTracer('test').startSpan('chat', { attributes: { ...chat, ...tokens, 'tenant.id': tenant } });
    await work(200, 400);
    span.end();
  }
  await gpu.measure(() => work(200, 400));`;

test('the recipe writes one row for each call of two processes', async ({ host, skip }) => {
  const node = tool('node24/bin/node', 'nodes', skip);
  const env = { ...host.env, OTEL_INSTRUMENTATION_GPU_OTLP: 'true', OTEL_TRACES_SAMPLER: 'always_off' };
  const run = (...args: string[]) => promisify(execFile)(node, args, { cwd: host.dir, env });
  expect(recipe.split('\n').filter(Boolean).length).toBeLessThanOrEqual(10);
  const app = host.write('app.mjs', prelude() + registering + recipe + CALLS);
  await Promise.all([run(app), run(app)]);

  const select = `JSON.stringify(new (require('node:sqlite').DatabaseSync)('calls.db').prepare('select * from calls').all())`;
  const rows = JSON.parse((await run('--print', select)).stdout);
  expect(rows.map(({ tenant }) => tenant).sort()).toEqual([...TENANTS, ...TENANTS, null, null].sort());
  for (const { time, tenant, joules, seconds, cost, ...rest } of rows) {
    const known = { trace: expect.stringMatching(/^[\da-f]{32}$/), model: 'tiny', input: 700, output: 50 };
    expect(rest).toEqual(tenant ? known : { trace: null, model: null, input: null, output: null });
    expect(Math.abs(Date.now() - time)).toBeLessThan(60_000);
    expect(joules).toBeGreaterThan(0);
    expect(cost).toBeWithin(0.001, (joules / 3.6e6) * 0.25 + (seconds / 3600) * 2);
  }
});
