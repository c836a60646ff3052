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
const GIBIBYTE = 2 ** 30;

/** A GPU whose sensors lag as real ones do: power every 100 ms, utilisation every 200. */
export class SimulatedCard implements Sensors {
  readonly #load: Load;
  readonly #now: () => number;
  readonly #bornAt: number;
  #gpmAt: number;
  #counter = { at: -Infinity, joules: 0 };
  #heat = { at: 0, celsius: 38 };

  constructor(load: Load, now: () => number) {
    this.#load = load;
    this.#now = now;
    this.#bornAt = now();
    this.#gpmAt = now();
    this.#heat.at = now();
  }

  energyJoules(): number {
    const at = this.#updated(100);
    // A claim that is dated back must not change a value that was already given.
    if (at > this.#counter.at) {
      const millijoules = IDLE_WATTS * (at - this.#bornAt) + (LOAD_WATTS - IDLE_WATTS) * this.#load.busyMillis(at);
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
    const time = this.#now();
    const share = this.#load.share(time, Math.max(1, time - this.#gpmAt));
    this.#gpmAt = time;
    const part = (most: number): number => roundTo(most * share, 1e4);
    return {
      smUtilization: part(0.86),
      dramUtilization: part(0.62),
      smOccupancy: part(0.41),
      tensorUtilization: part(0.33),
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
    return { powerLimitWatts: 450, fanSpeedRatio: 0.3, correctedErrors: 0, uncorrectedErrors: 0 };
  }

  #updated(periodMillis: number): number {
    return Math.floor(this.#now() / periodMillis) * periodMillis;
  }

  /** The ripple shows when the sensor updates, as a real one's noise does. */
  #watts(windowMillis: number): number {
    const at = this.#updated(100);
    const watts = IDLE_WATTS + (LOAD_WATTS - IDLE_WATTS) * this.#load.share(at, windowMillis);
    return roundTo(watts + 0.3 * Math.sin(at), 1000);
  }
}
