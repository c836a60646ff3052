import type { Sensors } from '../../model/sensors.ts';
import { AMD } from '../backend.ts';
import { labelled, type Place, type SysfsDriver } from './driver.ts';
import { computeMemory, computeNodes } from './kfd.ts';
import { isSuspended } from './sleep.ts';

/** MI100, MI200, and MI300 onwards. */
const INSTINCT = /^1002:(738.|7390|740.|7410|7[45][AB].)$/;
/** An Instinct that shares its package, and its power, with a CPU. */
const MI300A = '1002:74A0';
/** By the version of `gpu_metrics`: its size, and where its energy lies, in units of 2^-16 J. */
const ACCUMULATORS: Record<string, { size: number; at: number }> = {
  '1.3': { size: 120, at: 24 },
  '1.4': { size: 288, at: 24 },
  '1.5': { size: 360, at: 88 },
};

/** Radeon cards have the field too, but it holds 0 or nonsense. */
function accumulatedJoules(metrics: Buffer | undefined): number | undefined {
  const layout = metrics && ACCUMULATORS[`${metrics[2]}.${metrics[3]}`];
  if (!layout || metrics.length < layout.size || metrics.readUInt16LE() !== layout.size) return undefined;
  const count = metrics.readBigUInt64LE(layout.at);
  return count === 0n || count === 2n ** 64n - 1n ? undefined : Number(count) / 2 ** 16;
}

function isIntegrated({ device, hwmon, pciId }: Place): boolean {
  const ownMemory = [...device.list(/^mem_(busy_percent|info_vram_vendor)$/), ...hwmon.list(/^freq2_input$/)];
  // An APU never suspends.
  if (ownMemory.length > 0 || INSTINCT.test(pciId) || isSuspended(device)) return false;
  const format = device.bytes('gpu_metrics')?.[2];
  return format ? format > 1 : hwmon.list(/^power1_cap$/).length === 0;
}

function sensorsOf({ device, hwmon, pciId }: Place, integrated: boolean): Sensors {
  const present = (name: string): string | undefined => hwmon.list(new RegExp(`^${name}$`))[0];
  const [instant, average, cap] = ['power1_input', 'power1_average', 'power1_cap'].map(present);
  const [memoryBusy] = device.list(/^mem_busy_percent$/);
  const temperature = labelled(hwmon, 'temp', 'edge', 'junction', '');
  const [coreClock, memoryClock] = ['sclk', 'mclk'].map((label) => labelled(hwmon, 'freq', label));
  // An APU's VRAM is only a slice set aside at boot, and models are loaded into system memory beside it.
  const pools = integrated ? ['vram', 'gtt'] : ['vram'];
  const bytes = (what: string): number | undefined => {
    const sizes = pools.flatMap((pool) => device.number(`mem_info_${pool}_${what}`) ?? []);
    return sizes.length > 0 ? sizes.reduce((sum, size) => sum + size) : undefined;
  };
  let total: number | undefined;
  return {
    energyJoules: INSTINCT.test(pciId) ? () => accumulatedJoules(device.bytes('gpu_metrics')) : undefined,
    // The second die of an MI200 has no reading of its own.
    instantWatts: () => hwmon.number(instant, 1e6) || undefined,
    averageWatts: () => hwmon.number(average, 1e6) || undefined,
    utilization() {
      const utilization = device.number('gpu_busy_percent', 100);
      return utilization === undefined ? undefined : { utilization, memoryUtilization: device.number(memoryBusy, 100) };
    },
    memory() {
      const used = bytes('used');
      total ??= bytes('total');
      if (used === undefined || !total) return undefined;
      return { memoryUsedBytes: used, memoryFreeBytes: Math.max(0, total - used), memoryTotalBytes: total };
    },
    conditions: () => ({
      temperatureCelsius: hwmon.number(temperature, 1000),
      smClockHertz: hwmon.number(coreClock),
      memoryClockHertz: hwmon.number(memoryClock),
    }),
    slow: () => ({ powerLimitWatts: hwmon.number(cap, 1e6) || undefined }),
  };
}

export const amd: SysfsDriver = {
  vendor: AMD,
  isIntegrated,
  wakeMillis: 15_000,
  open(place, integrated) {
    const nodes = computeNodes(place.sys);
    const gpuIds = nodes.flatMap(({ address, gpuId }) => (address === place.address && gpuId) || []);
    const uniqueId = place.device.text('unique_id')?.toLowerCase();
    return {
      sensors: sensorsOf(place, integrated),
      uniqueId: uniqueId && /^(?!0+$)[\da-f]{1,16}$/.test(uniqueId) ? uniqueId.padStart(16, '0') : undefined,
      powerIncludesCpu: integrated || place.pciId === MI300A,
      computeMemory: () => computeMemory(place.sys, gpuIds),
      runtimeIndices:
        nodes.length > 0 ? nodes.flatMap(({ address }, index) => (address === place.address ? index : [])) : undefined,
    };
  },
};
