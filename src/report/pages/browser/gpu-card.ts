import { age, gpuName, quantity } from '../../charts/captions.ts';
import { liveChart, MEAN_SECONDS, type Moment } from '../../charts/live-chart.ts';
import { formatNumber } from '../../columns.ts';
import { LIVE_MILLIS, type LiveGpu } from '../../live.ts';
import { DORMANT, PROCESS_TITLES, processCells, processNotes } from '../../process-table.ts';
import { element, showNotices } from './dom.ts';
import { type Mounted, mount } from './mount.ts';

/** The mean at the left edge needs the readings before it. */
const KEPT_MILLIS = LIVE_MILLIS + MEAN_SECONDS * 1000;

function outOf(used: number | undefined, limit: number | undefined, unit: string, scale = 1): string[] {
  if (used === undefined) return [];
  return quantity(used / scale, limit === undefined ? unit : `of ${formatNumber(limit / scale)} ${unit}`);
}

/** Old values would pass for present ones, so a card that is `silentMillis` behind shows that in their place. */
function readings(gpu: LiveGpu, silentMillis: number | undefined): HTMLElement[] {
  const sensors: [string, string[]][] = [
    ['Power', outOf(gpu.samples.findLast(({ watts }) => watts !== undefined)?.watts, gpu.powerLimitWatts, 'W')],
    ['Temperature', quantity(gpu.celsius, '°C')],
    ['Memory', outOf(gpu.memoryUsedBytes, gpu.memoryTotalBytes, 'GiB', 2 ** 30)],
  ];
  const terms: typeof sensors =
    silentMillis === undefined
      ? [...sensors, ['Claims in flight', [String(gpu.claims)]]]
      : [['Last reading', [Number.isFinite(silentMillis) ? `${age(silentMillis)} ago` : 'none yet']]];
  return terms.flatMap(([term, values]) =>
    values.map((value) => element('div', '', element('dt', '', term), element('dd', '', value))),
  );
}

function processTable({ processes = [], omittedProcesses }: LiveGpu): HTMLElement[] {
  if (processes.length === 0) return [];
  const row = (tag: string, cells: string[]): HTMLElement =>
    element('tr', '', ...cells.map((cell) => element(tag, '', cell)));
  return [
    element('table', '', row('th', PROCESS_TITLES), ...processes.map((one) => row('td', processCells(one)))),
    ...processNotes(processes, omittedProcesses).map((note) => element('p', 'muted', note)),
  ];
}

function trouble({ up, dormant, throttleReasons }: LiveGpu, stale: boolean): string[] {
  if (!up) return ['This GPU cannot be read now.'];
  if (dormant) return [DORMANT];
  return throttleReasons.length > 0 && !stale ? [`Throttled: ${throttleReasons.join(', ').replaceAll('_', ' ')}.`] : [];
}

/** One GPU on the live page, with the readings that it has been sent so far. */
export class GpuCard {
  readonly #section: HTMLElement;
  readonly #readings = element('dl', '');
  readonly #processes = element('div', 'processes');
  readonly #notices = element('div', '');
  readonly #mounted: Mounted;
  #gpu: LiveGpu;
  #now: Moment = { time: 0, gapMillis: 0 };

  constructor(parent: HTMLElement, gpu: LiveGpu) {
    const chart = element('div', '');
    chart.role = 'img';
    chart.ariaLabel = `Power and utilisation of ${gpuName(gpu)}`;
    this.#gpu = { ...gpu, samples: [] };
    this.#section = element(
      'section',
      'gpu',
      element('h2', '', `${gpuName(gpu)} · ${gpu.name}`),
      this.#readings,
      chart,
      this.#processes,
      this.#notices,
    );
    parent.append(this.#section);
    this.#mounted = mount(chart, (width, theme) => liveChart(this.#gpu, this.#now, width, theme));
  }

  /** @param stale its readings have stopped coming, for whatever reason. */
  update(gpu: LiveGpu, now: Moment, stale: boolean): void {
    const known = this.#gpu.samples;
    const last = known.at(-1)?.time ?? 0;
    const samples = [...known, ...gpu.samples.filter(({ time }) => time > last)];
    this.#gpu = { ...gpu, samples: samples.filter(({ time }) => time >= now.time - KEPT_MILLIS) };
    this.#now = now;
    this.#section.classList.toggle('stale', stale);
    this.#readings.replaceChildren(...readings(this.#gpu, stale ? now.time - (gpu.readAt ?? -Infinity) : undefined));
    this.#processes.replaceChildren(...(stale ? [] : processTable(gpu)));
    showNotices(this.#notices, trouble(gpu, stale));
    this.#mounted.redraw();
  }

  remove(): void {
    this.#mounted.remove();
    this.#section.remove();
  }
}
