import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { cpuPercent } from '../../test/support/cpu.ts';
import { H200 } from '../../test/support/scenario.ts';
import { withHost } from '../hosts.ts';
import { median, type Row } from './row.ts';

/** The compiler is at work for about this long, and a poller lives for days. */
const WARM_UP_MILLIS = 30_000;
const WINDOW_MILLIS = 4000;
const WINDOWS = 5;
const COUNTER_CALL = 'nvmlDeviceGetTotalEnergyConsumption';

const APP = `
  startSdk();
  await registerGpuInstrumentation().ready();
  report('ready');
  for (;;) {
    await withGpuSpan('generate', () => work(300));
    await sleep(200);
  }`;

function megabytes(pid: number, field: RegExp): number {
  const lines = readFileSync(`/proc/${pid}/smaps_rollup`, 'latin1').split('\n');
  const kibibytes = lines.filter((line) => field.test(line)).map((line) => Number(line.split(/\s+/)[1]));
  return (kibibytes.reduce((sum, each) => sum + each, 0) * 1024) / 1e6;
}

/** What the poller process takes while it serves an app that makes two requests a second. */
export function pollerRows(gpus: number, targetPercent: number): Promise<Row[]> {
  return withHost({ cards: Array.from({ length: gpus }, () => ({})) }, async (host) => {
    await host.start(APP).reported('ready');
    await sleep(WARM_UP_MILLIS);
    const [pid] = host.pollerPids();
    const readsBefore = host.calls(pid)[COUNTER_CALL];
    const began = performance.now();
    const percents: number[] = [];
    let privateMegabytes = 0;
    for (let window = 0; window < WINDOWS; window++) {
      percents.push(await cpuPercent(pid, () => sleep(WINDOW_MILLIS)));
      privateMegabytes = Math.max(privateMegabytes, megabytes(pid, /^Private_(Clean|Dirty):/));
    }
    const readsPerSecond = (1000 * (host.calls(pid)[COUNTER_CALL] - readsBefore)) / (performance.now() - began);
    const poller = `the poller, ${gpus} ${gpus === 1 ? 'GPU' : 'GPUs'}`;
    return [
      {
        what: `${poller}: CPU`,
        detail: `${Math.min(...percents).toFixed(2)} to ${Math.max(...percents).toFixed(2)} %`,
        value: median(percents),
        unit: '% of a core',
        target: targetPercent,
      },
      {
        what: `${poller}: asleep in the driver`,
        detail: `${readsPerSecond.toFixed(0)} counter reads a second`,
        value: (readsPerSecond * host.cards[0].energyReadMillis) / 10,
        unit: '% of the time',
      },
      {
        what: `${poller}: private memory`,
        detail: `${megabytes(pid, /^Rss:/).toFixed(0)} MB with shared pages`,
        value: privateMegabytes,
        unit: 'MB',
        target: 30,
      },
    ];
  });
}

const h200App = (gpus: number) => `
  startSdk();
  const gpu = registerGpuInstrumentation();
  await gpu.ready();
  const held = [];
  async function keepBusy(millis) {
    for (const until = now() + millis; now() < until; await sleep(170)) {
      const working = Promise.all(Array.from({ length: ${gpus} }, (_, card) => work(300, 440, { card })));
      gpu.measure(() => working).then(async () => held.push(now() - (await working)[0].end));
      await working;
    }
  }
  await keepBusy(${WARM_UP_MILLIS});
  held.length = 0;
  report('busy');
  await keepBusy(${WINDOWS * WINDOW_MILLIS});
  await sleep(2000);
  report('held', held);
  await told('stop');`;

/** The same on cards whose calls spin for as long as an H200's, with spans open and then with none. */
export function h200Rows(gpus: number): Promise<Row[]> {
  return withHost({ cards: Array.from({ length: gpus }, () => H200) }, async (host) => {
    const app = host.start(h200App(gpus));
    await app.reported('busy', 2 * WARM_UP_MILLIS);
    const percent = async () => (await cpuPercent(host.pollerPids()[0], () => sleep(WINDOWS * WINDOW_MILLIS))) / gpus;
    const busy = await percent();
    const held: number[] = await app.reported('held');
    const cards = gpus === 1 ? 'an H200' : `${gpus} H200s`;
    const [unit, detail] = ['% of a core a GPU', 'calls spin'];
    return [
      { what: `the poller, ${cards}: spans open`, value: busy, unit, target: 3, detail },
      { what: `the poller, ${cards}: no span open`, value: await percent(), unit, target: 0.5, detail },
      {
        what: `a span on ${cards} is held`,
        value: median(held),
        unit: 'ms',
        detail: `${Math.max(...held).toFixed(0)} ms at most`,
      },
    ];
  });
}
