import { clamp } from '../model/numbers.ts';
import { type DeviceInfo, ENERGY_SOURCES, type EnergySource, type ThrottleReason } from '../model/reading.ts';
import { type Integrals, QUIET } from './integrals.ts';
import { Column, growth, type Totals } from './totals.ts';

/** For a card with no power sensor to take the period from. */
const ASSUMED_PERIOD_MILLIS = 200;
/** A window that ends this far behind the integrals cannot be told its peaks, which run to the present. */
const PEAK_SLACK_MILLIS = 250;

/** A sensor that spoke for less of the time than this had failed, and what it said last is not to be believed. */
const LEAST_COVER = 0.2;

/** What has to be noted as a window starts. */
export interface Opening {
  start: number;
  totals: Totals;
  busyBefore: boolean;
  periodMillis: number;
}

/** What one GPU did between two moments, whoever caused it. A figure that no sensor gave is absent. */
export interface Window {
  device: DeviceInfo;
  /** The time that all of its sensors had described, and the time that any had. */
  seenMillis: number;
  coveredMillis: number;
  /** Readings are missing for some of it. */
  partial: boolean;
  /** The sensors are too slow for a window this short. */
  coarse: boolean;
  /** `at_edges`: only in the sensor's intervals across the window's ends. */
  worked: 'inside' | 'at_edges' | 'no' | 'unknown';
  /** It was busy with no claim just before. */
  busyBefore: boolean;
  joules: number;
  /** The source that covers most of it. */
  source: EnergySource;
  meanWatts: number | undefined;
  peakWatts: number | undefined;
  idleWatts: number | undefined;
  busy: number | undefined;
  memoryBusy: number | undefined;
  /** These three come from GPM, where that covers the window and can be believed. */
  sm: number | undefined;
  dram: number | undefined;
  dramBytesPerSecond: number | undefined;
  peakBytes: number | undefined;
  leastFreeBytes: number | undefined;
  peakCelsius: number | undefined;
  throttleReasons: ThrottleReason[];
}

export function openWindow(integrals: Integrals, start: number): Opening {
  return {
    start,
    totals: integrals.totalsAt(start).slice(),
    // The work before a backdated window was heard of is its own.
    busyBefore: integrals.time - start < PEAK_SLACK_MILLIS && integrals.busyUnclaimed,
    periodMillis: integrals.power?.periodMillis ?? 0,
  };
}

function meanOf(from: Totals, to: Totals, column: number): number | undefined {
  const known = growth(from, to, column + 1);
  return known > LEAST_COVER * growth(from, to, Column.seenMillis)
    ? clamp(growth(from, to, column) / known, 0, 1)
    : undefined;
}

function workedByPower(meanWatts: number | undefined, idleWatts: number | undefined): Window['worked'] {
  if (meanWatts === undefined || idleWatts === undefined) return 'unknown';
  return meanWatts > 1.2 * idleWatts + 2 ? 'inside' : 'no';
}

/** `end` must have been passed. */
export function windowOf(integrals: Integrals, opening: Opening, end: number): Window {
  const { start, totals: from } = opening;
  const { device } = integrals;
  const to = integrals.totalsAt(end);
  let energyMillis = 0;
  let main = 0;
  for (let index = 0; index < ENERGY_SOURCES.length; index++) {
    const millis = growth(from, to, Column.sourceMillis + index);
    if (millis > growth(from, to, Column.sourceMillis + main)) main = index;
    energyMillis += millis;
  }
  const source = ENERGY_SOURCES[main] ?? 'average_power';
  const joules = growth(from, to, Column.joules);
  const seenMillis = growth(from, to, Column.seenMillis);
  const meanWatts = energyMillis > LEAST_COVER * seenMillis ? (joules * 1000) / energyMillis : undefined;
  const wholeMillis = end - start - Math.min(2, 0.01 * (end - start));

  const busy = meanOf(from, to, Column.busy);
  const sm = meanOf(from, to, Column.sm);
  const hasGpm =
    sm !== undefined &&
    growth(from, to, Column.smKnown) >= 0.9 * growth(from, to, Column.busyKnown) &&
    (sm > 0 || (busy ?? 0) <= QUIET);
  const dram = hasGpm ? meanOf(from, to, Column.dram) : undefined;
  const activity = busy ?? sm;

  const peaks = integrals.time - end <= PEAK_SLACK_MILLIS ? integrals.peaks : undefined;
  const slowest = peaks?.periodMillis.since(start) ?? 0;
  const periodMillis =
    Math.max(opening.periodMillis, slowest, integrals.power?.periodMillis ?? 0) || ASSUMED_PERIOD_MILLIS;
  const poll = peaks && integrals.nextPoll;
  const negatedFreeBytes = peaks?.negatedFreeBytes.since(start);
  const throttleReasons: ThrottleReason[] = [];
  if (peaks) for (const [reason, { until }] of integrals.throttled) if (until > start) throttleReasons.push(reason);
  const averaged = meanWatts !== undefined && source === 'average_power';
  const inside = (peaks?.busy.since(start) ?? 1) > QUIET;
  return {
    device,
    seenMillis,
    coveredMillis: Math.max(seenMillis, energyMillis),
    partial: seenMillis < wholeMillis || (integrals.joules > 0 && energyMillis < wholeMillis),
    coarse: end - start < Math.max(2 * periodMillis, device.shortestSpanMillis ?? (averaged ? Infinity : 0)),
    worked:
      activity === undefined
        ? workedByPower(meanWatts, integrals.idleWatts)
        : activity <= QUIET
          ? 'no'
          : inside
            ? 'inside'
            : 'at_edges',
    busyBefore: opening.busyBefore,
    joules,
    source,
    meanWatts,
    peakWatts: peaks && Math.max(peaks.watts.since(start) ?? 0, meanWatts ?? 0),
    idleWatts: integrals.idleWatts,
    busy,
    memoryBusy: meanOf(from, to, Column.memoryBusy),
    sm: hasGpm ? sm : undefined,
    dram,
    dramBytesPerSecond: dram === undefined || !device.peakBytesPerSecond ? undefined : dram * device.peakBytesPerSecond,
    peakBytes: peaks?.usedBytes.since(start) ?? poll?.memoryUsedBytes,
    leastFreeBytes: negatedFreeBytes === undefined ? poll?.memoryFreeBytes : -negatedFreeBytes,
    peakCelsius: peaks?.celsius.since(start) ?? poll?.temperatureCelsius,
    throttleReasons,
  };
}
