// What deploy/ and the recipes hold, in a form that a test can run.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { DASHBOARDS } from '../../../deploy/grafana/dashboards.ts';
import { ROOT } from '../../support/build-stand-in.ts';
import type { Host } from '../../support/host.ts';
import { expect, until } from '../../support/index.ts';
import { CLI } from '../../support/sharing.ts';
import type { Sample } from './backends.ts';

export const EXAMPLE = join(ROOT, 'deploy/app/main.mjs');

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');
const { services } = parse(read('deploy/compose.yaml'), { merge: true });
export const boards = Object.values(DASHBOARDS).map((text) => JSON.parse(text));
export const recipes = [...read('docs/recipes.md').matchAll(/```promql\n(.+?)```/gs)].map((match) => match[1]);

export const valuesOf = (samples: Sample[], label: string) =>
  [...new Set(samples.map(({ labels }) => labels[label]))].sort();

export function expand(expression: string, chosen = {}) {
  const all = { host: '.*', gpu: '.*', experiment: '.*', service: 'app', by: 'gen_ai_request_model' };
  const variables = { ...all, __rate_interval: '10s', __range: '10m', ...chosen };
  return expression.replace(/\$(\w+)/g, (_, name) => variables[name] ?? expect.fail(`no variable ${name}`));
}

export function panelQuery(title: string, at = 0) {
  return boards.flatMap(({ panels }) => panels).find((panel) => panel.title === title).targets[at].expr;
}

/** A service's variables in compose.yaml, with their defaults, and the test's receiver for the Collector's address. */
export function environmentOf(service: string, host: Host) {
  const entries = Object.entries<string>(services[service].environment);
  return {
    ...Object.fromEntries(entries.map(([name, value]) => [name, value.replace(/\$\{\w+:-(.*?)\}/g, '$1')])),
    OTEL_EXPORTER_OTLP_ENDPOINT: host.receiver.url,
  };
}

export async function startServe(host: Host, env: object) {
  const args = ['serve', '--port', '0', '--socket', join(host.dir, 'poller.sock')];
  const serve = host.startFile(CLI, { args, env: { ...environmentOf('otel-gpu', host), ...env } });
  await until(() => serve.stderr.includes('serving'));
  return serve;
}

/** The example as Compose runs it: with no driver, beside `serve` and an Ollama. */
export function startExample(host: Host, ollamaUrl: string, env: object) {
  const container = {
    LD_LIBRARY_PATH: undefined,
    OLLAMA_URL: ollamaUrl,
    OTEL_INSTRUMENTATION_GPU_SOCKET_PATH: join(host.dir, 'poller.sock'),
  };
  return host.startFile(EXAMPLE, { env: { ...environmentOf('app', host), ...env, ...container } });
}

export const sumOf = (samples: Sample[]) => samples.reduce((sum, { value }) => sum + value, 0);
