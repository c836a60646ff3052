import type { EnergySource } from '../model/reading.ts';
import type { Run, Stage } from '../recording/run.ts';
import type { Compared, Estimate } from './comparison.ts';

/** A line of the stage table: a stage, what lies outside them all, or the total. */
export type Row = Partial<Stage> & { name: string; kind: 'stage' | 'outside' | 'total' };
export type Figure = Exclude<keyof Stage, 'name' | 'inference'>;

const WHOLE = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });

/** Three significant figures, and never an exponent. What rounding leaves of a difference is 0. */
export function formatNumber(value: number): string {
  return (Math.abs(value) >= 100 ? WHOLE : SMALL).format(Math.abs(value) < 1e-6 ? 0 : value);
}

export const SOURCE_NAMES: Record<EnergySource, string> = {
  counter: 'the energy counter',
  power_samples: "the driver's power samples",
  instant_power: 'instant power',
  average_power: 'average power',
};

const percent = (value: number): string => (value * 100).toFixed(0);

/** For people; CSV and JSON use the keys and base units. */
export const COLUMNS: Record<Figure, { title: string; unit: string; format(value: number): string }> = {
  count: { title: 'count', unit: '', format: String },
  seconds: { title: 'time', unit: 's', format: formatNumber },
  timeShare: { title: 'of run', unit: '%', format: percent },
  busySeconds: { title: 'GPU busy', unit: 's', format: formatNumber },
  joules: { title: 'energy', unit: 'J', format: formatNumber },
  subtreeJoules: { title: 'with inner', unit: 'J', format: formatNumber },
  aboveIdleJoules: { title: 'above idle', unit: 'J', format: formatNumber },
  meanWatts: { title: 'mean', unit: 'W', format: formatNumber },
  peakWatts: { title: 'peak', unit: 'W', format: formatNumber },
  smUtilization: { title: 'SM', unit: '%', format: percent },
  memoryUtilization: { title: 'memory', unit: '%', format: percent },
  peakMemoryBytes: { title: 'peak memory', unit: 'GiB', format: (bytes) => formatNumber(bytes / 2 ** 30) },
  medianSeconds: { title: 'median', unit: 's', format: formatNumber },
  p95Seconds: { title: 'p95', unit: 's', format: formatNumber },
  medianJoules: { title: 'median', unit: 'J', format: formatNumber },
  p95Joules: { title: 'p95', unit: 'J', format: formatNumber },
  tokens: { title: 'tokens', unit: '', format: formatNumber },
  tokensPerSecond: { title: 'speed', unit: 'tokens/s', format: formatNumber },
  joulesPerToken: { title: 'per token', unit: 'J', format: formatNumber },
  memoryBytesPerToken: { title: 'memory per token', unit: 'KiB', format: (bytes) => formatNumber(bytes / 1024) },
  prefillJoules: { title: 'prefill', unit: 'J', format: formatNumber },
  decodeJoules: { title: 'decode', unit: 'J', format: formatNumber },
};

export const FIGURES = Object.keys(COLUMNS) as Figure[];

export function rowsOf({ stages, outside, total }: Run): Row[] {
  const timeShare = total.seconds > 0 ? outside.seconds / total.seconds : 0;
  const rest: Row[] =
    stages.length > 0 ? [{ name: '(outside any stage)', kind: 'outside', ...outside, timeShare }] : [];
  return [
    ...stages.map((stage): Row => ({ ...stage, kind: 'stage' })),
    ...rest,
    { name: '(total)', kind: 'total', ...total },
  ];
}

export function formatDifference(difference: number): string {
  const percent = Math.abs(difference * 100).toFixed(1);
  return `${difference < 0 && Number(percent) > 0 ? '-' : '+'}${percent} %`;
}

/** Such as `812 ± 9.1 (-12.0 %, beyond noise)`. */
export function formatEstimate(figure: Compared, { mean, spread, difference, verdict }: Estimate): string {
  const { format } = COLUMNS[figure];
  const value = spread === undefined ? format(mean) : `${format(mean)} ± ${format(spread)}`;
  if (!verdict) return value;
  return `${value} (${difference === undefined ? '' : `${formatDifference(difference)}, `}${verdict})`;
}

/** As a shell would take it. */
export function commandLine({ command }: Run): string {
  return command.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
}

export const settingsOf = ({ parameters }: Run): string[] =>
  Object.entries(parameters).map(([key, value]) => `${key}=${value}`);
