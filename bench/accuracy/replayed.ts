// Replays a file from `otel-gpu doctor --record`, so that a report from a user's card becomes a test.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { gapMillisFor } from '../../src/engine/engine.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import type { Usage } from '../../src/ledger/usage.ts';
import { type DeviceInfo, ENERGY_SOURCES, type Reading, type Sensors } from '../../src/model/reading.ts';
import { eachReading, openRecording } from '../../src/recording/reader.ts';
import { SensorReader } from '../../src/sensing/sensor-reader.ts';
import { printTable } from '../table.ts';

/** The sensor reader chooses among the sensors at first, and the lagging ones have not described the last moments. */
const MARGIN_MILLIS = { start: 1200, end: 400 };

/** Gives the raw values of `current()`, without the dates and verdicts that the recording's own sensor reader added. */
function sensorsOf(current: () => Reading): Sensors {
  const pick = <Key extends keyof Reading>(...keys: Key[]) =>
    Object.fromEntries(keys.map((key) => [key, current()[key]])) as Pick<Reading, Key>;
  return {
    energyJoules: () => current().energyJoules,
    instantWatts: () => current().instantWatts,
    averageWatts: () => current().averageWatts,
    utilization: () => (current().utilization === undefined ? undefined : pick('utilization', 'memoryUtilization')),
    memory: () => pick('memoryUsedBytes', 'memoryFreeBytes', 'memoryTotalBytes'),
    gpm: () => current().gpm,
    conditions: () => pick('temperatureCelsius', 'smClockHertz', 'memoryClockHertz', 'throttleReasons'),
    slow: () => pick('powerLimitWatts'),
  };
}

function replayGpu(device: DeviceInfo, raw: Reading[], pollIntervalMillis: number) {
  let current = raw[0];
  const sensorReader = new SensorReader(
    device,
    sensorsOf(() => current),
    () => current.time,
  );
  const ledger = new Ledger({ sources: ENERGY_SOURCES, gapMillis: gapMillisFor(pollIntervalMillis) }, current.time);
  ledger.setDevices([device], [[device.uuid]]);

  // The comparison runs between two steps of the counter, where its raw value is known best.
  const inside = raw.filter(
    ({ time }) => time > raw[0].time + MARGIN_MILLIS.start && time < raw.at(-1).time - MARGIN_MILLIS.end,
  );
  const steps = inside.filter(({ energyJoules }, at) => at > 0 && energyJoules > inside[at - 1].energyJoules);
  const ends = steps.length > 1 ? steps : inside;
  const [first, last] = [ends[0], ends.at(-1)];
  const timeOf = ({ time, timing }: Reading) => (ends === steps ? (timing.counter?.asOf ?? time) : time);
  let usage: Usage | undefined;
  const receive = (found: Usage | undefined) => {
    usage = found;
  };
  if (first) {
    const claim = ledger.open(timeOf(first));
    ledger.set(claim, claim.start, undefined);
    ledger.request(claim, timeOf(last), 'close', receive);
  }

  const readings = raw.map((reading) => {
    current = reading;
    return sensorReader.sample(ENERGY_SOURCES);
  });
  for (const reading of readings) ledger.addReading(reading);
  ledger.advance(current.time, current.time);
  const learned = (sensor: keyof Reading['timing']) =>
    readings.findLast(({ timing }) => timing[sensor] && !timing[sensor].assumed)?.timing[sensor].period;
  return {
    device,
    periodMillis: {
      counter: learned('counter'),
      power: learned('instant_power') ?? learned('average_power'),
      utilization: learned('utilization'),
    },
    verdict: readings.at(-1).counterVerdict,
    /** A counter that was dropped while recording has no values from then on. */
    recordedVerdict: current.counterVerdict,
    source: usage?.energy?.source,
    joules: usage?.energy?.windowJoules,
    counterJoules: ends === steps ? last.energyJoules - first.energyJoules : undefined,
  };
}

/** Puts each GPU's raw values through the package's sensor reader and ledger. */
export function replayRecording(path: string) {
  const recording = openRecording(path);
  const raw = recording.devices.map((): Reading[] => []);
  eachReading(recording, (reading, gpu) => raw[gpu].push(reading));
  return recording.devices.flatMap((device, gpu) =>
    raw[gpu].length > 0 ? [replayGpu(device, raw[gpu], recording.header.pollIntervalMillis)] : [],
  );
}

/** Returns how many files it found. */
export function reportReplayed(folder: string): number {
  const files = readdirSync(folder).filter((file) => /\.jsonl$/i.test(file));
  const shown = (value: number | undefined, unit: string) => (value === undefined ? '' : `${value.toFixed(1)} ${unit}`);
  const rows = files
    .sort()
    .flatMap((file) =>
      replayRecording(join(folder, file)).map(({ device, periodMillis, joules, counterJoules, ...found }) => [
        file,
        `${device.index}: ${device.name}`,
        ...Object.values(periodMillis).map((millis) => shown(millis, 'ms')),
        found.verdict === found.recordedVerdict
          ? (found.verdict ?? 'none')
          : `${found.verdict} (recorded: ${found.recordedVerdict})`,
        joules === undefined ? '' : `${shown(joules, 'J')} from ${found.source}`,
        shown(counterJoules, 'J'),
        shown(joules && counterJoules && (joules / counterJoules - 1) * 100, '%'),
      ]),
    );
  if (files.length > 0) {
    printTable(
      'Raw readings from `otel-gpu doctor --record`, replayed through the sensor reader and the ledger.',
      [
        'recording',
        'GPU',
        'counter period',
        'power period',
        'utilisation period',
        'counter',
        'total',
        'raw counter',
        'difference',
      ],
      rows,
    );
  }
  return files.length;
}
