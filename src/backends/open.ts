import { ProblemError, problem } from '../model/problems.ts';
import type { Backend, OpenBackend } from './backend.ts';
import { openNvml } from './nvml/backend.ts';

/** Cards are numbered in this order. */
const BACKENDS: readonly OpenBackend[] = [openNvml];

/** Every vendor's cards as one backend. With no card at all, throws what the first to fail threw. */
export const openBackends: OpenBackend = (options, calls) => {
  const opened: Backend[] = [];
  let failure: unknown;
  for (const open of BACKENDS) {
    try {
      opened.push(open(options, calls));
    } catch (error) {
      failure ??= error;
    }
  }
  const cards = opened.flatMap((backend) => backend.cards);
  if (cards.length === 0) throw failure ?? new ProblemError(problem('no_devices', 'The driver finds no GPU'));
  return {
    cards,
    libraryPath: opened.find(({ libraryPath }) => libraryPath)?.libraryPath,
    close() {
      for (const backend of opened) backend.close();
    },
  };
};
