import { expect, test } from 'vitest';
import { seeded } from '../../bench/virtual/random.ts';
import { deviceAt } from '../../bench/virtual/run.ts';
import { Claims } from '../../src/ledger/claims.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { HostClaims } from '../../src/poller/server/host-claims.ts';
import { type Span, splitSlowly } from '../support/oracle.ts';

const POLL_MILLIS = 50;
const END = 2400;
const GROUPS = [[0, 1, 2], [0], [1, 2], [0, 1]];
const QUEUES = [undefined, undefined, { key: 'a', limit: 1 }, { key: 'b', limit: 2 }];

/** No two things happen in the same millisecond, so a queue has one right order. Odd times lie on the poller's grid. */
function randomWorld(seed: number, processes: number) {
  const random = seeded(seed);
  const pick = (choices) => choices[Math.floor(random(0, choices.length))];
  const used = new Set();
  const moment = (from: number, to: number) => {
    let time = 2 * Math.floor(random(from, to) / 2) + 1;
    while (used.has(time) || time <= from) time += 2;
    used.add(time);
    return time;
  };
  const spans: (Span & { process: number })[] = [];
  for (const start of Array.from({ length: random(1, 13) }, () => moment(100, 1200)).sort((a, b) => a - b)) {
    const group = pick([1, 2, 3]);
    const work = () => ({
      state: pick(['working', 'working', 'in_flight', 'in_flight', 'paused', 'tentative']),
      orphaned: random() < 0.2,
      queue: pick(QUEUES),
      group,
    });
    const changes = [{ time: start, work: work() }];
    while (random() < 0.4 && changes.length < 3) {
      changes.push({ time: moment(changes.at(-1).time, changes.at(-1).time + 200), work: work() });
    }
    const parent = random() < 0.4 ? pick(spans) : undefined;
    const end = moment(changes.at(-1).time, changes.at(-1).time + pick([10, 600]));
    // Two ancestors that resumed in one millisecond would have no order in a queue.
    if (parent) for (const change of parent.changes) change.work.queue = undefined;
    spans.push({ start, end, changes, parent, process: parent?.process ?? Math.floor(random(0, processes)) });
  }
  const levels = GROUPS[0].map(() => Array.from({ length: END / POLL_MILLIS + 1 }, () => random(60, 400)));
  const gapFrom = random() < 0.3 ? POLL_MILLIS * Math.floor(random(4, 30)) : Infinity;
  // The first interval after a gap has no power limit to go by, so it is given no excess that could be moved.
  if (gapFrom < END) for (const own of levels) own[gapFrom / POLL_MILLIS + 7] = 60;
  const polled = (time: number) => time <= gapFrom || time >= gapFrom + 6 * POLL_MILLIS;
  const watts = (gpu: number, time: number) => {
    const from = Math.floor(time / POLL_MILLIS) * POLL_MILLIS;
    return polled(from) && polled(from + POLL_MILLIS) ? levels[gpu][from / POLL_MILLIS + 1] : undefined;
  };
  return { spans, groups: GROUPS, levels, polled, watts };
}

function splitByLedger({ spans, levels, polled }, processes: number) {
  const devices = GROUPS[0].map(deviceAt);
  const groups = GROUPS.map((group) => group.map((index) => devices[index].uuid));
  const hostClaims = new HostClaims();
  const members = Array.from({ length: processes }, () => {
    const member = hostClaims.join(0);
    hostClaims.regroup(member, 0, groups);
    const ledger = new Ledger({ sources: ['instant_power'], gapMillis: 2 * POLL_MILLIS }, 0);
    ledger.setDevices(devices, groups);
    return { member, ledger, claims: new Claims(ledger, { onSeat: (change) => hostClaims.change(member, change) }) };
  });
  const joules = [];
  const opened = new Map();
  const actions = spans.flatMap((span, index) => {
    const { claims } = members[span.process];
    const receive = (usage) => {
      joules[index] = usage?.energy?.joules ?? 0;
    };
    const [first, ...later] = span.changes;
    return [
      [span.start, () => opened.set(span, claims.open(span.start, opened.get(span.parent), first.work, receive))],
      ...later.map(({ time, work }) => [time, () => claims.update(opened.get(span), time, work)]),
      [span.end, () => claims.close(opened.get(span), span.end)],
    ];
  });
  actions.sort((a, b) => a[0] - b[0]);
  for (let time = 0; time <= END; time += POLL_MILLIS) {
    while (actions[0]?.[0] <= time) actions.shift()[1]();
    const known = hostClaims.advance(time);
    for (const { member, ledger } of members) {
      for (const step of member.steps.splice(0)) ledger.addElsewhere(step);
      for (const [gpu, { uuid }] of polled(time) ? devices.entries() : []) {
        const timing = { instant_power: { asOf: time, period: POLL_MILLIS } };
        // A limit this low keeps the ledger from moving energy within an interval, which is not the split's doing.
        ledger.addReading({ uuid, time, instantWatts: levels[gpu][time / POLL_MILLIS], powerLimitWatts: 1, timing });
      }
      ledger.advance(known);
    }
  }
  return joules;
}

test.for([1, 4])("in %i processes, every share is the slow splitter's", (processes) => {
  for (let seed = 1; seed <= 100; seed++) {
    const world = randomWorld(seed, processes);
    const expected = splitSlowly(world.spans, world).map((joules) => expect.closeTo(joules, 6));
    expect(splitByLedger(world, processes), `seed ${seed}`).toEqual(expected);
  }
});
