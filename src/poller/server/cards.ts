import type { Backend, Board, FoundCard } from '../../backends/backend.ts';
import type { KnownCard } from '../../backends/naming.ts';
import { now } from '../../model/clock.ts';
import { type Problem, problemOf } from '../../model/problems.ts';
import type { DeviceInfo, EnergySource, Reading } from '../../model/reading.ts';
import { SensorReader } from '../../sensing/sensor-reader.ts';
import { retryDelayMillis } from '../protocol/backoff.ts';

/** What is known of one card. */
export interface CardState extends KnownCard {
  /** It has not been tried yet. */
  pending?: boolean;
  warnings: Problem[];
}

/** By UUID, the devices to read and the energy sources to read on each. */
export type Plan = Record<string, readonly EnergySource[]>;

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
  counterSpoilt = false;
  readers = new Map<string, SensorReader>();
  readonly warnings: Problem[] = [];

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

  /** The fault, if every card that we may use has had one for `millis`. */
  commonFault(millis: number): Problem | undefined {
    const usable = this.#cards.filter((card) => card.fault?.code !== 'no_permission');
    return usable.every((card) => now() - (card.failingSince ?? Infinity) > millis) ? usable[0]?.fault : undefined;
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
      if (!card.admitted || card.board || now() < card.retryAt) continue;
      try {
        card.board = card.found.open(card.index);
        card.devices = card.board.units.map(({ device }) => device);
        this.#changed = true;
      } catch (error) {
        this.#fail(card, problemOf(error, 'driver_error'));
      }
    }
  }

  poll(plan: Plan): Reading[] {
    return this.#cards.flatMap((card) => this.#pollCard(card, plan));
  }

  close(): void {
    for (const card of this.#cards) card.board?.close();
    this.#backend.close();
  }

  #pollCard(card: Card, plan: Plan): Reading[] {
    const readings: Reading[] = [];
    const { counterSpoilt } = card;
    for (const { device, sensors } of card.board?.units ?? []) {
      const sources = plan[device.uuid];
      if (!sources) {
        card.readers.delete(device.uuid);
        continue;
      }
      const reader = card.readers.get(device.uuid) ?? new SensorReader(device, sensors, now);
      card.readers.set(device.uuid, reader);
      readings.push(reader.sample(counterSpoilt ? sources.filter((source) => source !== 'counter') : sources));
      for (const warning of reader.warnings.splice(0)) {
        if (card.warnings.some(({ code }) => code === warning.code)) continue;
        card.warnings.push(warning);
        this.#changed = true;
      }
    }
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
    card.counterSpoilt = card.warnings.some(({ code }) => code === 'counter_dropped');
    card.failingSince ??= now();
    card.retryAt = now() + retryDelayMillis(now() - card.failingSince);
    this.#changed ||= card.fault?.message !== fault.message;
    card.fault = fault;
  }
}
