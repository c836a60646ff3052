import { type Problem, ProblemError, problem, problemOf } from '../model/problems.ts';
import { type Absence, type Backend, type BackendOptions, isAmong, NVIDIA, type OpenBackend } from './backend.ts';
import { openNvml } from './nvml/backend.ts';
import { openSysfs } from './sysfs/backend.ts';

/** Cards are numbered in this order. Opening one that names a vendor wakes cards, and is done only if they are wanted. */
const BACKENDS: readonly { open: OpenBackend; vendor?: string }[] = [
  { open: openNvml, vendor: NVIDIA },
  { open: openSysfs },
];

export interface HostBackend extends Backend {
  absent: Absence[];
}

/** Every vendor's cards as one backend, for each process to choose from. With none at all, throws a ProblemError. */
export function openBackends(options: BackendOptions, calls: Int32Array): HostBackend {
  const opened: Backend[] = [];
  const absent: Absence[] = [];
  let last: Problem | undefined;
  for (const { open, vendor } of BACKENDS) {
    try {
      if (!vendor || isAmong(options.vendors, vendor)) opened.push(open(options, calls));
    } catch (error) {
      last = problemOf(error, 'internal_error');
      if (vendor) absent.push({ vendor, problem: last });
    }
  }
  const cards = opened.flatMap((backend) => backend.cards);
  if (cards.length === 0) {
    const of = options.vendors ? ` of vendors [${options.vendors.join(', ')}]` : '';
    throw new ProblemError(last ?? problem('no_devices', `The drivers find no GPU${of}`));
  }
  return {
    cards,
    absent,
    libraryPath: opened.find(({ libraryPath }) => libraryPath)?.libraryPath,
    close() {
      for (const backend of opened) backend.close();
    },
  };
}
