import { expect, test } from 'vitest';
import type { Card } from '../../bench/virtual/card.ts';
import { simulatedH200 } from '../../bench/virtual/h200.ts';
import { seeded } from '../../bench/virtual/random.ts';
import { type Request, runVirtually } from '../../bench/virtual/run.ts';
import '../support/expect.ts';

const WORK = { watts: 440, sm: 0.6, dram: 0.5 };
const UNTIL = 16_000;
const lone = (millis: number) => [6000, 9130, 12_270].map((start) => ({ start, end: start + millis }));

/** `beyond` is for how long the work runs before and after each request. */
function run(requests: Request[], spoil = (_: Card): Partial<Card> => ({}), beyond = [0, 0], work = WORK) {
  const random = seeded(1);
  const bursts = requests.map(({ start, end }) => ({ from: start - beyond[0], to: end + beyond[1], ...work }));
  const card = simulatedH200(bursts, UNTIL + 1500, random, { gpm: 'late' });
  const { usages, readers } = runVirtually([{ ...card, ...spoil(card) }], requests, { from: 0, until: UNTIL, random });
  return { usages: requests.map((request) => usages.get(request)), warnings: readers[0].warnings };
}

const edited = (edit) => (card: Card) => ({ powerSamples: (now) => edit(card.powerSamples(now), now) });
const scaled = (factor: number) => edited((all) => all.map(({ time, value }) => ({ time, value: value * factor })));

test('a 62 ms request is measured, with the peak that the ring saw', () => {
  for (const { quality, energy } of run(lone(62), undefined, undefined, { ...WORK, watts: 680 }).usages) {
    expect([quality, energy.source]).toEqual(['measured', 'counter']);
    expect(energy.peakWatts).toBeWithin(0.04, 680);
  }
});

test('with no counter the source is the ring, and a request under two of its samples is an estimate', () => {
  const { usages } = run(lone(30), () => ({ counterJoules: undefined }));
  for (const usage of usages)
    expect(usage).toMatchObject({ quality: 'estimated', energy: { source: 'power_samples' } });
});

test.each([
  ['is unordered', 'measured', edited((all) => [...all.slice(40), ...all.slice(0, 40)].reverse())],
  ['reads 15 % low', 'measured', scaled(0.85)],
  ['is empty', 'estimated', edited(() => [])],
  ['is unsupported', 'estimated', edited(() => undefined)],
  ['is slow', 'estimated', edited((all) => all.filter(({ time }) => time % 800 < 20))],
  ['stops', 'estimated', (card: Card) => ({ powerSamples: (now) => card.powerSamples(Math.min(now, 4000)) })],
  ['reads double', 'estimated', scaled(2)],
])('with a ring that %s, a 150 ms request is right and %s', (_, quality, spoil) => {
  for (const usage of run(lone(150), spoil).usages) {
    expect(usage).toMatchObject({ quality, energy: { source: 'counter' } });
    expect(usage.energy.joules).toBeWithin(0.04, 0.15 * WORK.watts);
  }
});

test('a ring that is too far from the counter is named', () => {
  expect(run(lone(150), scaled(2)).warnings).toEqual([
    { code: 'sensor_dropped', message: expect.stringMatching(/power samples.*disagrees with the energy counter/) },
  ]);
});

test('the ring ends a doubt about the counter, under a load that is never steady', () => {
  const requests = Array.from({ length: 30 }, (_, at) => ({ start: 100 + 470 * at, end: 400 + 470 * at }));
  const lateToStart = (card: Card) => ({ counterJoules: (time) => card.counterJoules(time < 900 ? 0 : time) });
  for (const usage of run(requests, lateToStart).usages.slice(10)) {
    expect(usage).toMatchObject({ quality: 'measured', energy: { source: 'counter' } });
    expect(usage.energy.joules).toBeWithin(0.02, 0.3 * WORK.watts);
  }
});

test.each([
  [100, 100],
  [300, 170],
])('requests of %i ms, %i ms apart from the first poll on, keep their activity', (millis, gap) => {
  const starts = Array.from({ length: 14_000 / (millis + gap) }, (_, at) => 50 + (millis + gap) * at);
  const usages = run(starts.map((start) => ({ start, end: start + millis }))).usages.slice(starts.length / 3);
  for (const { utilization, smUtilization } of usages) {
    expect(utilization).toBeWithin(0.2, 1);
    expect(smUtilization).toBeWithin(0.2, WORK.sm);
  }
});

test.each(['prompt', 'late', 'stepped'] as const)('with %s GPM, no stage of a job reads above its level', (gpm) => {
  const stages = [5000, 5140, 5700].map((start, at, all) => ({ start, end: all[at + 1] ?? 7700 }));
  const random = seeded(1);
  const card = simulatedH200([{ from: 5000, to: 7700, ...WORK }], 10_000, random, { gpm });
  const { usages } = runVirtually([card], stages, { from: 0, until: 9000, random });
  const found = stages.map((stage) => usages.get(stage).smUtilization);
  expect(Math.max(...found)).toBeLessThan(1.05 * WORK.sm);
  expect(found[2]).toBeWithin(0.03, WORK.sm);
});

test.each([
  ['goes on after it', [0, 1000]],
  ['surrounds it', [1000, 1000]],
])('work that %s does not swell a span', (_, beyond) => {
  for (const { smUtilization } of run(lone(300), undefined, beyond).usages)
    expect(smUtilization).toBeWithin(0.15, WORK.sm);
});

test('the driver is asked little while no span is open, and eight busy cards do not starve one another', () => {
  const play = (count: number, requests: Request[]) => {
    const random = seeded(2);
    const bursts = requests.map(({ start, end }) => ({ from: start, to: end, ...WORK }));
    const cards = Array.from({ length: count }, () => simulatedH200(bursts, UNTIL + 1500, random));
    const spent = [];
    const onReading = ({ time }, millis) => time > 6000 && spent.push({ time, millis });
    const { heldMillis, usages } = runVirtually(cards, requests, { from: 0, until: UNTIL, random, onReading });
    const [first, last] = [spent[0], spent.at(-1)];
    const held = Math.max(...heldMillis.values());
    return { share: (last.millis - first.millis) / (last.time - first.time) / count, held, usages };
  };
  const busy = Array.from({ length: 20 }, (_, at) => ({ start: 5000 + 470 * at, end: 5300 + 470 * at }));
  const [one, eight] = [play(1, busy), play(8, busy)];
  expect(play(1, []).share).toBeLessThan(0.004);
  expect(Math.max(one.share, eight.share)).toBeLessThan(0.025);
  // A span waits for the card whose 200 ms of utilisation end last.
  expect(eight.held).toBeLessThan(one.held + 200);
  for (const { energy } of eight.usages.values()) expect(energy.joules).toBeWithin(0.02, 8 * 0.3 * WORK.watts);
});
