import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'vitest';
import type { Reading } from '../../src/model/reading.ts';
import { analyse } from '../../src/report/analysis.ts';
import { stagesOf, sumOfShares } from '../support/cli.ts';
import { expect } from '../support/index.ts';
import { COMMAND_AT, span, writeRecording } from '../support/recordings.ts';

const burst = (from: number, to: number, watts = 400) => ({ from, to, watts });

test.each([1, 3])('with %i GPUs, nested, overlapping and marked stages add up to the run', (gpus) => {
  const { path, trueJoules } = writeRecording({
    end: 12_000,
    bursts: [[burst(5000, 9000)], ...Array(gpus - 1).fill([])],
    notes: [
      { type: 'mark', time: 4000, name: 'serving' },
      ...span('request', 4500, 10_000, { role: 'other', id: 'request', tokens: 300 }),
      ...span('a', 5000, 8000, { parent: 'request', tokens: 100 }),
      ...span('b', 6000, 9000, { parent: 'request', tokens: 200 }),
      ...span('retrieve', 6500, 7500, { parent: 'request', role: 'other' }),
    ],
  });
  const { run } = analyse(path);
  const { serving, request, a, retrieve } = stagesOf(run);
  expect(run.total.joules).toBeWithin(0.01, trueJoules(COMMAND_AT, 12_000));
  expect(sumOfShares(run)).toBeWithin(1e-6, run.total.joules);
  expect(run.outside.seconds).toBe(1);
  expect(a.joules).toBeWithin(0.02, trueJoules(5000, 6000) + trueJoules(6000, 8000) / 2);
  expect(a.aboveIdleJoules).toBeWithin(0.03, 2 * 340);
  expect(a.busySeconds).toBeWithin(0.03, 3);
  expect(retrieve.joules).toBe(0);
  expect(request.subtreeJoules).toBeWithin(0.01, trueJoules(4500, 10_000));
  expect(serving.subtreeJoules).toBeWithin(0.01, trueJoules(4000, 12_000));
  expect(run.total.aboveIdleJoules).toBeWithin(0.03, 4 * 340);
  expect(run.total.tokens).toBe(300);
  expect(run.warnings).toEqual([]);
});

test('repeated spans give a count, a median, a 95th percentile, and figures per token', () => {
  const calls = [1000, 1000, 1000, 1000, 3000].map((millis, at) => burst(4000 + at * 2000, 4000 + at * 2000 + millis));
  const grown = ({ time }: Reading) => calls.some(({ from, to }) => time > from + 400 && time < to - 200);
  const { path } = writeRecording({
    end: 17_000,
    bursts: [calls],
    notes: calls.flatMap(({ from, to }) => span('generate', from, to, { tokens: 70 })),
    alter: (reading) => ({ memoryUsedBytes: 2 ** 30 + (grown(reading) ? 70 * 2 ** 20 : 0) }),
  });
  const [stage] = analyse(path).run.stages;
  expect(stage).toMatchObject({
    count: 5,
    seconds: 7,
    timeShare: 0.5,
    medianSeconds: 1,
    tokens: 350,
    tokensPerSecond: 50,
  });
  expect(stage.p95Seconds).toBeGreaterThan(2.5);
  expect(stage.medianJoules).toBeWithin(0.02, 400);
  expect(stage.joulesPerToken).toBeWithin(0.02, 8);
  expect(stage.memoryBytesPerToken).toBe(2 ** 20);
});

test('a model call that has run for over ten minutes still comes before other work', () => {
  const { path, trueJoules } = writeRecording({
    end: 700_000,
    bursts: [[burst(4000, 690_000)]],
    notes: [
      ...span('batch', 4000, 690_000, { id: 'batch' }),
      ...span('step', 620_000, 621_000, { parent: 'batch' }),
      ...span('watch files', 4000, 690_000, { role: 'other' }),
    ],
  });
  expect(stagesOf(analyse(path).run).batch.subtreeJoules).toBeWithin(0.005, trueJoules(4000, 690_000));
});

test('a run of marks that never used the GPU is warned of, and one with a busy stage is not', () => {
  const notes = [
    { type: 'mark', time: 3000, name: 'load' } as const,
    { type: 'mark', time: 9000, name: 'infer' } as const,
  ];
  const codes = (bursts) =>
    analyse(writeRecording({ end: 10_000, notes, bursts: [bursts] }).path).run.warnings.map(({ code }) => code);
  expect(codes([])).toEqual(['run_idle']);
  expect(codes([burst(9000, 10_000)])).toEqual([]);
});

test('a mark gives its stage tokens, as it starts or afterwards, and those of calls inside it are not counted twice', () => {
  const mark = (time: number, name: string, tokens?: number) => ({ type: 'mark', time, name, tokens }) as const;
  const { path } = writeRecording({
    end: 12_000,
    bursts: [[burst(3000, 12_000)]],
    notes: [
      ...[mark(4000, 'before', 100), mark(5000, 'before', 100)],
      ...[mark(6000, 'after'), mark(7900, 'after', 400)],
      mark(8000, 'around', 50),
      ...span('chat', 8500, 9500, { tokens: 50 }).map((note) => ({
        ...note,
        attributes: { 'gen_ai.operation.name': 'chat' },
      })),
    ],
  });
  const { run } = analyse(path);
  const { before, after, around } = stagesOf(run);
  expect([before, after]).toMatchObject([
    { count: 2, tokens: 200, tokensPerSecond: 100 },
    { count: 1, tokens: 400, tokensPerSecond: 200 },
  ]);
  expect(before.joulesPerToken).toBeWithin(0.02, 4);
  expect(after.joulesPerToken).toBeWithin(0.02, 2);
  expect(around.joulesPerToken).toBeWithin(0.02, 32);
  expect(run.total.tokens).toBe(650);
});

test('an outage is missing time, and is not counted as busy', () => {
  const { path } = writeRecording({ end: 13_000, bursts: [[burst(3000, 13_000)]], notes: span('a', 3000, 13_000) });
  writeFileSync(path, readFileSync(path, 'utf8').replace(/^\[0,[5-8]\d{3}\b.*\n/gm, ''));
  const { run } = analyse(path);
  expect(run.missingSeconds).toBeWithin(0.1, 4);
  expect(run.total.busySeconds).toBeWithin(0.1, 6);
  expect(run.stages[0].busySeconds).toBeWithin(0.1, 6);
});
