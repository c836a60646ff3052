import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Host } from '../../test/support/host.ts';
import { withHost } from '../hosts.ts';
import { appFile, type Row, ratioRow } from './row.ts';

const PROCESSES = 16;
const WARM_UP_ROUNDS = 2;
const ROUNDS = 7;
const SPANS_PER_ROUND = 10_000;
const PATIENCE_MILLIS = 120_000;
const WATCH_MILLIS = 10_000;

/** Makes 50 measured calls a second, so that the others have claims to account for. */
const NEIGHBOUR = `
  const { NodeTracerProvider } = await import('@opentelemetry/sdk-trace-node');
  new NodeTracerProvider().register();
  await registerGpuInstrumentation().ready();
  report('ready');
  setInterval(() => withGpuSpan('generate', () => sleep(100 * Math.random())), 20);`;

async function startNeighbours(host: Host, count: number): Promise<void> {
  const apps = Array.from({ length: count }, () => host.start(NEIGHBOUR));
  for (const app of apps) await app.reported('ready', PATIENCE_MILLIS);
}

function driverCalls(processes: number): Promise<number> {
  return withHost({}, async (host) => {
    await startNeighbours(host, processes);
    await sleep(3000);
    const total = () => Object.values(host.calls()).reduce((sum, count) => sum + count, 0);
    const [before, began] = [total(), performance.now()];
    await sleep(WATCH_MILLIS);
    return ((total() - before) * 1000) / (performance.now() - began);
  });
}

/** One app has a private poller, and takes turns with one that shares with fifteen busy neighbours. */
async function spanCosts(): Promise<number[][]> {
  const arm = {
    span: 'model',
    registered: true,
    open: 10,
    rounds: WARM_UP_ROUNDS + ROUNDS,
    spansPerRound: SPANS_PER_ROUND,
  };
  return await withHost({}, async (host) => {
    await startNeighbours(host, PROCESSES - 1);
    const alone = {
      XDG_RUNTIME_DIR: mkdtempSync(join(host.dir, 'alone-')),
      OTEL_INSTRUMENTATION_GPU_SOCKET_PATH: 'false',
    };
    const apps = [{}, alone].map((env) =>
      host.startFile(appFile('spans'), {
        args: [JSON.stringify(arm)],
        env,
      }),
    );
    for (const app of apps) await app.reported('ready', PATIENCE_MILLIS);
    host.load(400);
    const micros = apps.map((): number[] => []);
    for (let round = 0; round < arm.rounds; round++) {
      for (const [index, app] of apps.entries()) {
        app.tell(`round ${round}`);
        const result = await app.reported(`round ${round}`, PATIENCE_MILLIS);
        if (round < WARM_UP_ROUNDS) continue;
        if (result.measured !== SPANS_PER_ROUND)
          throw new Error(`Of ${SPANS_PER_ROUND} spans, ${result.measured} had energy`);
        micros[index].push(result.micros);
      }
    }
    return micros;
  });
}

export async function sharingRows(): Promise<Row[]> {
  const [one, many] = await Promise.all([driverCalls(1), driverCalls(PROCESSES)]);
  const [shared, alone] = await spanCosts();
  return [
    ratioRow(`driver calls of ${PROCESSES} processes, against one`, [many], [one], 'a second', 1.5),
    ratioRow(`a measured span among ${PROCESSES} processes, against a private poller`, shared, alone, 'µs', 1.25),
  ];
}
