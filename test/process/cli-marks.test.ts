import { parse } from 'csv-parse/sync';
import {
  BRIEFLY,
  CLI,
  commandTimes,
  nodeCommand,
  readNotes,
  readOutput,
  readRun,
  stagesOf,
  startProfile,
  sumOfShares,
} from '../support/cli.ts';
import { expect, test } from '../support/index.ts';

test('marks from a shell script divide the run, on the chosen GPUs only', async ({ hostWith }) => {
  const host = await hostWith({ cards: [{}, {}, {}] });
  const mark = `"${process.execPath}" "${CLI}" mark`;
  const work = nodeCommand(host, 'await work(1200, 400, { card: 2 });').join(' ');
  await startProfile(
    host,
    ['sh', '-ec', `${mark} load; sleep 0.6; ${mark} infer --tokens 200; ${work}; sleep 0.2`],
    [...BRIEFLY, '--devices', '0,2'],
  ).finished();

  const run = readRun(host);
  const { start, end } = commandTimes(host);
  const [first, second] = readNotes(host).flatMap(({ type, time }) => (type === 'mark' ? time : []));
  const truth = (start: number, end: number) => host.trueJoules({ start, end }, 0) + host.trueJoules({ start, end }, 2);
  expect(run.devices.map(({ index }) => index)).toEqual([0, 2]);
  expect(run.stages.map(({ name }) => name)).toEqual(['load', 'infer']);
  expect(stagesOf(run).load.joules).toBeWithin(0.05, truth(first, second));
  expect(stagesOf(run).infer.joules).toBeWithin(0.03, truth(second, end));
  expect(stagesOf(run).infer.joulesPerToken).toBeWithin(0.03, truth(second, end) / 200);
  expect(run.total.joules).toBeWithin(0.03, truth(start, end));
  expect(sumOfShares(run)).toBeWithin(0.01, run.total.joules);
  expect(run.warnings).toEqual([]);

  const samples: Record<string, string>[] = parse(readOutput(host, 'samples.csv'), { columns: true });
  const { time_s, power_w, ...busy } = samples.findLast((row) => row.sm_utilization_pct === '100');
  expect(Number(time_s)).toBeGreaterThan((second - start) / 1000);
  expect(Number(power_w)).toBeGreaterThan(55);
  expect(busy).toMatchObject({
    stage: 'infer',
    gpu: '2',
    temperature_c: '55',
    memory_utilization_pct: '60',
    memory_used_mib: '8192',
  });
});
