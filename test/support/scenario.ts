import type { Driver } from './build-stand-in.ts';

export const GIB = 2 ** 30;

/** An Ada card. Any setting but `idleWatts` can be changed while an app runs. Times are those of `now()`. */
export const DEFAULT_CARD = {
  name: 'NVIDIA GeForce RTX 4090',
  /** As NVML counts: 4 Pascal, 7 Ampere, 8 Ada, 9 Hopper. */
  architecture: 8,
  idleWatts: 60,
  limitWatts: 450,
  /** How often the counter and both power readings update. */
  periodMillis: 100,
  phaseMillis: 37,
  instantWindowMillis: 100,
  averageWindowMillis: 1000,
  utilizationPeriodMillis: 200,
  /** The largest relative error of a power reading. */
  noise: 0.005,
  /** Utilisation describes this much of its period, or all of it. */
  utilizationWindowMillis: 1000,
  rings: 'off' as 'off' | 'on' | 'empty' | 'unordered',
  ringClock: 'epoch' as 'epoch' | 'monotonic' | 'unknown',
  ringPeriodMillis: 20,
  ringLagMillis: 15,
  ringScale: 1,
  gpmLagMillis: 0,
  /** If given, GPM's counts move only this often. */
  gpmStepMillis: 0,
  /** Whether a call spends its time on the CPU, or asleep. */
  spins: false,
  energyReadMillis: 3,
  ringReadMillis: 0,
  utilizationRingReadMillis: 0,
  gpmReadMillis: 0,
  /** Both ECC counts together. */
  slowReadMillis: 0,
  /** Functions that answer "not supported", by their C names. */
  unsupported: [] as string[],
  /** Each is `PID:MIB:PERCENT`, with `:g` after one that only draws. */
  processes: [] as string[],
  gpm: 'off' as 'off' | 'on' | 'zeros',
  /** NVML's memory utilisation, GPM's SM activity and GPM's DRAM activity, each while fully busy. */
  memoryUtilizationRatio: 0.6,
  smRatio: 0.8,
  dramRatio: 0.5,
  unifiedMemory: false,
  memoryTotalBytes: 24 * GIB,
  memoryUsedBytes: 8 * GIB,
  celsius: 55,
  throttleBits: 0,
  eccCorrected: 0,
  eccUncorrected: 0,
  migInstances: 0,
  /** The instance that the load runs on. */
  migBusyInstance: 0,
  /** 1 gives the instances new UUIDs, as partitioning anew does. */
  migGeneration: 0,
  /** As NVML counts: 1 advises a reset, 2 a reboot. */
  recoveryAction: 0,
  /** What every power sensor reads, unless 0, and every utilisation sensor, unless negative. */
  frozenWatts: 0,
  frozenUtilization: -1,
  /** As by a cgroup: the card is counted, but cannot be opened. */
  denied: false,
  counterScale: 1,
  /** Energy that the counter loses at every read of it or of instant power. */
  counterLossMillis: 0,
  /** When the counter starts again from 0. */
  counterResetAt: 0,
  /** Instant power reads 4,666 W for the one update after this time. */
  spikeAt: 0,
  /** A call made while this is on never returns. */
  hang: false,
  segfault: false,
  /** What every call on the card returns, such as 15 (lost) or 999 (unknown). */
  status: 0,
  /** Every call writes garbage to the process's standard streams and sockets. */
  garbage: false,
};

export const DEFAULT_DRIVER = {
  driverVersion: '595.45.04',
  /** Such as 9 (driver not loaded) or 18 (mismatch). */
  initStatus: 0,
  initHang: false,
  initMillis: 0,
};

export type Card = Partial<typeof DEFAULT_CARD & { uuid: string; busId: string }>;
export type Settings = Card & Partial<typeof DEFAULT_DRIVER>;

export interface Scenario extends Partial<typeof DEFAULT_DRIVER> {
  /** One default card unless given. */
  cards?: Card[];
  /** With `none`, the library is not on the loader's path. */
  driver?: Driver | 'none';
}

export const HOPPER: Card = { name: 'NVIDIA H100 80GB HBM3', architecture: 9, gpm: 'on', limitWatts: 700 };

/** Its sensors' lags and costs are those measured on one such card. */
export const H200: Card = {
  ...HOPPER,
  name: 'NVIDIA H200',
  idleWatts: 120,
  periodMillis: 100.005,
  instantWindowMillis: 25,
  utilizationWindowMillis: 100,
  rings: 'on',
  gpmLagMillis: 100,
  spins: true,
  energyReadMillis: 3.6,
  ringReadMillis: 0.65,
  utilizationRingReadMillis: 2.7,
  gpmReadMillis: 1.6,
  slowReadMillis: 7,
};

export function completeCard(card: Card, index: number) {
  const digit = index.toString(16);
  return {
    ...DEFAULT_CARD,
    uuid: `GPU-a${digit.repeat(7)}-5c1e-4b7d-9f20-3e8a6d41c07${digit}`,
    busId: `00000000:${digit.toUpperCase()}1:00.0`,
    ...card,
  };
}

export function migUuid(cardUuid: string, instance: number) {
  return `MIG-${instance}${cardUuid.slice(5)}`;
}
