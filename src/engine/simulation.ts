import { SIMULATED_DEVICE, SimulatedCard } from '../backends/simulated/card.ts';
import { Load } from '../backends/simulated/load.ts';
import type { Terms } from '../ledger/terms.ts';
import type { Clock } from '../model/clock.ts';
import { LIST_MILLIS } from '../model/processes.ts';
import { TENTATIVE } from '../model/ranks.ts';
import type { Reading } from '../model/reading.ts';
import type { Source, SourceListener } from '../poller/client/source.ts';
import type { Interest } from '../poller/protocol/messages.ts';
import { nextPollTime, SensorReader } from '../sensing/sensor-reader.ts';

/** The card has been idle for this long at the start, so that the very first span is measured. */
const PAST_MILLIS = 600;

/**
 * A GPU that works while a claim is open, and harder while a stream awaits its first token. Its polls are worked out
 * afterwards, so a blocked event loop loses none.
 */
export class Simulation implements Source {
  readonly restarts = 0;
  readonly #interest: Interest;
  readonly #listener: SourceListener;
  readonly #load = new Load();
  readonly #prefill = new Load();
  readonly #reader: SensorReader;
  readonly #clock: Clock;
  #pollAt: number;
  #polledAt = -Infinity;
  #listedAt = -Infinity;
  #stopPolling: (() => void) | undefined;

  constructor(interest: Interest, listener: SourceListener, clock: Clock) {
    this.#clock = clock;
    this.#pollAt = clock.now() - PAST_MILLIS;
    this.#interest = interest;
    this.#listener = listener;
    const pollTime = (): number => this.#pollAt;
    this.#reader = new SensorReader(SIMULATED_DEVICE, new SimulatedCard(this.#load, this.#prefill, pollTime), pollTime);
  }

  start(): void {
    const groups = [undefined, ...this.#interest.serverDevices].map(() => [SIMULATED_DEVICE.uuid]);
    this.#listener.onInventory({ devices: [SIMULATED_DEVICE], groups, failed: [], warnings: [] });
    this.#stopPolling = this.#clock.every(this.#interest.pollIntervalMillis, () => this.#catchUp(), false);
    this.#catchUp();
  }

  change(claim: object, time: number, terms: Terms | undefined): void {
    const at = Math.max(time, this.#polledAt);
    this.#load.set(claim, at, terms !== undefined && terms.rank !== TENTATIVE);
    this.#prefill.set(claim, at, terms?.prefill?.longestMillis !== undefined);
  }

  late(): void {}

  returned(): void {}

  exit(): void {
    this.#catchUp();
  }

  async stop(): Promise<void> {
    this.#stopPolling?.();
  }

  #catchUp(): void {
    const { sources, pollIntervalMillis } = this.#interest;
    while (this.#pollAt <= this.#clock.now()) {
      const time = this.#pollAt;
      const reading = this.#reader.sample(sources);
      this.#polledAt = time;
      this.#pollAt = nextPollTime([this.#reader], time, pollIntervalMillis, Math.random);
      for (const load of [this.#load, this.#prefill]) load.forgetBefore(time - 3000);
      this.#listener.onTick({ time, readings: [reading] });
      if (this.#interest.processes && time - this.#listedAt >= LIST_MILLIS) this.#list(reading);
    }
  }

  /** This process is the only one on the card. */
  #list({ uuid, time, memoryUsedBytes: memoryBytes }: Reading): void {
    const utilization = this.#load.share(time, LIST_MILLIS);
    this.#listedAt = time;
    const processes = [{ pid: process.pid, name: 'simulated-model', memoryBytes, utilization }];
    this.#listener.onProcesses?.([{ uuid, time, processes }]);
  }
}
