import type { Unit } from '../../backends/backend.ts';
import { identify } from '../../backends/procfs.ts';
import type { GpuProcess, ProcessList } from '../../model/processes.ts';

/** Of one GPU. The busiest are kept, and then the largest. */
export const MAX_PROCESSES = 100;

const byUse = (a: GpuProcess, b: GpuProcess): number =>
  (b.utilization ?? 0) - (a.utilization ?? 0) || (b.memoryBytes ?? 0) - (a.memoryBytes ?? 0) || a.pid - b.pid;

/** Who is on one GPU, with names wherever those are certain. */
export function listProcesses({ device, processes: source }: Unit, time: number): ProcessList | undefined {
  if (!source) return undefined;
  const { processes, others = 0, untrusted } = source.list();
  const omitted = processes?.sort(byUse).splice(MAX_PROCESSES) ?? [];
  return {
    uuid: device.uuid,
    time,
    processes: untrusted ? processes : processes?.map((one) => ({ ...one, ...identify(one.pid) })),
    others: others === 'unknown' ? others : omitted.reduce((sum, { utilization = 0 }) => sum + utilization, others),
    omitted: omitted.length,
    untrusted,
  };
}
