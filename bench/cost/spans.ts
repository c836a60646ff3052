import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { withHost } from '../hosts.ts';
import { appFile, type Row, ratioRow } from './row.ts';

const WARM_UP_ROUNDS = 2;
const ROUNDS = 7;
const SPANS_PER_ROUND = 20_000;
const PATIENCE_MILLIS = 120_000;

const ARMS = [
  { span: 'http', registered: false, open: 10 },
  { span: 'http', registered: true, open: 10 },
  { span: 'model', registered: false, open: 10 },
  { span: 'model', registered: true, open: 10 },
  { span: 'model', registered: true, open: 10_000 },
];

/** The CPU of a span, with and without the package. Each arm is a process, and they take turns. */
export async function spanRows(): Promise<Row[]> {
  return await withHost({}, async (host) => {
    const rounds = WARM_UP_ROUNDS + ROUNDS;
    // With a poller each, no arm has to account for another's claims.
    const env = (arm: number) => ({
      XDG_RUNTIME_DIR: mkdtempSync(join(host.dir, `arm-${arm}-`)),
    });
    const apps = ARMS.map((arm, index) =>
      host.startFile(appFile('spans'), {
        args: [JSON.stringify({ ...arm, rounds, spansPerRound: SPANS_PER_ROUND })],
        env: env(index),
      }),
    );
    for (const app of apps) await app.reported('ready', PATIENCE_MILLIS);
    host.load(400);

    const micros = ARMS.map((): number[] => []);
    for (let round = 0; round < rounds; round++) {
      for (const [index, app] of apps.entries()) {
        app.tell(`round ${round}`);
        const result = await app.reported(`round ${round}`, PATIENCE_MILLIS);
        if (round < WARM_UP_ROUNDS) continue;
        const measured = ARMS[index].registered && ARMS[index].span === 'model' ? SPANS_PER_ROUND : 0;
        if (result.exported !== SPANS_PER_ROUND || result.measured !== measured) {
          throw new Error(`Of ${SPANS_PER_ROUND} spans, ${result.exported} arrived and ${result.measured} had energy`);
        }
        micros[index].push(result.micros);
      }
    }

    const callsOf = (pids: number[]) =>
      pids.flatMap((pid) => Object.values(host.calls(pid))).reduce((sum, count) => sum + count, 0);
    const appsThatLoaded = host.loaderPids().filter((pid) => apps.some(({ child }) => child.pid === pid));
    const [bareHttp, unmeasured, bareModel, measured, crowded] = micros;
    return [
      ratioRow('a span that is not measured, against a bare one', unmeasured, bareHttp, 'µs', 1.25),
      ratioRow('a measured span, against a bare one', measured, bareModel, 'µs', 7),
      {
        what: "driver calls in the apps' processes",
        detail: `${callsOf(host.pollerPids())} in their pollers`,
        value: callsOf(appsThatLoaded),
        unit: 'calls',
        target: 0,
      },
      ratioRow('a measured span with 10,000 open, against 10', crowded, measured, 'µs', 1.5),
    ];
  });
}
