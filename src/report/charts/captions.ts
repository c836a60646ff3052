import type { Problem } from '../../model/problems.ts';
import type { Device } from '../../model/reading.ts';
import type { ActivitySource } from '../../model/sensor-choice.ts';
import type { Run } from '../../recording/run.ts';
import { formatNumber } from '../columns.ts';
import type { Band } from './plot.ts';

export const SIMULATED = 'Simulated GPU: these figures are not measurements.';
export const INCOMPLETE = 'The recording stops short of the end of the run.';

/** Before Hopper a card tells only whether it was busy, not how much of it was. */
export function activityNames(source: ActivitySource | undefined): { axis: string; sm: string; memory: string } {
  return source === 'gpm'
    ? { axis: 'Utilisation (%)', sm: 'SM activity', memory: 'memory bandwidth' }
    : { axis: 'Share of time busy (%)', sm: 'GPU busy', memory: 'memory busy' };
}

/** These two list ids, such as `power_cap`, for programs to match. */
export function inWords({ code, message }: Problem): string {
  return code === 'outage' || code === 'throttled' ? message.replaceAll('_', ' ') : message;
}

/** Such as `12 s` or `3 min 5 s`. */
export function age(millis: number): string {
  const seconds = Math.max(0, Math.round(millis / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

export const runTitle = ({ label, command }: Run): string => label ?? command.join(' ');

/** MIG instances share their board's index, so they are told apart by their UUIDs. */
export function gpuName({ index, uuid }: Device): string {
  return uuid.startsWith('MIG-') ? `GPU ${index} ${uuid.slice(0, 10)}` : `GPU ${index}`;
}

export function cardNames(devices: readonly Device[]): string {
  const names = [...new Set(devices.map(({ name }) => name))];
  const counted = names.map((name) => {
    const count = devices.filter((device) => device.name === name).length;
    return count > 1 ? `${count} × ${name}` : name;
  });
  return counted.join(', ') || 'no GPU';
}

/** The value with its unit, or nothing where there is no value, for spreading into a list. */
export function quantity(value: number | undefined, unit: string): string[] {
  return value === undefined ? [] : [`${formatNumber(value)} ${unit}`];
}

export const bandName = ({ name, count }: Band): string => (count > 1 ? `${name} and ${count - 1} more` : name);

export function bandFigures({ from, to, joules, meanWatts }: Band): string[] {
  return [...quantity(to - from, 's'), ...quantity(joules, 'J'), ...quantity(meanWatts, 'W')];
}
