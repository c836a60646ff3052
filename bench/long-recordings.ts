// Writes the long recordings that `otel-gpu report` is timed on.
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { roundTo } from '../src/model/numbers.ts';
import { type DeviceInfo, ENERGY_SOURCES, type Reading, type Sensors } from '../src/model/reading.ts';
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
import { nextPollTime, SensorReader } from '../src/sensing/sensor-reader.ts';
import { LOAD_WATTS, simulatedCard } from './virtual/card.ts';
import { simulatedH200 } from './virtual/h200.ts';
import { seeded } from './virtual/random.ts';
import { deviceAt, sensorsOf } from './virtual/run.ts';

const MINUTE = 60_000;
/** The sensor reader has learned every period by then. */
const SETTLED_MILLIS = 10_000;
const REQUESTS = Array.from({ length: 12 }, (_, at) => ({ from: at * 5000 + 1000, to: at * 5000 + 4500 }));
export const PEAK_WATTS = 777.7;
const HEADER: Header = {
  format: RECORDING_FORMAT,
  version: RECORDING_VERSION,
  startedAt: new Date(0).toISOString(),
  time: SETTLED_MILLIS,
  command: ['long-run'],
  parameters: {},
  simulated: true,
  pollIntervalMillis: 50,
};

export interface LongRun {
  gpus: number;
  minutes: number;
  /** `rings` are an H200's sensors, with its lags. */
  sensors: 'plain' | 'gpm' | 'rings';
  /** The notes of the minute that starts at `time`. */
  notes(time: number): Note[];
}

function span(id: string, name: string, from: number, to: number, parent?: string, tokens?: number): Note[] {
  const attributes = tokens && { 'gen_ai.operation.name': 'chat', 'server.address': 'localhost' };
  return [
    { type: 'span', time: roundTo(from, 1000), id, parent, name, attributes },
    { type: 'span_end', time: roundTo(to, 1000), id, name, attributes, tokens },
  ];
}

const idOf = (time: number, part = 0): string => (Math.round(time * 10) + part).toString(16).padStart(16, 'a');

/** A model call every five seconds. */
export const fewCalls: LongRun['notes'] = (time) =>
  REQUESTS.flatMap(({ from, to }) => span(idOf(time + from), 'generate', time + from, time + to, undefined, 200));

/** 100 spans a second, in requests that overlap: each has two stages and then a model call. */
export const manySpans: LongRun['notes'] = (time) =>
  Array.from({ length: MINUTE / 40 }, (_, at) => time + at * 40 + 0.123).flatMap((start) => [
    ...span(idOf(start), 'request', start, start + 300),
    ...span(idOf(start, 1), 'embed', start + 1, start + 20, idOf(start)),
    ...span(idOf(start, 2), 'retrieve', start + 21, start + 50, idOf(start)),
    ...span(idOf(start, 3), 'chat', start + 51, start + 299, idOf(start), 20),
  ]);

/** One minute of each GPU's readings, as the real sensor reader makes them and the real recorder thins them. */
function recordMinute(path: string, devices: DeviceInfo[], kind: LongRun['sensors']): [Reading, number][] {
  const random = seeded(1);
  const clock = { time: 0 };
  const until = SETTLED_MILLIS + MINUTE;
  const bursts = REQUESTS.map(({ from, to }) => ({
    from: from + SETTLED_MILLIS,
    to: to + SETTLED_MILLIS,
    watts: LOAD_WATTS,
  }));
  const sensorReaders = devices.map((device) => {
    const card = (kind === 'rings' ? simulatedH200 : simulatedCard)(bursts, until, random);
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
        kind === 'gpm'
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
    if (kind === 'rings') sensors.gpm = sensorsOf(card, clock).gpm;
    return new SensorReader(device, sensors, () => clock.time);
  });
  const recorder = new Recorder(path, HEADER, false, (error) => {
    throw error;
  });
  while (clock.time < until) {
    const startedAt = clock.time;
    for (const [gpu, sensorReader] of sensorReaders.entries()) {
      const reading = sensorReader.sample(ENERGY_SOURCES);
      if (reading.time > SETTLED_MILLIS && reading.time < until) recorder.add(reading, devices[gpu]);
    }
    clock.time = Math.max(clock.time, nextPollTime(sensorReaders, startedAt, HEADER.pollIntervalMillis, random));
  }
  recorder.close();
  const readings: [Reading, number][] = [];
  eachReading(openRecording(path), (reading, gpu) => readings.push([reading, gpu]));
  return readings;
}

/** Repeats the minute, with one reading of PEAK_WATTS in the middle. Returns the number of readings. */
export function writeLongRecording(folder: string, { gpus, minutes, sensors, notes }: LongRun): number {
  const devices = Array.from({ length: gpus }, (_, index) => deviceAt(index));
  const minute = recordMinute(join(folder, 'minute.jsonl'), devices, sensors);
  const joulesPerMinute = devices.map((_, index) => {
    const own = minute.filter(([, gpu]) => gpu === index).filter(([{ energyJoules }]) => energyJoules);
    return own.at(-1)[0].energyJoules - own[0][0].energyJoules + 6;
  });
  const packers = devices.map((_, gpu) => new ReadingPacker(gpu));
  const path = join(folder, RECORDING_FILE);
  const write = (notes: Note[]) => appendFileSync(path, notes.map(lineOf).join(''));
  writeFileSync(path, lineOf(HEADER));
  write(devices.map((device) => ({ type: 'device', time: HEADER.time, device })));
  write([{ type: 'phase', time: HEADER.time + 500, phase: 'command' }]);
  for (let count = 0; count < minutes; count++) {
    const shift = count * MINUTE;
    const lines = minute.map(([reading, gpu], at) => {
      const timing: Reading['timing'] = {};
      for (const [sensor, one] of Object.entries(reading.timing))
        timing[sensor] = one && { ...one, asOf: one.asOf + shift };
      const samples = Object.entries(reading.samples ?? {}).map(([ring, one]) => [
        ring,
        one && { ...one, from: one.from + shift, ends: one.ends.map((end) => end + shift) },
      ]);
      return packers[gpu].line({
        ...reading,
        time: roundTo(reading.time + shift, 100),
        energyJoules: reading.energyJoules && roundTo(reading.energyJoules + count * joulesPerMinute[gpu], 1000),
        instantWatts: count === minutes / 2 && at === 100 ? PEAK_WATTS : reading.instantWatts,
        timing,
        samples: reading.samples && Object.fromEntries(samples),
      });
    });
    appendFileSync(path, lines.join(''));
    write(notes(HEADER.time + shift));
  }
  const time = HEADER.time + minutes * MINUTE - 400;
  write([
    { type: 'phase', time, phase: 'cooldown', exitCode: 0 },
    { type: 'phase', time, phase: 'end' },
  ]);
  return minute.length * minutes;
}
