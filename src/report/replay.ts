import { Calls } from '../calls/calls.ts';
import { stepsOf } from '../calls/finished-spans.ts';
import { type Book, SHORTEST_MILLIS } from '../calls/nesting.ts';
import { mergeShares } from '../calls/shares.ts';
import type { SpanNode } from '../calls/span-node.ts';
import { gapMillisFor } from '../engine/engine.ts';
import { Ledger, type UsageReceiver } from '../ledger/ledger.ts';
import type { Usage } from '../ledger/usage.ts';
import { TENTATIVE } from '../model/ranks.ts';
import { ENERGY_SOURCES, type Reading } from '../model/reading.ts';
import { eachReading, type Recording } from '../recording/reader.ts';
import { findingsOf, type Measured } from './findings.ts';
import { NO_RECORD, type Occurrence, occurrencesOf, type Phases, phasesOf } from './occurrences.ts';

export interface Replay {
  phases: Phases;
  /** The command's times, or the whole recording's if it had none. */
  from: number;
  to: number;
  /** In order of start. */
  occurrences: Occurrence[];
  /** Its own share is what no stage took. */
  whole: Measured;
  baseline: Measured;
}

/** @param stage the innermost stage that started last, or the phase. */
export type SampleListener = (reading: Reading, gpu: number, stage: string) => void;

/** A profile is of whole GPUs, busy or not. Group 0 would keep the busy ones. */
const ALL_GPUS = 1;
/** Readings of different GPUs are written a little out of order. */
const DISORDER_MILLIS = 400;
const ADVANCE_EVERY_MILLIS = 1000;

function onAllGpus(ledger: Ledger): Book {
  return {
    open: (start) => ledger.open(start),
    set: (claim, date, terms) => ledger.set(claim, date, terms && { ...terms, group: ALL_GPUS }),
    request: (claim, end, ending, receive) => ledger.request(claim, end, ending, receive),
    quietStretch: () => ledger.quietStretch(ALL_GPUS),
  };
}

/** Puts a recording through the library's own calls and ledger. */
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
  const servers = notes.flatMap((note) => (note.type === 'servers' ? note.servers : []));
  /** Requests that were made in no stage. */
  const unstaged: Usage[] = [];
  const calls = new Calls(
    onAllGpus(ledger),
    { spans: 'inference', servers, metricAttributes: [], simulate: false, stages: true, isOwnHost: () => false },
    { warn() {}, onCall: ({ node, usage }) => node.request?.shown === false && unstaged.push(usage) },
  );
  const result: Replay = { phases, from, to, occurrences: [], whole: {}, baseline: {} };
  const memory = devices.map((): number | undefined => undefined);

  /** With the lowest rank it takes what nothing else does; it is `held` for that, or else only looked at. */
  const watch = (start: number, end: number, group: number, held: boolean, receive: UsageReceiver): void => {
    const claim = ledger.open(start);
    ledger.set(claim, start, { rank: TENTATIVE, group });
    ledger.set(claim, held ? end : start, undefined);
    ledger.request(claim, end, 'close', receive);
  };
  const begin = (measured: Measured, start: number, end: number, onActivity = (): void => {}): void => {
    measured.memoryAtStart = memory.reduce((sum, bytes) => (bytes === undefined ? sum : (sum ?? 0) + bytes), undefined);
    if (claimable.length <= 1) return;
    watch(start, end, 0, false, (activity) => {
      measured.activity = activity;
      onActivity();
    });
  };
  const finish = (measured: Measured, usage: Usage | undefined): void => {
    measured.usage = usage;
    if (claimable.length === 1) measured.activity = usage;
  };

  const open = new Map<Occurrence | undefined, SpanNode>();
  const stages = new Set<Occurrence>();
  const startStage = (occurrence: Occurrence): void => {
    const { record, parent, start, end, marked, ended } = occurrence;
    const node = calls.start(record, open.get(parent), start, marked, ended);
    open.set(occurrence, node);
    occurrence.record = NO_RECORD;
    if (!node.work) return;
    const measured: Measured = {};
    const keep = (): void => {
      occurrence.findings = findingsOf(measured);
    };
    result.occurrences.push(occurrence);
    stages.add(occurrence);
    if (parent) parent.hasChildren = true;
    begin(measured, start, end, keep);
    node.onDone = () => {
      finish(measured, node.usage);
      measured.subtreeJoules = node.subtree?.joules;
      keep();
      occurrence.repeatsTokens = node.work?.tokensBelow;
      occurrence.inference = node.work?.local || node.request?.node.work?.local;
    };
  };
  const endStage = (occurrence: Occurrence, time: number): void => {
    const node = open.get(occurrence);
    if (node) calls.end(node, time);
    open.delete(occurrence);
    stages.delete(occurrence);
  };

  if (phases.baseline !== undefined && from - phases.baseline > 100) {
    // The last sensor interval before the command may hold some of its work.
    const end = Math.max(from - 250, (from + phases.baseline) / 2);
    watch(phases.baseline, end, ALL_GPUS, false, (usage) => finish(result.baseline, usage));
  }
  const wholeEnd = Math.max(from + SHORTEST_MILLIS, to);
  // Each step is let go of as it is taken.
  const steps = stepsOf(occurrencesOf(recording.takeStageNotes(), from, to)).reverse();
  let begun = false;
  let stage = '(baseline)';
  const actUntil = (time: number): void => {
    if (time < from) return;
    const before = begun ? steps.length : Infinity;
    if (!begun) {
      begun = true;
      begin(result.whole, from, wholeEnd);
      watch(from, wholeEnd, ALL_GPUS, true, (usage) => finish(result.whole, usage));
    }
    for (let step = steps.at(-1); step && step.time <= time; step = steps.at(-1)) {
      steps.pop();
      if (step.starts) startStage(step.span);
      else endStage(step.span, step.time);
    }
    if (time >= to) stage = '(cool-down)';
    else if (steps.length < before) stage = [...stages].at(-1)?.name ?? '';
  };
  let advancedAt = header.time;
  eachReading(recording, (reading, gpu) => {
    actUntil(reading.time);
    memory[gpu] = devices[gpu]?.migEnabled ? undefined : reading.memoryUsedBytes;
    ledger.addReading(reading);
    onSample(reading, gpu, stage);
    if (reading.time - advancedAt < ADVANCE_EVERY_MILLIS) return;
    advancedAt = reading.time;
    calls.review(reading.time);
    ledger.advance(reading.time - DISORDER_MILLIS, reading.time - 3000, reading.time);
  });
  actUntil(Infinity);
  calls.expire(Infinity);
  ledger.advance(to + 5000, to + 5000);
  const shares = unstaged.map((usage) => ({ usage, start: from, end: from }));
  result.whole.usage &&= mergeShares([{ usage: result.whole.usage, start: from, end: wholeEnd }, ...shares]);
  return result;
}
