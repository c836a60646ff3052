import { join } from 'node:path';
import { until } from './app/until.mjs';
import { ROOT } from './build-stand-in.ts';
import type { Host, RunOptions } from './host.ts';

export const CLI = join(ROOT, 'dist/cli/otel-gpu.mjs');

export const socketOf = (host: Host) => join(host.dir, 'run', `otel-gpu-${process.getuid()}`, 'poller.sock');

/** An app that reports `ready`, runs `script` when told `go`, and stays until told `exit`. */
export function startMember(host: Host, script: string, options = {}, run: RunOptions = {}) {
  return host.start(
    `const sdk = startSdk();
    const gpu = registerGpuInstrumentation(${JSON.stringify(options)});
    report('ready', await gpu.ready());
    await told('go');
    ${script};
    await trace.getTracerProvider().getDelegate().forceFlush();
    report('done', gpu.status());
    await told('exit');
    await sdk.shutdown();`,
    run,
  );
}

export async function goTogether(apps) {
  for (const app of apps) await app.reported('ready');
  for (const app of apps) app.tell('go');
}

export async function finishTogether(apps) {
  for (const app of apps) await app.reported('done');
  for (const app of apps) app.tell('exit');
  await Promise.all(apps.map((app) => app.finished()));
}

export const joulesOf = (spans) => spans.reduce((sum, { gpu }) => sum + gpu['gpu.energy.joules'], 0);

/** The card's true energy, split equally at each moment among the spans then open. */
export function fairShare(host: Host, span, all) {
  const edges = [...new Set(all.flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
  return edges.slice(1).reduce((joules, end, at) => {
    const covers = (one) => one.start <= edges[at] && one.end >= end;
    return covers(span) ? joules + host.trueJoules({ start: edges[at], end }) / all.filter(covers).length : joules;
  }, 0);
}

/** Starts `otel-gpu serve` on a free port. */
export async function startServe(host: Host, args: string[] = [], cli = CLI) {
  const app = host.startFile(cli, {
    args: ['serve', '--port', '0', ...args],
    env: { OTEL_EXPORTER_OTLP_ENDPOINT: undefined },
  });
  const url = await until(() => /http:\/\/\S+/.exec(app.stderr)?.[0]);
  const read = (path: string) => fetch(url + path).then((reply) => reply.text());
  return {
    app,
    live: async () => JSON.parse(await read('live.json')),
    /** The values of some metrics, from one scrape. */
    async metrics(...names: string[]) {
      const text = await read('metrics');
      return names.map((name) => Number(new RegExp(`^${name}{.*} (\\S+)$`, 'm').exec(text)?.[1]));
    },
  };
}
