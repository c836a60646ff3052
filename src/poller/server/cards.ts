import { isDeepStrictEqual } from 'node:util';
import type { Backend, Board, FoundCard, Unit } from '../../backends/backend.ts';
import type { KnownCard } from '../../backends/naming.ts';
import { now } from '../../model/clock.ts';
import { roundTo } from '../../model/numbers.ts';
import { type Problem, problemOf } from '../../model/problems.ts';
import { LIST_MILLIS, type ProcessList } from '../../model/processes.ts';
import type { DeviceInfo, EnergySource, Pace, Reading } from '../../model/reading.ts';
import { SensorReader } from '../../sensing/sensor-reader.ts';
import { retryDelayMillis } from '../protocol/backoff.ts';
import { listProcesses } from './process-lists.ts';

/** What is known of one card. */
export interface CardState extends KnownCard {
  /** It has not been tried yet. */
  pending?: boolean;
  warnings: Problem[];
}

/**
 * By UUID, the devices to read: the energy sources to read on each, how closely, whether work is measured, and
 * whether their processes are wanted.
 */
export type Plan = Record<
  string,
  { sources: readonly EnergySource[]; pace: Pace; working: boolean; processes?: boolean }
>;

/** A board can be partitioned anew at any time. */
const RELIST_MILLIS = 4000;

function cpuMillis(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

class Card {
  readonly found: FoundCard;
  readonly index: number;
  admitted = false;
  board: Board | undefined;
  devices: DeviceInfo[] = [];
  fault: Problem | undefined;
  failingSince: number | undefined;
  retryAt = 0;
  /** A reader's verdict goes with it, but a dropped counter must stay unread after a fault. */
  spoilt: Problem | undefined;
  listedAt = 0;
  dormant = false;
  processesAt = -Infinity;
  readonly readers = new Map<Unit, SensorReader>();
  warnings: Problem[] = [];

  constructor(found: FoundCard, index: number) {
    this.found = found;
    this.index = index;
  }
}

/** The host's cards: opens them, polls those that are wanted, and retries each that fails apart from the rest. */
export class Cards {
  readonly #backend: Backend;
  readonly #cards: Card[];
  #changed = true;

  constructor(backend: Backend) {
    this.#backend = backend;
    this.#cards = backend.cards.map((found, index) => new Card(found, index));
  }

  /** A card is left alone until it is admitted. */
  admit(index: number): void {
    const card = this.#cards[index];
    if (card) card.admitted = true;
  }

  get readers(): SensorReader[] {
    return this.#cards.flatMap((card) => [...card.readers.values()]);
  }

  /** The fault, if all of some vendor's cards that we may use have had one for `millis`, and no other is being read. */
  commonFault(millis: number): Problem | undefined {
    const usable = this.#cards.filter((card) => card.fault?.code !== 'no_permission');
    const failed = (card: Card): boolean => now() - (card.failingSince ?? Infinity) > millis;
    const first = usable.find(failed);
    const counts = (card: Card): boolean => card.found.vendor === first?.found.vendor || card.readers.size > 0;
    return first && usable.filter(counts).every(failed) ? first.fault : undefined;
  }

  /** The cards' states, if they have changed since this was last asked. */
  takeChanges(): CardState[] | undefined {
    if (!this.#changed) return undefined;
    this.#changed = false;
    return this.#cards.map(({ index, found, devices, fault, board, warnings }) => ({
      index,
      vendor: found.vendor,
      devices,
      fault,
      pending: !board && !fault,
      warnings,
    }));
  }

  openDue(): void {
    for (const card of this.#cards) {
      if (card.board && now() - card.listedAt >= RELIST_MILLIS) this.#relist(card, card.board);
      if (!card.admitted || card.board || now() < card.retryAt) continue;
      try {
        card.board = card.found.open(card.index);
        card.devices = card.board.units.map(({ device }) => device);
        card.listedAt = now();
        this.#changed = true;
      } catch (error) {
        this.#fail(card, problemOf(error, 'driver_error'));
      }
    }
  }

  /** Makes a reader for each device in the plan, and tells it its pace. */
  follow(plan: Plan): void {
    for (const { board, readers } of this.#cards) {
      for (const unit of readers.keys())
        if (!plan[unit.device.uuid] || !board?.units.includes(unit)) readers.delete(unit);
      for (const unit of board?.units ?? []) {
        const wanted = plan[unit.device.uuid];
        if (!wanted) continue;
        const reader = readers.get(unit) ?? new SensorReader(unit.device, unit.sensors, now, cpuMillis);
        readers.set(unit, reader);
        reader.pace = wanted.pace;
      }
    }
  }

  poll(plan: Plan, intervalMillis: number): Reading[] {
    this.follow(plan);
    const time = now();
    return this.#cards.flatMap((card) => this.#pollCard(card, plan, (reader) => reader.isDue(time, intervalMillis)));
  }

  /** The lists that are due. Call it after a poll, which finds out what is asleep. */
  processes(plan: Plan): ProcessList[] {
    return this.#cards.flatMap((card) => {
      const wanted = [...card.readers.keys()].filter(({ device }) => plan[device.uuid]?.processes);
      if (wanted.length === 0 || card.dormant || now() - card.processesAt < LIST_MILLIS) return [];
      card.processesAt = now();
      return wanted.flatMap((unit) => listProcesses(unit, now()) ?? []);
    });
  }

  close(): void {
    for (const card of this.#cards) card.board?.close();
    this.#backend.close();
  }

  #relist(card: Card, board: Board): void {
    card.listedAt = now();
    if (!board.relist?.()) return;
    card.devices = board.units.map(({ device }) => device);
    this.#changed = true;
  }

  #pollCard(card: Card, plan: Plan, isDue: (reader: SensorReader) => boolean): Reading[] {
    const readings: Reading[] = [];
    const { spoilt } = card;
    const wanted = [...card.readers.keys()].map(({ device }) => plan[device.uuid]);
    const dormant = wanted.length > 0 && Boolean(card.board?.isDormant?.(wanted.some((one) => one?.working)));
    if (dormant && !card.dormant) {
      // What the readers have learned of the sensors will not hold after a sleep.
      card.readers.clear();
      this.follow(plan);
    }
    card.dormant = dormant;
    for (const [{ device }, reader] of card.readers) {
      const sources = plan[device.uuid]?.sources;
      if (dormant) readings.push({ uuid: device.uuid, time: roundTo(now(), 100), timing: {}, dormant });
      if (dormant || !sources || !isDue(reader)) continue;
      readings.push(reader.sample(spoilt ? sources.filter((source) => source !== 'counter') : sources));
    }
    const warnings = [...card.readers.values()]
      .flatMap((reader) => reader.warnings)
      .concat(spoilt ?? [], card.board?.warnings ?? []);
    this.#changed ||= !isDeepStrictEqual(warnings, card.warnings);
    card.warnings = warnings;
    const fault = card.board?.takeFault();
    if (fault) {
      this.#fail(card, fault);
      return [];
    }
    // A card that opens may still fail every query, so only a poll ends its fault.
    if (card.board && card.fault) {
      card.failingSince = undefined;
      card.fault = undefined;
      this.#changed = true;
    }
    return readings;
  }

  #fail(card: Card, fault: Problem): void {
    card.board?.close();
    card.board = undefined;
    card.readers.clear();
    card.spoilt = card.warnings.find(({ code }) => code === 'counter_dropped');
    card.failingSince ??= now();
    card.retryAt = now() + retryDelayMillis(now() - card.failingSince);
    this.#changed ||= card.fault?.message !== fault.message;
    card.fault = fault;
  }
}
