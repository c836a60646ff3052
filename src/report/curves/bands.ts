import type { Curves, PackedBand } from '../charts/plot.ts';
import { found } from '../findings.ts';
import type { Replay } from '../replay.ts';

/** About 4 MB of a page. */
export const MAX_BANDS = 100_000;

type Occurrences = Replay['occurrences'];

/**
 * Numbers the groups. Stages are one group if both their starts and their ends fall in the same steps of time, and all
 * or none have stages inside. With a step of 0 each stands alone. They must come in order of start.
 */
function grouping(stepMillis: number): (start: number, end: number, innermost: boolean) => number {
  const open = new Map<number, number>();
  let [step, count] = [Number.NaN, 0];
  return (start, end, innermost) => {
    if (stepMillis === 0) return count++;
    if (Math.floor(start / stepMillis) !== step) open.clear();
    step = Math.floor(start / stepMillis);
    const key = 2 * Math.floor(end / stepMillis) + Number(innermost);
    if (!open.has(key)) open.set(key, count++);
    return open.get(key) ?? 0;
  };
}

function fits(occurrences: Occurrences, stepMillis: number, most: number): boolean {
  const groupOf = grouping(stepMillis);
  for (const { start, end, hasChildren } of occurrences) if (groupOf(start, end, !hasChildren) >= most) return false;
  return true;
}

const seconds = (millis: number): number => Math.round(millis * 10) / 10_000;
const rounded = (value: number | undefined): number | null => (value === undefined ? null : +value.toPrecision(6));

/** A band for each occurrence of a stage. Where there are too many, neighbours share one: none is left out. */
export function packBands(occurrences: Occurrences, origin: number, most = MAX_BANDS): Pick<Curves, 'names' | 'bands'> {
  let stepMillis = 0;
  while (!fits(occurrences, stepMillis, most)) stepMillis = Math.max(10, 2 * stepMillis);
  const groupOf = grouping(stepMillis);
  const names = new Map<string, number>();
  const bands: PackedBand[] = [];
  for (const { name, start, end, hasChildren, findings } of occurrences) {
    const subtreeJoules = found(findings, 'subtreeJoules');
    const group = bands[groupOf(start, end, !hasChildren)];
    const to = seconds(end - origin);
    if (group) {
      // Enclosing stages may hold each other, so their energy does not add up.
      const joules =
        hasChildren || group[4] === null || subtreeJoules === undefined ? undefined : group[4] + subtreeJoules;
      group.splice(2, 5, Math.max(group[2], to), group[3], rounded(joules), null, group[6] + 1);
      continue;
    }
    const index = names.get(name) ?? names.size;
    names.set(name, index);
    const figures = [rounded(subtreeJoules), rounded(found(findings, 'meanWatts'))] as const;
    bands.push([index, seconds(start - origin), to, hasChildren ? 0 : 1, ...figures, 1]);
  }
  return { names: [...names.keys()], bands };
}
