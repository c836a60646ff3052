import { nextShares, type ProcessShare } from '../ledger/process-shares.ts';
import { problem } from '../model/problems.ts';
import { LIST_MILLIS, type ProcessList } from '../model/processes.ts';
import type { Engine } from './engine.ts';

/** Who is on one GPU. */
export interface ProcessView extends Omit<ProcessList, 'processes'> {
  /** Absent if the driver will not say. */
  processes?: ProcessShare[];
  /** There was a list before this one, so it has all the figures that it will get. */
  settled: boolean;
}

/** A list waits this long for the readings of its time. */
const WAIT_MILLIS = 1.5 * LIST_MILLIS;
/** A list this old says nothing of the present, nor of the time until the next. */
const STALE_MILLIS = 5 * LIST_MILLIS;

/** Gives the processes on each GPU their shares. Only the commands that show them load this. */
export class Processes {
  readonly #engine: Pick<Engine, 'window' | 'warn'>;
  readonly #now: () => number;
  readonly #views = new Map<string, ProcessView>();
  #waiting: ProcessList[] = [];

  constructor(engine: Pick<Engine, 'window' | 'warn'>, now: () => number) {
    this.#engine = engine;
    this.#now = now;
  }

  add(lists: readonly ProcessList[]): void {
    this.#waiting.push(...lists);
    this.#settle();
    for (const { processes, untrusted } of lists) {
      if (untrusted && processes?.length)
        this.#engine.warn(problem('pids_untrusted', `Processes have no names, because ${untrusted}`));
    }
  }

  of(uuid: string): ProcessView | undefined {
    this.#settle();
    const view = this.#views.get(uuid);
    return view && this.#now() - view.time < STALE_MILLIS ? view : undefined;
  }

  #settle(): void {
    this.#waiting = this.#waiting.filter((list) => {
      const { uuid, time } = list;
      const last = this.#views.get(uuid);
      const settled = last !== undefined && time - last.time < STALE_MILLIS;
      const window = settled ? this.#engine.window(uuid, last.time, time) : undefined;
      if (settled && !window && this.#now() - time < WAIT_MILLIS) return true;
      const processes = list.processes && nextShares(last?.processes ?? [], list, window);
      this.#views.set(uuid, { ...list, processes, settled });
      return false;
    });
  }
}
