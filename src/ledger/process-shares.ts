import type { GpuProcess, ProcessList } from '../model/processes.ts';
import type { Window } from '../sensing/window.ts';

export interface ProcessShare extends GpuProcess {
  /** When it was first listed. */
  since: number;
  /** Its part of the card's energy above idle since then, and of its power above idle between the last two lists. */
  joules?: number;
  watts?: number;
  /** Its part of all the card's power, for want of an idle power to subtract. */
  wattsWithIdle?: number;
}

const keyOf = ({ pid, startedAt }: GpuProcess): string => `${pid} ${startedAt}`;

/**
 * Carries the shares of one GPU's processes on to its next list, split by their utilisation. What unlisted processes
 * did goes to nobody.
 * @param window what the GPU did since the previous list, if that is known.
 */
export function nextShares(
  before: readonly ProcessShare[],
  { processes = [], others = 0, time }: ProcessList,
  window: Pick<Window, 'meanWatts' | 'idleWatts' | 'busy' | 'coveredMillis'> | undefined,
): ProcessShare[] {
  const known = new Map(before.map((share) => [keyOf(share), share]));
  const listed = processes.reduce((sum, { utilization = 0 }) => sum + utilization, 0);
  const whole = others === 'unknown' ? Math.max(listed, window?.busy ?? NaN) : listed + others;
  return processes.map((one): ProcessShare => {
    const { since = time, joules } = known.get(keyOf(one)) ?? {};
    const share = { ...one, since, joules };
    if (window?.meanWatts === undefined || one.utilization === undefined || Number.isNaN(whole)) return share;
    const part = one.utilization && one.utilization / whole;
    if (window.idleWatts === undefined) return { ...share, wattsWithIdle: part * window.meanWatts };
    const watts = part * Math.max(0, window.meanWatts - window.idleWatts);
    return { ...share, watts, joules: (joules ?? 0) + (watts * window.coveredMillis) / 1000 };
  });
}
