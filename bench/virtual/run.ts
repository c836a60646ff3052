import { type Activity, type NestedClaim, Nesting, WORKING } from '../../src/calls/nesting.ts';
import { LINGER_MILLIS } from '../../src/engine/demand.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import type { Usage } from '../../src/ledger/usage.ts';
import { type DeviceInfo, ENERGY_SOURCES, type Pace, type Reading } from '../../src/model/reading.ts';
import type { SensorName, Sensors } from '../../src/model/sensors.ts';
import { nextPollTime, SensorReader } from '../../src/sensing/sensor-reader.ts';
import type { Card } from './card.ts';
import type { Random } from './random.ts';

export interface Request {
  start: number;
  /** Infinity for one that leaks. */
  end: number;
  parent?: Request;
  terms?: Partial<Activity>;
  /** Its terms change at this time. */
  change?: { time: number; terms: Partial<Activity> };
}

export interface RunOptions {
  from: number;
  until: number;
  random: Random;
  pollIntervalMillis?: number;
  /** Default: on demand, as for an application. */
  pace?: Pace;
  /** `spentMillis` is the time in the driver so far. */
  onReading?(reading: Reading, spentMillis: number): void;
}

/** The time that a read of the energy counter takes. */
const COUNTER_CALL_MILLIS = 3;

const WAKE_MILLIS = 1;

export function deviceAt(index: number): DeviceInfo {
  return { index, uuid: `GPU-${index}`, name: 'Virtual GPU', averageWindowMillis: 1000 };
}

/** Each call moves the clock on by its cost, and adds that to `clock.spent`. */
export function sensorsOf(card: Card, clock: { time: number; spent?: number }): Sensors {
  const costs = card.costMillis ?? { energyJoules: COUNTER_CALL_MILLIS };
  const call = <Answer>(name: SensorName, read: ((time: number) => Answer) | undefined) => {
    const cost = costs[name] ?? 0;
    return () => {
      if (!read) return undefined;
      clock.time += cost;
      clock.spent = (clock.spent ?? 0) + cost;
      return read(clock.time - cost / 2);
    };
  };
  let sampledAt: number | undefined;
  const gpm = (time: number) => {
    const from = sampledAt;
    sampledAt = time;
    return from !== undefined && time - from > 100 ? card.gpm(from, time) : undefined;
  };
  return {
    energyJoules: call('energyJoules', card.counterJoules),
    instantWatts: call('instantWatts', card.instantWatts),
    averageWatts: call('averageWatts', card.averageWatts),
    utilization: call('utilization', (time) => ({ utilization: card.utilization(time) })),
    gpm: call('gpm', card.gpm && gpm),
    powerSamples: call('powerSamples', card.powerSamples),
    utilizationSamples: call('utilizationSamples', card.utilizationSamples),
    conditions: call('conditions', (time) => ({ temperatureCelsius: card.celsius?.(time) })),
    slow: call('slow', () => ({ powerLimitWatts: card.limitWatts })),
  };
}

/** Something that an application does, at its time. */
export interface Action {
  time: number;
  act(): void;
}

export interface Polled {
  actions: Action[];
  /** Some claim awaits readings. */
  wants(): boolean;
  onPoll(readings: Reading[], time: number): void;
}

/** Reads some cards as a poller does, with the package's own readers, in virtual time. */
export function pollVirtually(cards: Card[], { actions, wants, onPoll }: Polled, options: RunOptions): SensorReader[] {
  const { from, until, random, pollIntervalMillis = 50, pace, onReading } = options;
  const clock = { time: from, spent: 0 };
  const readers = cards.map(
    (card, index) => new SensorReader(deviceAt(index), sensorsOf(card, clock), () => clock.time),
  );
  const events = actions.toSorted((a, b) => a.time - b.time);
  let wantedAt = -Infinity;
  for (let next = 0; clock.time < until; ) {
    const startedAt = clock.time;
    for (; events[next]?.time <= clock.time; next++) events[next].act();
    if (wants()) wantedAt = startedAt;
    const resting = startedAt - wantedAt > LINGER_MILLIS;
    for (const reader of readers) reader.pace = pace ?? (resting ? 'resting' : 'claimed');
    const due = readers.filter((reader) => reader.isDue(startedAt, pollIntervalMillis));
    const readings = due.map((reader) => reader.sample(ENERGY_SOURCES));
    for (; events[next]?.time <= clock.time; next++) events[next].act();
    for (const reading of readings) onReading?.(reading, clock.spent);
    onPoll(readings, clock.time);
    const planned = nextPollTime(readers, startedAt, pollIntervalMillis, random);
    // A claim wakes a resting poller, and timers fire a little late.
    const woken = readings.some((reading) => reading.resting)
      ? (wants() ? 0 : (events[next]?.time ?? Infinity)) + WAKE_MILLIS
      : Infinity;
    clock.time = Math.max(clock.time, Math.min(planned, woken)) + random(0, 1.5);
  }
  return readers;
}

export function ledgerFor(cards: Card[], { from, pollIntervalMillis = 50 }: RunOptions): Ledger {
  const devices = cards.map((_, index) => deviceAt(index));
  const ledger = new Ledger({ sources: ENERGY_SOURCES, gapMillis: 1000 + 1.5 * pollIntervalMillis }, from);
  ledger.setDevices(devices, [devices.map(({ uuid }) => uuid)]);
  return ledger;
}

/** Runs the package's own reader, timeline, claims and ledger over some cards, in virtual time. */
export function runVirtually(cards: Card[], requests: Request[], options: RunOptions) {
  const heldMillis = new Map<Request, number>();
  const ledger = ledgerFor(cards, options);
  const claims = new Nesting(ledger);
  const usages = new Map<Request, Usage | undefined>();
  const open = new Map<Request | undefined, NestedClaim>();
  let polledAt = options.from;
  const actions = requests.flatMap((request) => {
    const { start, end, parent, terms, change } = request;
    const claim = () => open.get(request) as NestedClaim;
    const receive = (usage: Usage | undefined) => {
      usages.set(request, usage);
      heldMillis.set(request, polledAt - end);
    };
    return [
      {
        time: start,
        act: () => open.set(request, claims.open(start, open.get(parent), { ...WORKING, ...terms }, receive)),
      },
      ...(change
        ? [{ time: change.time, act: () => claims.update(claim(), change.time, { ...WORKING, ...change.terms }) }]
        : []),
      { time: end, act: () => claims.close(claim(), end) },
    ];
  });
  const onPoll = (readings: Reading[], time: number): void => {
    polledAt = time;
    for (const reading of readings) ledger.addReading(reading);
    claims.age(time);
    ledger.advance(time);
  };
  const readers = pollVirtually(cards, { actions, wants: () => open.size > usages.size, onPoll }, options);
  return { usages, heldMillis, ledger, readers };
}
