import { expect, test } from 'vitest';
import { deviceAt } from '../../bench/virtual/run.ts';
import { MAX_OLD_CLAIMS, Nesting, STALE_AFTER_MILLIS, WORKING } from '../../src/calls/nesting.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { MAX_OPEN_CLAIMS } from '../../src/poller/protocol/messages.ts';
import { HISTORY_MILLIS } from '../../src/sensing/totals.ts';

/** A card at a steady 100 W, so that a joule is 10 ms of sole use. */
function steadyCard() {
  const ledger = new Ledger({ sources: ['instant_power'], gapMillis: 2000 }, 0);
  ledger.setDevices([deviceAt(0)], [['GPU-0']]);
  const limits = [];
  const claims = new Nesting(ledger, (what) => limits.push(what));
  let time = 0;
  const runTo = (until) => {
    for (; time <= until; time += 500) {
      ledger.addReading({
        uuid: 'GPU-0',
        time,
        instantWatts: 100,
        timing: { instant_power: { asOf: time, period: 500 } },
      });
      claims.age(time);
      ledger.advance(time);
    }
  };
  const open = (start, terms = {}, parent = undefined) => {
    const one = { usage: undefined, joules: undefined, close: (end) => claims.close(one.claim, end) };
    one.claim = claims.open(start, parent?.claim, { ...WORKING, ...terms }, (usage) => {
      Object.assign(one, { usage, joules: Math.round(usage?.energy.joules) });
    });
    return one;
  };
  return { ledger, claims, limits, runTo, open };
}

test('a parent gives way to its children, and takes what lies between them', () => {
  const { open, runTo } = steadyCard();
  const parent = open(0);
  const [first, second] = [open(1000, {}, parent), open(2000, {}, parent)];
  first.close(3000);
  second.close(4000);
  parent.close(6000);
  runTo(7000);
  expect([parent.joules, first.joules, second.joules]).toEqual([300, 150, 150]);
});

test('a lone long job loses nothing, but dilutes nobody after ten minutes', () => {
  const { open, runTo } = steadyCard();
  const job = open(0);
  runTo(STALE_AFTER_MILLIS + 5000);
  const request = open(STALE_AFTER_MILLIS + 6000);
  request.close(STALE_AFTER_MILLIS + 8000);
  job.close(STALE_AFTER_MILLIS + 10_000);
  runTo(STALE_AFTER_MILLIS + 11_000);
  expect([job.joules, request.joules]).toEqual([(STALE_AFTER_MILLIS + 8000) / 10, 200]);
  expect(request.usage.quality).toBe('measured');
});

test('a queue admits the oldest, and counts places taken in other processes', () => {
  const { ledger, open, runTo } = steadyCard();
  const queue = { key: 'q', limit: 2 };
  ledger.addElsewhere({ time: 0, queue: 'q', taken: 1 });
  ledger.addElsewhere({ time: 0, uuid: 'GPU-0', counts: [1, 0, 0] });
  const [first, second] = [open(0, { queue }), open(0, { queue })];
  first.close(2000);
  second.close(3000);
  runTo(4000);
  expect([first.joules, second.joules]).toEqual([100, 50]);
  expect([first.usage.concurrency, second.usage.quality]).toEqual([2, 'shared']);
});

test('a backdated claim takes what nobody took, once, as far back as history goes', () => {
  const { open, runTo } = steadyCard();
  const now = HISTORY_MILLIS + 20_000;
  runTo(now);
  const spans = [
    [0, 1000],
    [now - 5000, now - 3000],
    [now - 5000, now - 3000],
  ].map(([start, end], index) => {
    runTo(now + 1500 * index);
    const one = open(start);
    one.close(end);
    return one;
  });
  runTo(now + 5000);
  expect(spans.map(({ usage }) => usage?.quality)).toEqual([undefined, 'measured', 'partial']);
  expect(spans.slice(1).map(({ joules }) => joules)).toEqual([200, 0]);
});

test("an abandoned stream's energy is counted although its span never ends", () => {
  const { claims, open, runTo } = steadyCard();
  const stream = open(0, { state: 'in_flight' });
  claims.update(stream.claim, 1000, { state: 'paused', group: 0 });
  runTo(STALE_AFTER_MILLIS + 4000);
  expect(stream.joules).toBe(100);
});

test('just past the limit on open claims, the oldest is cut short and says so', () => {
  const { open, runTo, limits, claims } = steadyCard();
  const [oldest, next] = Array.from({ length: MAX_OPEN_CLAIMS }, () => open(0));
  expect(limits).toEqual([]);
  open(1000);
  runTo(2000);
  expect([oldest.usage.quality, next.usage, claims.active, limits.length]).toEqual([
    'partial',
    undefined,
    MAX_OPEN_CLAIMS,
    1,
  ]);
});

test('just past the limit on old claims, the oldest is cut short and says so', () => {
  const { open, runTo, limits } = steadyCard();
  const [oldest, next] = Array.from({ length: MAX_OLD_CLAIMS + 1 }, () => open(0));
  runTo(STALE_AFTER_MILLIS + 2000);
  expect([oldest.usage.quality, next.usage, limits.length]).toEqual(['partial', undefined, 1]);
});

test('a leaked claim stays stale when its terms are restated as of its start', () => {
  const { claims, open, runTo } = steadyCard();
  const leak = open(0);
  runTo(STALE_AFTER_MILLIS + 5000);
  claims.update(leak.claim, 0, WORKING);
  const request = open(STALE_AFTER_MILLIS + 6000);
  request.close(STALE_AFTER_MILLIS + 8000);
  runTo(STALE_AFTER_MILLIS + 9000);
  expect(request.joules).toBe(200);
});

test('a backdated end gives up only what the claim took after it', () => {
  const { claims, open, runTo } = steadyCard();
  const [paused, running] = [open(0), open(2000)];
  claims.update(paused.claim, 1000, { state: 'paused', group: 0 });
  runTo(6000);
  paused.close(1000);
  running.close(4000);
  runTo(7000);
  expect([paused.joules, running.joules]).toEqual([100, 200]);
});
