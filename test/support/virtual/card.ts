import type { DeviceInfo, Sensors, ThrottleReason } from '../../../src/model/reading.ts';

const GIB = 2 ** 30;

/** The stand-in's default card, in the words of a reading. Any setting but `idleWatts` can change during a test. */
const DEFAULTS = {
  name: 'NVIDIA GeForce RTX 4090',
  idleWatts: 60,
  limitWatts: 450,
  /** How often the counter and both power readings update. */
  periodMillis: 100,
  phaseMillis: 37,
  utilizationPeriodMillis: 200,
  /** The largest relative error of a power reading. */
  noise: 0.005,
  /** The sensors that have nothing to say. */
  lacks: [] as (keyof Sensors)[],
  gpm: false,
  memoryUsedBytes: 8 * GIB,
  celsius: 55,
  throttleReasons: [] as ThrottleReason[],
  correctedErrors: 0,
  migInstances: 0,
  /** The instance that the load runs on. */
  migBusyInstance: 0,
};

export type CardSettings = Partial<typeof DEFAULTS>;

export interface Job {
  start: number;
  /** Infinity while it runs. */
  end: number;
  watts: number;
  utilization: number;
}

/** A card whose sensors lag as real ones do. Overlapping jobs draw what the hungriest draws. */
export class VirtualCard {
  readonly index: number;
  readonly uuid: string;
  readonly settings: typeof DEFAULTS;
  readonly #epoch: number;
  readonly #running = new Set<Job>();
  /** Each change of load, with the sums up to it. */
  readonly #levels: { time: number; watts: number; utilization: number; joules: number; busyMillis: number }[];

  constructor(index: number, settings: CardSettings, epoch: number) {
    this.index = index;
    this.uuid = `GPU-a${index}b1c2d3`;
    this.settings = { ...DEFAULTS, ...settings };
    this.#epoch = epoch;
    this.#levels = [{ time: epoch, watts: this.settings.idleWatts, utilization: 0, joules: 0, busyMillis: 0 }];
  }

  /** Call when a job starts, and again once it has its end. */
  note(job: Job) {
    const ended = job.end !== Infinity;
    if (ended) this.#running.delete(job);
    else this.#running.add(job);
    const time = ended ? job.end : job.start;
    const level = { time, watts: this.settings.idleWatts, utilization: 0, ...this.#sumsAt(time) };
    for (const { watts, utilization } of this.#running) {
      level.watts = Math.max(level.watts, watts);
      level.utilization = Math.max(level.utilization, utilization);
    }
    this.#levels.push(level);
  }

  trueJoules(from: number, to: number) {
    return this.#sumsAt(to).joules - this.#sumsAt(from).joules;
  }

  /** The board, then its MIG instances, with sensors that answer as of `time()`. */
  units(time: () => number): { device: DeviceInfo; sensors: Sensors }[] {
    const { index, uuid, settings } = this;
    const common = { index, name: settings.name, driverVersion: '595.45.04' };
    const migEnabled = settings.migInstances > 0;
    const board = { ...common, uuid, averageWindowMillis: 1000, peakBytesPerSecond: 1e12, migEnabled };
    const instances = Array.from({ length: settings.migInstances }, (_, slot) => {
      const mig = { boardUuid: uuid, slot, gpuInstanceId: slot + 1 };
      const device = { ...common, uuid: `MIG-virtual-${index}-${slot}`, averageWindowMillis: 0, mig };
      const sensors = this.#sensors(time, slot === settings.migBusyInstance);
      const lacking = without(sensors, () => ['energyJoules', 'instantWatts', 'averageWatts', 'utilization']);
      return { device, sensors: { ...lacking, conditions: () => ({}), slow: () => ({}) } };
    });
    const lacks = (): (keyof Sensors)[] => (migEnabled ? [...settings.lacks, 'utilization', 'gpm'] : settings.lacks);
    return [{ device: board, sensors: without(this.#sensors(time, true), lacks) }, ...instances];
  }

  #sensors(time: () => number, loaded: boolean): Sensors {
    const { settings } = this;
    const origin = this.#epoch + settings.phaseMillis;
    const updates = (period: number) => Math.floor((time() - origin) / period);
    const updated = (period: number) => origin + updates(period) * period;
    const busy = (from: number, to: number) =>
      loaded ? (this.#sumsAt(to).busyMillis - this.#sumsAt(from).busyMillis) / (to - from) : 0;
    const watts = (window: number) => {
      const at = updated(settings.periodMillis);
      const wobble = Math.sin(updates(settings.periodMillis) * 2.399963 + this.index + window);
      return Math.round((this.trueJoules(at - window, at) / window) * 1e6 * (1 + settings.noise * wobble)) / 1000;
    };
    let gpmAt = time();
    return {
      energyJoules: () => Math.round(4.2e12 + this.#sumsAt(updated(settings.periodMillis)).joules * 1000) / 1000,
      instantWatts: () => watts(settings.periodMillis),
      averageWatts: () => watts(1000),
      utilization: () => {
        const at = updated(settings.utilizationPeriodMillis);
        const share = busy(at - settings.utilizationPeriodMillis, at);
        return { utilization: Math.round(100 * share) / 100, memoryUtilization: Math.round(60 * share) / 100 };
      },
      memory: () => ({
        memoryUsedBytes: settings.memoryUsedBytes,
        memoryFreeBytes: 23.75 * GIB - settings.memoryUsedBytes,
        memoryTotalBytes: 24 * GIB,
      }),
      gpm: () => {
        const from = gpmAt;
        gpmAt = time();
        if (!settings.gpm || gpmAt - from <= 100) return undefined;
        const share = busy(from, gpmAt);
        return { smUtilization: 0.8 * share, dramUtilization: 0.5 * share, smOccupancy: 0.3 * share };
      },
      conditions: () => ({
        temperatureCelsius: settings.celsius,
        smClockHertz: 2520e6,
        memoryClockHertz: 10501e6,
        throttleReasons: settings.throttleReasons,
      }),
      slow: () => ({
        powerLimitWatts: settings.limitWatts,
        fanSpeedRatio: 0.4,
        correctedErrors: settings.correctedErrors,
        uncorrectedErrors: 0,
        encoderUtilization: 0.02,
        decoderUtilization: 0.03,
      }),
    };
  }

  #sumsAt(time: number) {
    const level = this.#levels.findLast((each) => each.time <= time) ?? this.#levels[0];
    return {
      joules: level.joules + (level.watts * (time - level.time)) / 1000,
      busyMillis: level.busyMillis + level.utilization * (time - level.time),
    };
  }
}

function without(sensors: Sensors, lacks: () => (keyof Sensors)[]): Sensors {
  const reads = Object.entries(sensors).map(([name, read]) => [
    name,
    () => (lacks().includes(name as keyof Sensors) ? undefined : read()),
  ]);
  return Object.fromEntries(reads);
}
