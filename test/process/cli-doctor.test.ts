import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { replayRecording } from '../../bench/accuracy/replayed.ts';
import { cli } from '../support/cli.ts';
import { expect, test } from '../support/index.ts';

test('--json gives the periods and call times, and --record a file that replays to the same', async ({ host }) => {
  const { code, stdout } = await cli(host, ['doctor', '--json', '--seconds', '3', '--record', 'card.jsonl']);
  const { gpus, problems, libraryPath } = JSON.parse(stdout);
  expect({ code, problems }).toEqual({ code: 0, problems: [] });
  expect(libraryPath).toContain('libnvidia-ml.so.1');
  expect(gpus).toMatchObject([{ uuid: host.cards[0].uuid, energySource: 'counter', counter: { verdict: 'trusted' } }]);
  const sensors = Object.fromEntries(gpus[0].sensors.map((sensor) => [sensor.name, sensor]));
  expect(sensors['energy counter'].periodMillis).toBeWithin(0.05, 100);
  expect(sensors['energy counter'].callMillis).toBeGreaterThanOrEqual(3);
  expect(sensors['SM and DRAM activity (GPM)'].supported).toBe(false);
  expect(gpus[0].shortestSpanMillis).toBeWithin(0.05, 200);

  const [replayed] = replayRecording(join(host.dir, 'card.jsonl'));
  expect(replayed).toMatchObject({ verdict: 'trusted', source: 'counter' });
  expect(replayed.periodMillis.counter).toBeWithin(0.05, 100);
  expect(replayed.joules).toBeWithin(0.03, replayed.counterJoules);

  expect(await cli(host, ['doctor', '--record', 'card.jsonl'])).toMatchObject({
    code: 1,
    stderr: 'otel-gpu: cannot write to card.jsonl: a file of that name exists\n',
  });
});

test('the text names a counter that disagrees with power, on the card that has it', async ({ hostWith }) => {
  const host = await hostWith({ cards: [{}, { counterScale: 0.2 }] });
  const { stdout } = await cli(host, ['doctor', '--seconds', '2']);
  const [, first, second] = stdout.split(/^GPU \d: /m);
  expect(first).toMatch(
    /energy counter +yes +[\d.]+ ms +[\d.]+ ms .*counter agrees with power.*from the energy counter/s,
  );
  expect(second).toMatch(/counter disagrees with power.*from instant power/s);
  expect(second).toMatch(/^counter_dropped: The energy counter of GPU 1 /m);
});

test('with no driver, doctor and profile fail with a remedy in their own flags and leave no file', async ({
  hostWith,
}) => {
  const host = await hostWith({ driver: 'none' });
  const library = ['--library', './absent.so'];
  const doctor = await cli(host, ['doctor', ...library, '--record', 'card.jsonl']);
  expect(doctor).toMatchObject({ code: 1, stderr: 'otel-gpu: no GPU can be read (library_not_found)\n' });
  expect(doctor.stdout).toMatch(/absent\.so.*give --library.*try --simulate/);
  const profile = await cli(host, ['profile', ...library, 'echo', 'ran']);
  expect(profile).toMatchObject({ code: 1, stdout: '' });
  expect(profile.stderr).toMatch(/^otel-gpu: no GPU can be read: .*try --simulate\.\n$/);
  for (const file of ['card.jsonl', 'otel-gpu-runs']) expect(existsSync(join(host.dir, file))).toBe(false);
});
