// How the live page and `top` show a GPU's processes.
import { formatNumber } from './columns.ts';
import type { LiveProcess } from './live.ts';

export const DORMANT = 'Idle, and not read so that it can sleep.';
export const PROCESS_TITLES = ['pid', 'process', 'memory', 'busy', 'above idle'];

const shown = (value: number | undefined, format: (value: number) => string): string =>
  value === undefined ? '-' : format(value);
const size = (bytes: number): string =>
  bytes < 2 ** 30 ? `${Math.ceil(bytes / 2 ** 20)} MiB` : `${formatNumber(bytes / 2 ** 30)} GiB`;

export function processCells({
  pid,
  name = '-',
  containerId,
  memoryBytes,
  utilization,
  watts,
  wattsWithIdle,
}: LiveProcess): string[] {
  return [
    String(pid),
    containerId ? `${name} (${containerId.slice(0, 12)})` : name,
    shown(memoryBytes, size),
    shown(utilization, (ratio) => `${Math.round(ratio * 100)} %`),
    shown(watts ?? wattsWithIdle, (value) => `${watts === undefined ? '*' : ''}${Math.round(value)} W`),
  ];
}

/** What goes beneath the rows. */
export function processNotes(shownProcesses: readonly LiveProcess[], omitted = 0): string[] {
  const withIdle = shownProcesses.some(({ wattsWithIdle }) => wattsWithIdle !== undefined);
  return [
    ...(omitted > 0 ? [`${omitted} more not shown.`] : []),
    ...(withIdle ? ['* Includes idle power, which is not known until the card has been idle.'] : []),
  ];
}
