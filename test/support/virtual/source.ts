import { now } from '../../../src/model/clock.ts';
import type { Problem } from '../../../src/model/problems.ts';
import type { Source, SourceListener } from '../../../src/poller/client/source.ts';
import type { Interest } from '../../../src/poller/protocol/messages.ts';
import { select } from '../../../src/poller/server/selection.ts';
import { nextPollTime, SensorReader } from '../../../src/sensing/sensor-reader.ts';
import type { VirtualCard } from './card.ts';

/** How long a poller takes to start, and a reading to arrive. */
const START_MILLIS = 60;
const LATENCY_MILLIS = 1;

/** Plays a poller with no other client: it reads on while the app is blocked, and its readings wait. */
export class VirtualSource implements Source {
  restarts = 0;
  readonly #cards: VirtualCard[];
  readonly #interest: Interest;
  readonly #listener: SourceListener;
  #readers: SensorReader[] = [];
  #pollAt = 0;
  #timer: NodeJS.Timeout | undefined;
  #seed = 1;

  constructor(cards: VirtualCard[], interest: Interest, listener: SourceListener) {
    this.#cards = cards;
    this.#interest = interest;
    this.#listener = listener;
  }

  start() {
    this.#timer = setTimeout(() => this.#open(), START_MILLIS);
  }

  /** Readings stop, and nothing says why. */
  fallSilent() {
    clearTimeout(this.#timer);
  }

  goDown(cause: Problem) {
    this.fallSilent();
    this.#listener.onDown(cause);
  }

  /** A new poller takes over. */
  comeBack() {
    this.fallSilent();
    this.restarts++;
    this.start();
  }

  exit() {}

  async stop() {
    this.fallSilent();
  }

  returned() {}

  change() {}

  late() {}

  #open() {
    this.#pollAt = now();
    const time = () => this.#pollAt;
    const boards = this.#cards.map((card) => card.units(time));
    const states = boards.map((units, index) => ({ index, devices: units.map(({ device }) => device), warnings: [] }));
    const inventory = select(states, this.#interest);
    const chosen = boards.flat().filter(({ device }) => inventory.devices.includes(device));
    this.#readers = chosen.map(({ device, sensors }) => new SensorReader(device, sensors, time));
    this.#listener.onInventory(inventory);
    this.#catchUp();
  }

  #catchUp() {
    const { sources, pollIntervalMillis } = this.#interest;
    while (this.#pollAt <= now()) {
      const time = this.#pollAt;
      const readings = this.#readers.map((reader) => reader.sample(sources));
      this.#pollAt = nextPollTime(this.#readers, time, pollIntervalMillis, this.#random);
      for (const warning of this.#readers.flatMap(({ warnings }) => warnings)) this.#listener.onWarning(warning);
      this.#listener.onTick({ time, readings });
    }
    this.#timer = setTimeout(() => this.#catchUp(), this.#pollAt + LATENCY_MILLIS - now());
  }

  readonly #random = () => {
    this.#seed = (this.#seed * 48271) % 2147483647;
    return this.#seed / 2147483647;
  };
}
