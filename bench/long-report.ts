// What `otel-gpu report` takes to rebuild a ten-hour run of eight GPUs.
import { spawnSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { roundTo } from '../src/model/numbers.ts';
import { ENERGY_SOURCES, type Reading, type Sensors } from '../src/model/reading.ts';
import {
  type Header,
  lineOf,
  type Note,
  RECORDING_FILE,
  RECORDING_FORMAT,
  RECORDING_VERSION,
} from '../src/recording/format.ts';
import { eachReading, openRecording } from '../src/recording/reader.ts';
import { ReadingPacker } from '../src/recording/readings.ts';
import { Recorder } from '../src/recording/recorder.ts';
import { plotOf } from '../src/report/charts/plot.ts';
import { nextPollTime, SensorReader } from '../src/sensing/sensor-reader.ts';
import { printTable, verdict } from './table.ts';
import { LOAD_WATTS, simulatedCard } from './virtual/card.ts';
import { seeded } from './virtual/random.ts';
import { deviceAt, sensorsOf } from './virtual/run.ts';

const COMMAND = fileURLToPath(new URL('../dist/cli/otel-gpu.mjs', import.meta.url));
const DEVICES = Array.from({ length: 8 }, (_, index) => deviceAt(index));
const MINUTE = 60_000;
const MINUTES = 600;
/** The sensor reader has learned every period by then. */
const SETTLED_MILLIS = 10_000;
const REQUESTS = Array.from({ length: 12 }, (_, at) => ({ from: at * 5000 + 1000, to: at * 5000 + 4500 }));
const PEAK_WATTS = 777.7;
const HEADER: Header = {
  format: RECORDING_FORMAT,
  version: RECORDING_VERSION,
  startedAt: new Date(0).toISOString(),
  time: SETTLED_MILLIS,
  command: ['ten-hours'],
  parameters: {},
  simulated: true,
  pollIntervalMillis: 50,
};
const REPORT_USAGE = `data:text/javascript,process.on('exit',()=>console.error(JSON.stringify(process.resourceUsage())))`;

/** One minute of each GPU's readings, as the real sensor reader makes them and the real recorder thins them. */
function recordMinute(path: string, gpm: boolean): [Reading, number][] {
  const random = seeded(1);
  const clock = { time: 0 };
  const until = SETTLED_MILLIS + MINUTE;
  const bursts = REQUESTS.map(({ from, to }) => ({
    from: from + SETTLED_MILLIS,
    to: to + SETTLED_MILLIS,
    watts: LOAD_WATTS,
  }));
  const sensorReaders = DEVICES.map((device) => {
    const card = simulatedCard(bursts, until, random);
    const share = (most: number) => roundTo(card.utilization(clock.time) * most * random(0.95, 1), 1e4);
    const sensors: Sensors = {
      ...sensorsOf(card, clock),
      memory: () => ({ memoryUsedBytes: 2 ** 33, memoryFreeBytes: 2 ** 34, memoryTotalBytes: 3 * 2 ** 33 }),
      conditions: () => ({
        temperatureCelsius: 50 + Math.round(share(10)),
        smClockHertz: 1.2e9 + 15e6 * Math.round(share(40)),
        memoryClockHertz: 2.6e9,
        throttleReasons: [],
      }),
      gpm: () =>
        gpm
          ? {
              smUtilization: share(0.9),
              dramUtilization: share(0.6),
              smOccupancy: share(0.4),
              tensorUtilization: share(0.5),
              transmitBytesPerSecond: Math.round(share(1e8)),
              receiveBytesPerSecond: Math.round(share(1e8)),
            }
          : undefined,
    };
    return new SensorReader(device, sensors, () => clock.time);
  });
  const recorder = new Recorder(path, HEADER, false, (error) => {
    throw error;
  });
  while (clock.time < until) {
    const startedAt = clock.time;
    for (const [gpu, sensorReader] of sensorReaders.entries()) {
      const reading = sensorReader.sample(ENERGY_SOURCES);
      if (reading.time > SETTLED_MILLIS && reading.time < until) recorder.add(reading, DEVICES[gpu]);
    }
    clock.time = Math.max(clock.time, nextPollTime(sensorReaders, startedAt, HEADER.pollIntervalMillis, random));
  }
  recorder.close();
  const readings: [Reading, number][] = [];
  eachReading(openRecording(path), (reading, gpu) => readings.push([reading, gpu]));
  return readings;
}

/** Repeats the minute, with a model call every five seconds and one reading of PEAK_WATTS in the middle. */
export function writeLongRecording(folder: string, gpm: boolean): number {
  const minute = recordMinute(join(folder, 'minute.jsonl'), gpm);
  const joulesPerMinute = DEVICES.map((_, index) => {
    const own = minute.filter(([, gpu]) => gpu === index);
    return own.at(-1)[0].energyJoules - own[0][0].energyJoules + 6;
  });
  const packers = DEVICES.map((_, gpu) => new ReadingPacker(gpu));
  const path = join(folder, RECORDING_FILE);
  const write = (notes: Note[]) => appendFileSync(path, notes.map(lineOf).join(''));
  writeFileSync(path, lineOf(HEADER));
  write(DEVICES.map((device) => ({ type: 'device', time: HEADER.time, device })));
  write([{ type: 'phase', time: HEADER.time + 500, phase: 'command' }]);
  for (let count = 0; count < MINUTES; count++) {
    const shift = count * MINUTE;
    const lines = minute.map(([reading, gpu], at) => {
      const timing: Reading['timing'] = {};
      for (const [sensor, one] of Object.entries(reading.timing))
        timing[sensor] = one && { ...one, asOf: one.asOf + shift };
      return packers[gpu].line({
        ...reading,
        time: roundTo(reading.time + shift, 100),
        energyJoules: roundTo(reading.energyJoules + count * joulesPerMinute[gpu], 1000),
        instantWatts: count === MINUTES / 2 && at === 1000 ? PEAK_WATTS : reading.instantWatts,
        timing,
      });
    });
    appendFileSync(path, lines.join(''));
    write(
      REQUESTS.flatMap(({ from, to }, at): Note[] => {
        const span = { id: `${count}-${at}`, name: 'generate', role: 'inference' } as const;
        return [
          { type: 'span', time: HEADER.time + shift + from, ...span },
          { type: 'span_end', time: HEADER.time + shift + to, ...span, tokens: 200 },
        ];
      }),
    );
  }
  const time = HEADER.time + MINUTES * MINUTE - 400;
  write([
    { type: 'phase', time, phase: 'cooldown', exitCode: 0 },
    { type: 'phase', time, phase: 'end' },
  ]);
  return minute.length * MINUTES;
}

function highestWatts(page: string): number {
  const { run, curves } = JSON.parse(/<script id="data"[^>]*>([^<]*)/.exec(readFileSync(page, 'utf8'))[1]);
  return Math.max(...plotOf(run, curves).gpus.map(({ watts }) => watts.bounds.high));
}

function measure(gpm: boolean): string[] {
  const folder = mkdtempSync(join(tmpdir(), 'otel-gpu-long-'));
  try {
    const readings = writeLongRecording(folder, gpm);
    const startedAt = performance.now();
    const { status, stderr } = spawnSync(process.execPath, ['--import', REPORT_USAGE, COMMAND, 'report', folder], {
      encoding: 'utf8',
    });
    const seconds = (performance.now() - startedAt) / 1000;
    if (status !== 0) throw new Error(`otel-gpu report failed: ${stderr}`);
    const usage: NodeJS.ResourceUsage = JSON.parse(stderr.trim().split('\n').at(-1));
    const cpuSeconds = (usage.userCPUTime + usage.systemCPUTime) / 1e6;
    const megabytes = (usage.maxRSS * 1024) / 1e6;
    return [
      gpm ? 'with GPM' : 'without GPM',
      `${(readings / 1e6).toFixed(2)} million, ${Math.round(statSync(join(folder, RECORDING_FILE)).size / 1e6)} MB`,
      `${cpuSeconds.toFixed(1)} s: ${verdict(cpuSeconds, 30)}`,
      `${seconds.toFixed(1)} s: ${verdict(seconds, 30)}`,
      `${Math.round(megabytes)} MB: ${verdict(megabytes, 500)}`,
      highestWatts(join(folder, 'report.html')) === PEAK_WATTS ? 'kept' : 'LOST',
    ];
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export function reportLongRun(): void {
  printTable(
    '`otel-gpu report` rebuilding all four files of a simulated 10-hour run of eight GPUs.',
    ['cards', 'readings', 'CPU time (30 s)', 'wall time (30 s)', 'peak memory (500 MB)', 'one-reading peak'],
    [false, true].map(measure),
  );
}
