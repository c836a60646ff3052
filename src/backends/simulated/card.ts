import { roundTo } from '../../model/numbers.ts';
import type { DeviceInfo, GpmValues, Sensors, SensorValues } from '../../model/reading.ts';
import type { Load } from './load.ts';

export const SIMULATED_DEVICE: DeviceInfo = {
  index: 0,
  uuid: 'GPU-simulated-0',
  name: 'Simulated GPU',
  driverVersion: 'simulated',
  peakBytesPerSecond: 1e12,
  averageWindowMillis: 1000,
};

const IDLE_WATTS = 60;
const LOAD_WATTS = 400;
/** Reading a prompt is bound by arithmetic and writing an answer by memory, so the first draws more. */
const PREFILL_WATTS = 620;
const GPM_LAG_MILLIS = 100;
const GIBIBYTE = 2 ** 30;

/** A GPU whose sensors lag as real ones do: power every 100 ms, utilisation every 200, and GPM 100 ms late. */
export class SimulatedCard implements Sensors {
  readonly #load: Load;
  readonly #prefill: Load;
  readonly #now: () => number;
  readonly #bornAt: number;
  #gpmAt: number;
  #counter = { at: -Infinity, joules: 0 };
  #heat = { at: 0, celsius: 38 };

  /** @param prefill the part of `load` in which it read prompts. */
  constructor(load: Load, prefill: Load, now: () => number) {
    this.#load = load;
    this.#prefill = prefill;
    this.#now = now;
    this.#bornAt = now();
    this.#gpmAt = now() - GPM_LAG_MILLIS;
    this.#heat.at = now();
  }

  energyJoules(): number {
    const at = this.#updated(100);
    // A claim that is dated back must not change a value that was already given.
    if (at > this.#counter.at) {
      const millijoules = IDLE_WATTS * (at - this.#bornAt) + this.#aboveIdle((load) => load.busyMillis(at));
      this.#counter = { at, joules: roundTo(1000 + millijoules / 1000, 1000) };
    }
    return this.#counter.joules;
  }

  instantWatts(): number {
    return this.#watts(100);
  }

  averageWatts(): number {
    return this.#watts(1000);
  }

  utilization(): SensorValues {
    const share = this.#load.share(this.#updated(200), 200);
    return { utilization: roundTo(share, 100), memoryUtilization: roundTo(0.7 * share, 100) };
  }

  memory(): SensorValues {
    const used = (this.#load.share(this.#now(), 50) > 0 ? 9.5 : 8) * GIBIBYTE;
    return { memoryUsedBytes: used, memoryFreeBytes: 24 * GIBIBYTE - used, memoryTotalBytes: 24 * GIBIBYTE };
  }

  gpm(): GpmValues {
    const time = this.#now() - GPM_LAG_MILLIS;
    const millis = Math.max(1, time - this.#gpmAt);
    const [share, reading] = [this.#load.share(time, millis), this.#prefill.share(time, millis)];
    this.#gpmAt = time;
    const part = (most: number, inPrefill = most): number => roundTo(most * share + (inPrefill - most) * reading, 1e4);
    return {
      smUtilization: part(0.86, 0.97),
      dramUtilization: part(0.62, 0.3),
      smOccupancy: part(0.41),
      tensorUtilization: part(0.33, 0.7),
      transmitBytesPerSecond: part(2e7),
      receiveBytesPerSecond: part(9e7),
    };
  }

  conditions(): SensorValues {
    const at = this.#now();
    const share = this.#load.share(at, 200);
    const { celsius } = this.#heat;
    this.#heat = { at, celsius: celsius + (38 + 34 * share - celsius) * (1 - Math.exp((this.#heat.at - at) / 8000)) };
    return {
      temperatureCelsius: Math.round(this.#heat.celsius),
      smClockHertz: share > 0 ? 1980e6 : 1200e6,
      memoryClockHertz: 2600e6,
      throttleReasons: [],
    };
  }

  slow(): SensorValues {
    return { powerLimitWatts: 650, fanSpeedRatio: 0.3, correctedErrors: 0, uncorrectedErrors: 0 };
  }

  #aboveIdle(amountOf: (load: Load) => number): number {
    return (LOAD_WATTS - IDLE_WATTS) * amountOf(this.#load) + (PREFILL_WATTS - LOAD_WATTS) * amountOf(this.#prefill);
  }

  #updated(periodMillis: number): number {
    return Math.floor(this.#now() / periodMillis) * periodMillis;
  }

  /** The ripple shows when the sensor updates, as a real one's noise does. */
  #watts(windowMillis: number): number {
    const at = this.#updated(100);
    const watts = IDLE_WATTS + this.#aboveIdle((load) => load.share(at, windowMillis));
    return roundTo(watts + 0.3 * Math.sin(at), 1000);
  }
}
