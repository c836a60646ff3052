// Lays out one frame. Pure.
import { formatNumber } from '../../report/columns.ts';
import type { Live, LiveGpu, LiveSample } from '../../report/live.ts';
import { DORMANT, PROCESS_TITLES, processCells, processNotes } from '../../report/process-table.ts';
import { clip, fit, sparkline, spread, wrap } from './text.ts';

const HISTORY_MILLIS = 60_000;
/** A figure is the mean of this long, since one reading of a bursty load says little. */
const MEAN_MILLIS = 1000;
/** A gauge's name and figure, which leave 60 of 80 columns to its minute. */
const LABEL_COLUMNS = 20;
/** Cards are drawn small rather than leave fewer rows than this to the processes. */
const PROCESS_ROWS = 5;

export interface Screen {
  columns: number;
  /** Infinity where the frame may scroll. */
  rows: number;
  colour: boolean;
}

const STYLES = { strong: 1, faint: 2, alarm: 31, memory: 32, power: 33, compute: 36 };
type Paint = (style: keyof typeof STYLES, text: string) => string;

type Field = Exclude<keyof LiveSample, 'time'>;
interface Gauge {
  name: string;
  style: keyof typeof STYLES;
  figure: string;
  history(width: number): string;
}

/** The mean of each of `count` equal stretches, the last of which ends at `end`. */
function means(
  samples: readonly LiveSample[],
  field: Field,
  end: number,
  millis: number,
  count: number,
): (number | undefined)[] {
  const sums = Array.from({ length: count }, () => ({ total: 0, samples: 0 }));
  for (const { time, [field]: value } of samples) {
    const sum = sums[count - 1 - Math.floor(((end - time) * count) / millis)];
    if (!sum || value === undefined) continue;
    sum.total += value;
    sum.samples++;
  }
  return sums.map((sum) => (sum.samples > 0 ? sum.total / sum.samples : undefined));
}

function gaugesOf({ samples, readAt = 0, powerLimitWatts: limit, activitySource }: LiveGpu): Gauge[] {
  const gauge = (
    name: string,
    style: Gauge['style'],
    field: Field,
    top: number,
    format: (value: number) => string,
  ): Gauge => {
    const [latest] = means(samples, field, readAt, MEAN_MILLIS, 1);
    return {
      name,
      style,
      figure: latest === undefined ? '-' : format(latest),
      history(width) {
        const count = Math.min(width, HISTORY_MILLIS / MEAN_MILLIS);
        // Stretches that keep their edges keep their bars from one frame to the next.
        const step = HISTORY_MILLIS / count;
        return sparkline(means(samples, field, Math.ceil(readAt / step) * step, HISTORY_MILLIS, count), top);
      },
    };
  };
  const percent = (ratio: number): string => `${Math.round(100 * ratio)} %`;
  const highest = limit ?? samples.reduce((most, { watts = 0 }) => Math.max(most, watts), 0);
  const power = (watts: number): string => `${Math.round(watts)}${limit ? `/${Math.round(limit)}` : ''} W`;
  // Without GPM the figures are shares of time, and must not pass for shares of the hardware.
  const [compute, memory] = activitySource === 'gpm' ? ['SM', 'DRAM'] : ['busy', 'mem busy'];
  return [
    gauge('power', 'power', 'watts', highest, power),
    gauge(compute, 'compute', 'smUtilization', 1, percent),
    gauge(memory, 'memory', 'memoryUtilization', 1, percent),
  ];
}

function factsOf({ celsius, memoryUsedBytes: used, memoryTotalBytes: total, claims }: LiveGpu): string {
  const gibibytes = (bytes: number): string => formatNumber(bytes / 2 ** 30);
  return [
    ...(celsius === undefined ? [] : [`${Math.round(celsius)} °C`]),
    ...(used === undefined ? [] : [`${gibibytes(used)}${total ? `/${gibibytes(total)}` : ''} GiB`]),
    `${claims} call${claims === 1 ? '' : 's'}`,
  ].join('  ');
}

/** Why it has no figures, if it has none. Old ones would pass for the present. */
function silenceOf({ up, dormant, readAt }: LiveGpu, { time, gapMillis }: Live): string | undefined {
  if (!up) return 'It cannot be read now.';
  if (readAt === undefined) return 'No reading yet.';
  if (time - readAt > gapMillis) return `No reading for ${Math.round((time - readAt) / 1000)} s.`;
  return dormant ? DORMANT : undefined;
}

function cardLines(gpu: LiveGpu, live: Live, columns: number, small: boolean, paint: Paint): string[] {
  const silence = silenceOf(gpu, live);
  const [title, facts] = spread(`GPU ${gpu.index}  ${gpu.name}`, silence ? '' : factsOf(gpu), columns);
  const heading = paint('strong', title) + facts;
  if (silence) return [heading, clip(`  ${silence}`, columns)];
  const reasons = gpu.throttleReasons.join(', ').replaceAll('_', ' ');
  const throttle = reasons ? [paint('alarm', clip(`  throttled: ${reasons}`, columns))] : [];
  const draw = ({ name, style, figure, history }: Gauge, width: number, label: number): string => {
    const text = clip(`  ${name} ${figure.padStart(label - name.length - 4)} `, width);
    const room = width - text.length;
    return text + (room > 0 ? paint(style, history(room).padEnd(small ? room : 0)) : '');
  };
  const gauges = gaugesOf(gpu);
  const drawn = small
    ? [
        gauges
          .map((one) => draw(one, Math.floor(columns / 3), one.name.length + (one.style === 'power' ? 13 : 9)))
          .join(''),
      ]
    : gauges.map((one) => draw(one, columns, LABEL_COLUMNS));
  return [heading, ...drawn, ...throttle];
}

/** With too few rows for all, the busiest of the host are kept. */
function processLines({ gpus }: Live, columns: number, rows: number, paint: Paint): string[] {
  const all = gpus.flatMap(({ index, processes = [] }) => processes.map((one) => ({ ...one, index })));
  if (all.length === 0)
    return gpus.some(({ processes }) => processes) ? [clip('No process is on a GPU.', columns)] : [];
  const omitted = gpus.reduce((sum, { omittedProcesses = 0 }) => sum + omittedProcesses, 0);
  const fits = 1 + all.length + processNotes(all, omitted).length <= rows;
  const room = fits ? all.length : Math.max(0, rows - 1 - processNotes(all, 1).length);
  const busiest = new Set(all.toSorted((a, b) => (b.utilization ?? 0) - (a.utilization ?? 0)).slice(0, room));
  const kept = all.filter((one) => busiest.has(one));
  const line = (gpu: string, [pid = '', name = '', memory = '', busy = '', power = '']: string[]): string => {
    const figures = `${memory.padStart(9)}${busy.padStart(7)}${power.padStart(12)}`;
    const start = `${gpu.padStart(3)} ${pid.padStart(8)}  `;
    return clip(start + fit(name, Math.max(8, columns - start.length - figures.length)) + figures, columns);
  };
  return [
    paint('faint', line('GPU', PROCESS_TITLES)),
    ...kept.map((one) => line(String(one.index), processCells(one))),
    ...processNotes(kept, omitted + all.length - kept.length).map((note) => paint('faint', clip(note, columns))),
  ];
}

/** No line is wider than the screen, and there are no more than it has rows. */
export function frame(live: Live, [title, hint]: [string, string], { columns, rows, colour }: Screen): string[] {
  const paint: Paint = (style, text) => (colour ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text);
  const [left, right] = spread(`${live.simulated ? 'SIMULATED  ' : ''}${title}`, hint, columns);
  const status = live.state === 'starting' ? 'Starting.' : live.reason?.message;
  const header = [left + paint('faint', right), ...(status ? wrap(status, columns) : [])];
  const warnings = live.warnings.flatMap(({ message }) => wrap(message, columns)).map((line) => paint('alarm', line));

  const cards = (small: boolean): string[] =>
    live.gpus.flatMap((gpu) => [...(small ? [] : ['']), ...cardLines(gpu, live, columns, small, paint)]);
  const wanted = Math.min(PROCESS_ROWS, 1 + processLines(live, columns, Infinity, paint).length);
  const large = cards(false);
  const upper = [...header, ...(header.length + large.length + wanted <= rows ? large : cards(true))];
  const below = rows - upper.length;
  const forProcesses = Math.max(Math.min(wanted, below), below - (warnings.length && warnings.length + 1)) - 1;
  const lower = [processLines(live, columns, forProcesses, paint), warnings].flatMap((part) =>
    part.length > 0 ? ['', ...part] : [],
  );
  const lines = [...upper, ...lower];
  if (lines.length <= rows) return lines;
  return [...lines.slice(0, rows - 1), paint('faint', clip('More needs a taller window, or --once.', columns))];
}
