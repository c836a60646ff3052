// Makes recordings in virtual time, with the real reader and recorder.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { type Burst, type CardOptions, simulatedCard } from '../../bench/virtual/card.ts';
import { seeded } from '../../bench/virtual/random.ts';
import { deviceAt, runVirtually } from '../../bench/virtual/run.ts';
import type { Reading } from '../../src/model/reading.ts';
import { type Header, type Note, RECORDING_FORMAT, type SpanRole } from '../../src/recording/format.ts';
import { Recorder } from '../../src/recording/recorder.ts';

export const COMMAND_AT = 3000;

export interface Script {
  /** Each card's work. */
  bursts?: Burst[][];
  notes?: Note[];
  /** When the command ends. */
  end?: number;
  header?: Partial<Header>;
  card?: CardOptions;
  /** Thins nothing, as `doctor --record`. */
  keepAll?: boolean;
  /** Those that were never made, as in an outage. */
  lost?(reading: Reading): boolean;
  alter?(reading: Reading): Partial<Reading>;
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'otel-gpu-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function span(
  name: string,
  from: number,
  to: number,
  {
    role = 'inference' as SpanRole,
    parent = undefined as string,
    tokens = undefined as number,
    id = `${name}@${from}`,
  } = {},
): Note[] {
  return [
    { type: 'span', time: from, id, parent, name, role },
    { type: 'span_end', time: to, id, name, role, tokens },
  ];
}

export function writeRecording(script: Script = {}, folder = scratchFolder()) {
  const { bursts = [[]], notes = [], end = 6000, keepAll = false } = script;
  const random = seeded(1);
  const until = end + 1000;
  const cards = bursts.map((own) => simulatedCard(own, until, random, script.card));
  const header: Header = {
    format: RECORDING_FORMAT,
    version: 1,
    startedAt: '2026-01-01T00:00:00.000Z',
    time: 0,
    command: ['job'],
    parameters: {},
    simulated: false,
    pollIntervalMillis: 50,
    ...script.header,
  };
  mkdirSync(folder, { recursive: true });
  const path = join(folder, 'recording.jsonl');
  const recorder = new Recorder(path, header, keepAll, (error) => {
    throw error;
  });
  const readings: Reading[] = [];
  const onReading = (reading: Reading) => {
    if (script.lost?.(reading)) return;
    readings.push({ ...reading, ...script.alter?.(reading) });
    recorder.add(readings.at(-1), deviceAt(Number(reading.uuid.slice(4))));
  };
  runVirtually(cards, [], { from: 1000, until, random, onReading });
  recorder.note({ type: 'phase', time: 2000, phase: 'baseline' });
  recorder.note({ type: 'phase', time: COMMAND_AT, phase: 'command' });
  for (const note of notes) recorder.note(note);
  recorder.note({ type: 'phase', time: end, phase: 'cooldown', exitCode: 0 });
  recorder.note({ type: 'phase', time: until, phase: 'end' });
  recorder.close();
  const trueJoules = (from: number, to: number) => cards.reduce((sum, card) => sum + card.trueJoules(from, to), 0);
  return { folder, path, readings, trueJoules };
}
