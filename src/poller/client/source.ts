import type { Amount, LateNotice, Terms } from '../../ledger/terms.ts';
import type { Problem } from '../../model/problems.ts';
import type { ProcessList } from '../../model/processes.ts';
import type { Pace } from '../../model/reading.ts';
import type { Inventory, Tick } from '../protocol/messages.ts';

/** Where an engine's readings come from: a poller, or the simulation. */
export interface Source {
  /** How often a poller has been lost and found again. */
  readonly restarts: number;
  start(): void;
  /** From `time` on, a claim of this process has these terms. */
  change(claim: object, time: number, terms: Terms | undefined): void;
  /** How closely the GPUs must be watched from now on, and whether work is measured. A source whose polls cost nothing needs none. */
  pace?(pace: Pace, working: boolean): void;
  late(notice: LateNotice): void;
  returned(uuid: string, amount: Amount): void;
  /** By UUID, what open claims have taken so far. A source with no other clients has no use for it. */
  outstanding?(amounts: Record<string, Amount>): void;
  /** The process is exiting, and nothing asynchronous will run again. */
  exit(): void;
  stop(): Promise<void>;
}

export interface SourceListener {
  onInventory(inventory: Inventory): void;
  onTick(tick: Tick): void;
  onProcesses?(lists: ProcessList[]): void;
  /** No readings will come until the next inventory. */
  onDown(cause: Problem): void;
  onWarning(warning: Problem): void;
}
