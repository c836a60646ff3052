import type { Amount, LateNotice, Terms } from '../../ledger/terms.ts';
import type { Problem } from '../../model/problems.ts';
import type { Pace } from '../../model/reading.ts';
import { PollerClient, type PollerClientOptions } from './poller-client.ts';
import type { Source, SourceListener } from './source.ts';

/** The poller that was asked for, with a private one standing in for as long as that cannot be shared. */
export class RejoiningSource implements Source {
  readonly #options: PollerClientOptions;
  readonly #listener: SourceListener;
  readonly #wanted: PollerClient;
  #standIn: PollerClient | undefined;
  #earlierRestarts = 0;
  #need: [pace: Pace, working: boolean] = ['claimed', true];

  constructor(options: PollerClientOptions, listener: SourceListener) {
    this.#options = options;
    this.#listener = listener;
    this.#wanted = new PollerClient(options, {
      onInventory: (inventory) => {
        // A shared poller that can read nothing is no better than one of our own that can.
        if (this.#standIn && inventory.reason) return;
        this.#dismissStandIn();
        listener.onInventory(inventory);
      },
      onTick: (tick) => {
        if (!this.#standIn) listener.onTick(tick);
      },
      onProcesses: (lists) => {
        if (!this.#standIn) listener.onProcesses?.(lists);
      },
      onDown: (cause) => {
        if (cause.code === 'not_shared') this.#useStandIn(cause);
        else if (!this.#standIn) listener.onDown(cause);
      },
      onWarning: (warning) => listener.onWarning(warning),
    });
  }

  get restarts(): number {
    return this.#wanted.restarts + this.#earlierRestarts + (this.#standIn?.restarts ?? 0);
  }

  start(): void {
    this.#wanted.start();
  }

  change(claim: object, time: number, terms: Terms | undefined): void {
    this.#wanted.change(claim, time, terms);
  }

  pace(pace: Pace, working: boolean): void {
    this.#need = [pace, working];
    this.#wanted.pace(pace, working);
    this.#standIn?.pace(pace, working);
  }

  late(notice: LateNotice): void {
    this.#wanted.late(notice);
  }

  returned(uuid: string, amount: Amount): void {
    this.#wanted.returned(uuid, amount);
  }

  outstanding(amounts: Record<string, Amount>): void {
    this.#wanted.outstanding(amounts);
  }

  exit(): void {
    this.#wanted.exit();
    this.#standIn?.exit();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#wanted.stop(), this.#standIn?.stop()]);
  }

  #useStandIn(warning: Problem): void {
    if (this.#standIn) return;
    this.#listener.onWarning(warning);
    this.#standIn = new PollerClient({ ...this.#options, poller: { role: 'private' } }, this.#listener);
    this.#standIn.pace(...this.#need);
    this.#standIn.start();
  }

  #dismissStandIn(): void {
    this.#earlierRestarts += this.#standIn?.restarts ?? 0;
    void this.#standIn?.stop();
    this.#standIn = undefined;
  }
}
