import { type Activity, type NestedClaim, Nesting, WORKING } from '../../src/calls/nesting.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import type { Usage } from '../../src/ledger/usage.ts';
import { type DeviceInfo, ENERGY_SOURCES, type Reading, type Sensors } from '../../src/model/reading.ts';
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
  onReading?(reading: Reading): void;
}

/** The time that a read of the energy counter takes. */
const COUNTER_CALL_MILLIS = 3;

export function deviceAt(index: number): DeviceInfo {
  return { index, uuid: `GPU-${index}`, name: 'Virtual GPU', averageWindowMillis: 1000 };
}

export function sensorsOf(card: Card, clock: { time: number }): Sensors {
  return {
    energyJoules() {
      if (!card.counterJoules) return undefined;
      clock.time += COUNTER_CALL_MILLIS;
      return card.counterJoules(clock.time - COUNTER_CALL_MILLIS / 2);
    },
    instantWatts: () => card.instantWatts?.(clock.time),
    averageWatts: () => card.averageWatts(clock.time),
    utilization: () => ({ utilization: card.utilization(clock.time) }),
    memory: () => undefined,
    gpm: () => undefined,
    conditions: () => ({}),
    slow: () => ({ powerLimitWatts: card.limitWatts }),
  };
}

/** Runs the package's own reader, timeline, claims and ledger over some cards, in virtual time. */
export function runVirtually(
  cards: Card[],
  requests: Request[],
  { from, until, random, pollIntervalMillis = 50, onReading }: RunOptions,
): { usages: Map<Request, Usage | undefined>; ledger: Ledger; readers: SensorReader[] } {
  const clock = { time: from };
  const devices = cards.map((_, index) => deviceAt(index));
  const readers = cards.map(
    (card, index) => new SensorReader(devices[index], sensorsOf(card, clock), () => clock.time),
  );
  const ledger = new Ledger({ sources: ENERGY_SOURCES, gapMillis: 1000 + 1.5 * pollIntervalMillis }, from);
  ledger.setDevices(devices, [devices.map(({ uuid }) => uuid)]);
  const claims = new Nesting(ledger);
  const usages = new Map<Request, Usage | undefined>();
  const open = new Map<Request | undefined, NestedClaim>();
  const events = requests.flatMap((request) => {
    const { start, end, parent, terms, change } = request;
    const claim = () => open.get(request) as NestedClaim;
    const receive = (usage: Usage | undefined) => void usages.set(request, usage);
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
  events.sort((a, b) => a.time - b.time);

  for (let next = 0; clock.time < until; ) {
    const startedAt = clock.time;
    const readings = readers.map((reader) => reader.sample(ENERGY_SOURCES));
    for (; events[next]?.time <= clock.time; next++) events[next].act();
    for (const reading of readings) {
      onReading?.(reading);
      ledger.addReading(reading);
    }
    claims.age(clock.time);
    ledger.advance(clock.time);
    // Timers fire a little late.
    clock.time = Math.max(clock.time, nextPollTime(readers, startedAt, pollIntervalMillis, random)) + random(0, 1.5);
  }
  return { usages, ledger, readers };
}
