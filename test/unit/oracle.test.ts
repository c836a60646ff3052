import { expect, test } from 'vitest';
import { VirtualHost } from '../../bench/virtual/host.ts';
import { deviceAt } from '../../bench/virtual/run.ts';
import { Nesting } from '../../src/calls/nesting.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { splitSlowly } from '../support/oracle.ts';
import { END, POLL_MILLIS, randomWorld } from '../support/random-world.ts';

const SEEDS = 25;

/** Real ledgers, joined by the real senders and the poller's view of them. Returns each span's joules. */
function play(world, actions, { processes = 1, protocol = 2, delayMillis = 0, until = END } = {}) {
  const devices = world.levels.map((_, index) => deviceAt(index));
  const groups = world.groups.map((group) => group.map((index) => devices[index].uuid));
  const host = new VirtualHost(groups, protocol);
  const members = Array.from({ length: processes }, () => {
    const ledger = new Ledger({ sources: ['instant_power'], gapMillis: 2 * POLL_MILLIS, delayMillis }, 0);
    ledger.setDevices(devices, groups);
    return { ledger, nesting: new Nesting(host.join(ledger)) };
  });

  const joules = [];
  const opened = new Map();
  const act = ({ span, change }) => {
    const { nesting } = members[span.process];
    const receive = (usage) => {
      joules[world.spans.indexOf(span)] = usage?.energy?.joules ?? 0;
    };
    if (!change) nesting.close(opened.get(span), span.end);
    else if (opened.has(span)) nesting.update(opened.get(span), change.time, change.work);
    else opened.set(span, nesting.open(span.start, opened.get(span.parent), change.work, receive));
  };
  const pending = actions.toSorted((a, b) => a.at - b.at);
  for (let time = 0; time <= until; time += POLL_MILLIS) {
    while (pending[0]?.at <= time) act(pending.shift());
    const known = host.exchange(time);
    for (const { ledger } of members) {
      for (const [gpu, { uuid }] of world.polled(time) ? devices.entries() : []) {
        const instantWatts = world.levels[gpu][time / POLL_MILLIS] ?? 60;
        const timing = { instant_power: { asOf: time, period: POLL_MILLIS } };
        // A limit this low keeps energy from being moved within an interval, which is not the split's doing.
        ledger.addReading({ uuid, time, instantWatts, powerLimitWatts: 1, timing });
      }
      ledger.advance(known);
    }
  }
  return joules;
}

/** Each start, change and end, reported as it happens. */
const live = (spans) =>
  spans.flatMap((span) => [
    ...span.changes.map((change) => ({ at: change.time, span, change })),
    { at: span.end, span },
  ]);

/** The same, all after the last has happened, and in any order that opens a span first and closes it after those inside. */
function shuffled({ random }, spans, at: number) {
  const left = live(spans);
  const isInside = (span, outer) => span !== undefined && (span === outer || isInside(span.parent, outer));
  const precedes = (first, second) =>
    first.span === second.span
      ? first.at < second.at
      : second.change
        ? first.change === first.span.changes[0] && isInside(second.span, first.span)
        : isInside(first.span, second.span);
  return Array.from({ length: left.length }, () => {
    const free = left.filter((action) => !left.some((other) => precedes(other, action)));
    const [action] = left.splice(left.indexOf(free[Math.floor(random(0, free.length))]), 1);
    return { ...action, at };
  });
}

function forEachWorld(options, check) {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const [got, wanted] = check(randomWorld(seed, options));
    expect(got, `seed ${seed}`).toEqual(wanted.map((joules) => expect.closeTo(joules, 6)));
  }
}

test.for([
  { processes: 1, protocol: 2 },
  { processes: 4, protocol: 2 },
  { processes: 3, protocol: 1 },
])("in $processes processes under protocol $protocol, every share is the slow splitter's", (options) => {
  forEachWorld({ ...options, weights: options.protocol > 1 }, (world) => [
    play(world, live(world.spans), options),
    splitSlowly(world.spans, world),
  ]);
});

test.for([1, 4])("in %i processes, calls take their turns at a server as the slow splitter's do", (processes) => {
  forEachWorld({ processes, phases: true }, (world) => [
    play(world, live(world.spans), { processes }),
    splitSlowly(world.spans, world),
  ]);
});

test('under protocol 1 a process gives turns to its own calls, and none takes from another process', () => {
  forEachWorld({ processes: 3, weights: false, phases: true }, (world) => {
    const byProcess = (joules) =>
      [0, 1, 2].map((own) => world.spans.reduce((sum, { process }, at) => sum + (process === own ? joules[at] : 0), 0));
    const got = play(world, live(world.spans), { processes: 3, protocol: 1 });
    for (const { work } of world.spans.flatMap(({ changes }) => changes)) work.prefill = undefined;
    return [byProcess(got), byProcess(splitSlowly(world.spans, world))];
  });
});

test('within the delay, claims may be opened, reweighted and closed at any date and in any order', () => {
  forEachWorld({}, (world) => [
    play(world, shuffled(world, world.spans, END), { delayMillis: END, until: 2 * END }),
    splitSlowly(world.spans, world),
  ]);
});

test('claims that come together after their time is settled split what the live ones left', () => {
  forEachWorld({ late: true }, (world) => {
    const [prompt, late] = [false, true].map((wanted) => world.spans.filter((span) => span.late === wanted));
    const taken = new Set();
    const shares = splitSlowly(prompt, world, (gpu, time) => taken.add(`${gpu} ${time}`));
    const watts = (gpu, time) => (taken.has(`${gpu} ${time}`) ? 0 : world.watts(gpu, time));
    const lateShares = splitSlowly(late, { ...world, watts });
    return [
      play(world, [...live(prompt), ...shuffled(world, late, END)], { until: END + 1000 }),
      world.spans.map((span) => (span.late ? lateShares[late.indexOf(span)] : shares[prompt.indexOf(span)])),
    ];
  });
});

test('a claim that is closed long after its end keeps only what it took until then', () => {
  forEachWorld({ late: true, weights: false }, (world) => {
    const open = world.spans.map((span) => ({ ...span, end: END }));
    for (const span of open) span.parent = open[world.spans.indexOf(span.parent)];
    const kept = open.map(() => 0);
    splitSlowly(open, world, (_gpu, time, index, joules) => {
      if (time < world.spans[index].end) kept[index] += joules;
    });
    const actions = live(world.spans).map((action) => (action.change ? action : { ...action, at: END }));
    return [play(world, actions, { until: END + 1000 }), kept];
  });
});
