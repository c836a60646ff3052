import { gapMillisFor } from '../engine/engine.ts';
import { SHORTEST_MILLIS } from '../ledger/claims.ts';
import { type Entry, Ledger } from '../ledger/ledger.ts';
import { FIRM, type Seat, STALE, TENTATIVE } from '../ledger/terms.ts';
import type { Usage } from '../ledger/usage.ts';
import { ENERGY_SOURCES, type Reading } from '../model/reading.ts';
import { eachReading, type Recording } from '../recording/reader.ts';
import { type Occurrence, occurrencesOf, type Phases, phasesOf } from './occurrences.ts';

/** What the ledger found for one stretch of a run. */
export interface Measured {
  /** Over all the GPUs. */
  usage?: Usage;
  /** Over the GPUs that were busy, so that idle ones do not dilute its activity. */
  activity?: Usage;
  memoryAtStart?: number;
}

export interface Replay {
  phases: Phases;
  /** The command's times, or the whole recording's if it had none. */
  from: number;
  to: number;
  occurrences: Map<Occurrence, Measured>;
  /** Its own share is what no stage took. */
  whole: Measured;
  baseline: Measured;
  ledger: Ledger;
}

/** @param stage the innermost stage that started last, or the phase. */
export type SampleListener = (reading: Reading, gpu: number, stage: string) => void;

const ALL_GPUS = 1;
/** Readings of different GPUs are written a little out of order. */
const DISORDER_MILLIS = 400;
const ADVANCE_EVERY_MILLIS = 1000;

/**
 * Stages that are not GPU work take only what no GPU work does, and the run itself only what no stage does. Unlike
 * an application's spans, none is taken to have leaked however long it lasts, since the recording shows its end.
 */
function seatOf(occurrence: Occurrence | undefined): Seat {
  if (!occurrence) return { rank: TENTATIVE, group: ALL_GPUS };
  let inference = false;
  for (let at: Occurrence | undefined = occurrence; at && !inference; at = at.parent) inference = at.inference;
  return { rank: inference ? FIRM : STALE, group: ALL_GPUS };
}

/** Puts a recording through the library's own timeline and ledger. */
export function replay(recording: Recording, onSample: SampleListener): Replay {
  const { header, devices, notes } = recording;
  const phases = phasesOf(notes);
  const from = phases.command ?? phases.end ?? phases.baseline ?? header.time;
  const to = phases.cooldown ?? phases.end ?? Math.max(from, recording.lastReadingAt);
  const ledger = new Ledger(
    { sources: ENERGY_SOURCES, gapMillis: gapMillisFor(header.pollIntervalMillis), historyMillis: 0 },
    header.time,
  );
  const claimable = devices.filter(({ migEnabled }) => !migEnabled).map(({ uuid }) => uuid);
  ledger.setDevices(devices, [claimable, claimable]);
  const result: Replay = { phases, from, to, occurrences: new Map(), whole: {}, baseline: {}, ledger };
  const memory = devices.map((): number | undefined => undefined);
  const open = new Map<Occurrence | undefined, Entry>();
  const openInside = new Map<Occurrence | undefined, number>();
  const actions: { time: number; act(): void }[] = [];

  const watch = (start: number, end: number, receive: (usage: Usage | undefined) => void): void =>
    ledger.request(ledger.open(start), { end, kind: 'close', receive });
  /** A stage gives way while any stage inside it is open. */
  const countInside = (occurrence: Occurrence | undefined, time: number, change: 1 | -1): void => {
    for (let above = occurrence?.parent; above; above = above.parent) {
      const before = openInside.get(above) ?? 0;
      openInside.set(above, before + change);
      const entry = open.get(above);
      if (entry && (before === 0 || before + change === 0))
        ledger.seat(entry, time, before ? seatOf(above) : undefined);
    }
  };
  const measure = (measured: Measured, start: number, end: number, occurrence?: Occurrence): void => {
    const begin = (): void => {
      measured.memoryAtStart = memory.reduce(
        (sum, bytes) => (bytes === undefined ? sum : (sum ?? 0) + bytes),
        undefined,
      );
      const entry = ledger.open(start);
      open.set(occurrence, entry);
      ledger.seat(entry, start, openInside.get(occurrence) ? undefined : seatOf(occurrence));
      countInside(occurrence, start, 1);
      if (claimable.length > 1) watch(start, end, (usage) => Object.assign(measured, { activity: usage }));
    };
    const receive = (usage: Usage | undefined): void => {
      measured.usage = usage;
      if (claimable.length === 1) measured.activity = usage;
    };
    const finish = (): void => {
      const entry = open.get(occurrence);
      if (entry) ledger.request(entry, { end, kind: 'close', receive });
      open.delete(occurrence);
      countInside(occurrence, end, -1);
    };
    actions.push({ time: start, act: begin }, { time: end, act: finish });
  };

  if (phases.baseline !== undefined && from - phases.baseline > 100) {
    // The last sensor interval before the command may hold some of its work.
    const end = Math.max(from - 250, (from + phases.baseline) / 2);
    const entry = ledger.open(phases.baseline);
    entry.group = ALL_GPUS;
    ledger.request(entry, { end, kind: 'close', receive: (usage) => Object.assign(result.baseline, { usage }) });
  }
  measure(result.whole, from, Math.max(from + SHORTEST_MILLIS, to));
  for (const occurrence of occurrencesOf(notes, from, to)) {
    const measured = {};
    result.occurrences.set(occurrence, measured);
    measure(measured, occurrence.start, Math.max(occurrence.start + SHORTEST_MILLIS, occurrence.end), occurrence);
  }
  actions.sort((a, b) => a.time - b.time);

  let next = 0;
  let stage = '(baseline)';
  const actUntil = (time: number): void => {
    const first = next;
    for (let action = actions[next]; action && action.time <= time; action = actions[++next]) action.act();
    if (next > first) stage = time >= to ? '(cool-down)' : ([...open.keys()].at(-1)?.name ?? '');
  };
  let advancedAt = header.time;
  eachReading(recording, (reading, gpu) => {
    actUntil(reading.time);
    memory[gpu] = devices[gpu]?.migEnabled ? undefined : reading.memoryUsedBytes;
    ledger.addReading(reading);
    onSample(reading, gpu, stage);
    if (reading.time - advancedAt < ADVANCE_EVERY_MILLIS) return;
    advancedAt = reading.time;
    ledger.advance(reading.time - DISORDER_MILLIS, reading.time - 3000);
  });
  actUntil(Infinity);
  ledger.advance(to + 5000, to + 5000);
  return result;
}
