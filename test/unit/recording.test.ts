import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { replayRecording } from '../../bench/accuracy/replayed.ts';
import type { Reading } from '../../src/model/reading.ts';
import { eachReading, openRecording } from '../../src/recording/reader.ts';
import { analyse } from '../../src/report/analysis.ts';
import { span, writeRecording } from '../support/recordings.ts';

const WORK = { bursts: [[{ from: 3500, to: 5000, watts: 400 }]], notes: span('generate', 3500, 5000) };

function readingsIn(path: string) {
  const readings: Reading[] = [];
  eachReading(openRecording(path), (reading) => readings.push(reading));
  return readings;
}

function edited(edit: (text: string) => string | Buffer) {
  const { path } = writeRecording(WORK);
  const { run } = analyse(path);
  writeFileSync(path, edit(readFileSync(path, 'utf8')));
  return { path, run };
}

test('readings come back as they went in, with values that come and go', () => {
  const alter = ({ time }: Reading): Partial<Reading> =>
    time % 1000 < 500 ? { temperatureCelsius: 50, throttleReasons: ['thermal'] } : {};
  const { path, readings } = writeRecording({ bursts: [[], ...WORK.bursts], keepAll: true, alter });
  const of = (uuid: string, all: Reading[]) =>
    all.flatMap(({ callMillis, ...reading }) => (reading.uuid === uuid ? reading : []));
  for (const uuid of ['GPU-0', 'GPU-1']) expect(of(uuid, readingsIn(path))).toEqual(of(uuid, readings));
});

test.each(['counter', 'instant_power', 'average_power'] as const)(
  'thinning keeps the figures of a card with %s',
  (has) => {
    const [thinned, whole] = [false, true].map((keepAll) => writeRecording({ ...WORK, card: { has }, keepAll }).path);
    expect(readingsIn(thinned).length).toBeLessThan(0.7 * readingsIn(whole).length);
    expect(analyse(thinned).run.stages[0].joules / analyse(whole).run.stages[0].joules).toBeCloseTo(1, 1.7);
  },
);

test.each([
  ['Windows line ends', (text: string) => text.replaceAll('\n', '\r\n')],
  ['a byte-order mark', (text: string) => `\ufeff${text}`],
  ['no last line break', (text: string) => text.trimEnd()],
  ['a cut reading saved with a line break', (text: string) => `${text}[0,7000.1,40\n`],
  ['a cut note saved with blank lines', (text: string) => `${text}{"type":"ma\r\n\r\n`],
  ['a last line cut short', (text: string) => `${text}[0,7000.1,40`],
])('%s changes nothing', (_, edit) => {
  const { path, run } = edited(edit);
  expect(analyse(path).run).toEqual(run);
});

test.each([
  ['"role":"inference"', '"role":7', /line \d+: "role" is missing or wrong$/],
  ['"command":["job"]', '"command":"job"', /line 1: "command" is missing or wrong$/],
  ['"index":0', '"index":"0"', /line 2: "device.index" is missing or wrong$/],
  [/^(\[0,[\d.]+),([\d.]+)/m, '$1,"$2"', /damaged at line 3$/],
  ['"utilization":0', '"utilization":"none"', /damaged at line 3$/],
  [/^\[0,/m, '[5,', /damaged at line 3$/],
])('%s changed to %s is refused with its line', (before, after, message) => {
  expect(() => analyse(edited((text) => text.replace(before, after)).path)).toThrow(message);
});

test('a replay learns the periods of a slow card from its raw values, and drops a counter that is wrong', () => {
  const script = { ...WORK, end: 12_000, keepAll: true, card: { periodMillis: 250 } };
  const [sound] = replayRecording(writeRecording(script).path);
  expect(sound).toMatchObject({ verdict: 'trusted', source: 'counter' });
  expect(Math.abs(sound.periodMillis.counter - 250)).toBeLessThan(5);
  expect(sound.joules / sound.counterJoules).toBeCloseTo(1, 2);

  const [wrong] = replayRecording(
    writeRecording({ ...script, alter: ({ energyJoules }) => ({ energyJoules: energyJoules / 5 }) }).path,
  );
  expect(wrong).toMatchObject({ verdict: 'dropped', source: 'instant_power' });
  expect(wrong.joules / wrong.counterJoules).toBeCloseTo(5, 0);
});
