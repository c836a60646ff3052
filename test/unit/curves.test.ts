import { describe, expect, test } from 'vitest';
import { seeded } from '../../bench/virtual/random.ts';
import type { Reading } from '../../src/model/reading.ts';
import { analyse } from '../../src/report/analysis.ts';
import { Curve } from '../../src/report/charts/curve.ts';
import { powerSvg } from '../../src/report/charts/figures.ts';
import { plotOf } from '../../src/report/charts/plot.ts';
import { packBands } from '../../src/report/curves/bands.ts';
import { Thinner } from '../../src/report/curves/thinner.ts';
import { findingsOf } from '../../src/report/findings.ts';
import type { Replay } from '../../src/report/replay.ts';
import { COMMAND_AT, type Script, span, writeRecording } from '../support/recordings.ts';

type Sample = [millis: number, value: number];

function curveOf(samples: Sample[], capacity = Infinity): Curve {
  const thinner = new Thinner(capacity, 1000);
  for (const [millis, value] of samples) thinner.add(millis, millis, value);
  return new Curve(thinner.finish());
}

const sampled = (count: number, value: (at: number) => number): Sample[] =>
  Array.from({ length: count }, (_, at) => [100 * at, Math.round(10 * value(at)) / 10]);

function drawn(script: Script) {
  const { run, curves } = analyse(writeRecording(script).path);
  return { run, curves, plot: plotOf(run, curves) };
}

const burst = (from: number, to: number) => ({ from: COMMAND_AT + from, to: COMMAND_AT + to, watts: 400 });
const between = (from: number, to: number) => (reading: Reading) =>
  reading.time > COMMAND_AT + from && reading.time < COMMAND_AT + to;

describe('a curve', () => {
  test('keeps every reading while there is room, and gives none that was not made', () => {
    const random = seeded(1);
    const samples = sampled(2000, (at) => (at % 40 < 20 ? 60 : random(100, 400)));
    const curve = curveOf(samples);
    const around = samples.slice(1).map(([millis]) => [millis, curve.at((millis - 40) / 1000).low]);
    expect(around).toEqual(samples.slice(1));
    expect([curve.thinned, curve.at(-0.01), curve.at(200)]).toEqual([false, undefined, undefined]);
  });

  test.for([1, 2, 3, 4, 5])('holds each reading between two that were made, however it is thinned (%i)', (seed) => {
    const random = seeded(seed);
    let millis = 0;
    const samples = sampled(3000, () => random(0, 700)).map(([, value]): Sample => {
      millis += random(0, 1) < 0.02 ? 1500 : Math.round(random(20, 250));
      return [millis, value];
    });
    const silences = samples.filter(([time], at) => time - samples[at - 1]?.[0] > 1000).length;
    const capacity = Math.round(random(10, 2000));
    const curve = curveOf(samples, capacity);
    expect(curve.length).toBeLessThanOrEqual(capacity + silences + 1);
    const stretches = curve.stretches(curve.bounds, random(100, 1200));
    expect(stretches).toHaveLength(silences + 1);
    let covered = 0;
    for (const { from, to, low, high } of stretches.flat()) {
      const values = samples.filter(([time]) => time / 1000 >= from && time / 1000 <= to).map(([, value]) => value);
      expect([low, high]).toEqual([Math.min(...values), Math.max(...values)]);
      covered += values.length;
    }
    expect(covered).toBe(samples.length);
  });

  test('gives up noise before the edges of stages, or a lone peak', () => {
    const random = seeded(1);
    const level = (at: number) => (at === 17_777 ? 777 : at % 40 < 20 ? 60 : 400);
    const curve = curveOf(
      sampled(36_000, (at) => level(at) + random(-3, 3)),
      3000,
    );
    const off = (at: number) => {
      const { low, high } = curve.at(at / 10);
      return Math.max(high - level(at), level(at) - low);
    };
    expect(curve.thinned).toBe(true);
    expect(Math.max(...Array.from({ length: 36_000 }, (_, at) => off(at)))).toBeLessThan(3.1);
  });
});

describe('an outage', () => {
  test('breaks every curve and the mean line, and is named', () => {
    const notes = span('generate', COMMAND_AT + 1000, COMMAND_AT + 15_000);
    const script = { end: 20_000, notes, bursts: [[burst(1000, 15_000)]] };
    const { run, curves, plot } = drawn({ ...script, lost: between(4000, 11_600) });
    for (const curve of [plot.gpus[0].watts, plot.gpus[0].smUtilization]) {
      const [gap, ...others] = curve.gaps(plot.range, plot.gapSeconds);
      expect([Math.round(gap.from), Math.round(2 * gap.to) / 2, others]).toEqual([4, 11.5, []]);
      expect(curve.at(8)).toBeUndefined();
    }
    const meanLines = (svg: string) => svg.match(/stroke="#c4123f"/g).length;
    const whole = drawn(script);
    expect(powerSvg(whole.run, whole.curves)).not.toMatch(/readings missing|thinned/);
    expect(powerSvg(run, curves)).toContain('readings missing');
    expect(meanLines(powerSvg(run, curves))).toBe(meanLines(powerSvg(whole.run, whole.curves)) + 1);
  });

  test('of one GPU leaves no total, where a fall in power would be drawn', () => {
    const second = (reading: Reading) => reading.uuid.endsWith('1');
    const { plot } = drawn({
      end: 20_000,
      bursts: [[burst(1000, 8000)], [burst(8000, 16_000)]],
      lost: (reading) => second(reading) && (between(3000, 5000)(reading) || between(12_000, Infinity)(reading)),
    });
    const totals = [2, 4, 6, 10, 14].map((seconds) => plot.totalWatts.at(seconds)?.high);
    const near = expect.closeTo(460, -1.5);
    expect(totals).toEqual([near, undefined, near, near, undefined]);
    expect(plot.gpus[0].watts.at(4).high).toBeGreaterThan(380);
  });
});

test('a long run keeps a peak of one reading, and says that its picture is thinned', () => {
  let planted = false;
  const alter = ({ time }: Reading) => {
    if (planted || time < 100_000) return {};
    planted = true;
    return { instantWatts: 777 };
  };
  const { run, curves, plot } = drawn({ end: 150_000, alter, keepAll: true });
  const pieces = plot.gpus[0].watts.stretches(plot.range, 300).flat();
  expect(Math.max(...pieces.map(({ high }) => high))).toBe(777);
  expect(powerSvg(run, curves)).toContain('from the least to the most');
});

test('stages past the limit are grouped with their neighbours, and none is left out', () => {
  const occurrences = Array.from({ length: 5000 }, (_, at) => ({
    name: at === 0 ? 'all' : 'step',
    start: 10 * at,
    end: at === 0 ? 50_000 : 10 * at + 25,
    hasChildren: at === 0,
    findings: findingsOf({ subtreeJoules: 2 }),
  })) as Replay['occurrences'];
  expect(packBands(occurrences, 0).bands).toHaveLength(5000);
  const { names, bands } = packBands(occurrences, 0, 500);
  const [whole, ...steps] = bands;
  expect([names, whole]).toEqual([
    ['all', 'step'],
    [0, 0, 50, 0, 2, null, 1],
  ]);
  expect(bands.length).toBeLessThanOrEqual(500);
  expect(steps.reduce((sum, band) => sum + band[6], 0)).toBe(4999);
  expect(steps.every(([, from, to, , joules, , count]) => to - from < 0.4 && joules === 2 * count)).toBe(true);
});
