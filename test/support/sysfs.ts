// Builds trees like the kernel's /sys, with the files that amdgpu, i915 and xe offer.
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** `undefined` removes a file. */
export type Files = Record<string, string | number | Buffer | undefined>;
export interface Model {
  driver: string;
  pciId: string;
  /** Beneath `device/`, and beneath its hwmon. */
  device: Files;
  hwmon?: Files;
}

export function gpuMetrics(format: number, revision: number, size: number, energy?: { at: number; joules: number }) {
  const table = Buffer.alloc(size, 0xff);
  table.writeUInt16LE(size);
  table.set([format, revision], 2);
  if (energy) table.writeBigUInt64LE(BigInt(Math.round(energy.joules * 2 ** 16)), energy.at);
  return table;
}

const vram = (gibibytes: number) => ({ mem_info_vram_total: gibibytes * 2 ** 30, mem_info_vram_used: 2 ** 28 });

export const RADEON: Model = {
  driver: 'amdgpu',
  pciId: '1002:744C',
  device: {
    ...vram(24),
    product_name: 'Radeon',
    gpu_busy_percent: 1,
    mem_busy_percent: 0,
    gpu_metrics: gpuMetrics(1, 3, 120, { at: 24, joules: 12 }),
  },
  hwmon: {
    power1_average: 20e6,
    power1_cap: 330e6,
    temp1_label: 'junction',
    temp1_input: 61_000,
    temp2_label: 'edge',
    temp2_input: 48_000,
    freq1_label: 'sclk',
    freq1_input: 2.1e9,
    freq2_label: 'mclk',
    freq2_input: 1.2e9,
  },
};

export const INSTINCT: Model = {
  driver: 'amdgpu',
  pciId: '1002:74A1',
  device: { ...vram(192), gpu_busy_percent: 0, gpu_metrics: gpuMetrics(1, 5, 360, { at: 88, joules: 5000 }) },
  hwmon: { power1_input: 140e6, power1_cap: 750e6, temp2_label: 'junction', temp2_input: 44_000 },
};

export const APU: Model = {
  driver: 'amdgpu',
  pciId: '1002:15BF',
  device: {
    ...vram(1),
    mem_info_gtt_total: 15 * 2 ** 30,
    mem_info_gtt_used: 2 ** 30,
    gpu_busy_percent: 2,
    gpu_metrics: gpuMetrics(2, 1, 120),
  },
  hwmon: { power1_input: 8e6, power1_average: 8e6, temp1_label: 'edge', temp1_input: 40_000 },
};

export const ARC_I915: Model = {
  driver: 'i915',
  pciId: '8086:56A0',
  device: { '../gt/gt0/rc6_residency_ms': 1000, '../gt/gt0/rps_act_freq_mhz': 900 },
  hwmon: { energy1_input: 7e9, power1_max: 190e6, temp1_input: 50_000 },
};

/** Its first counter never moves. */
export const ARC_XE: Model = {
  driver: 'xe',
  pciId: '8086:E20C',
  device: { 'tile0/gt0/gtidle/idle_residency_ms': 1000, 'tile0/gt0/freq0/act_freq': 700 },
  hwmon: { energy1_input: 0, energy2_input: 7e9, temp2_label: 'pkg', temp2_input: 43_000 },
};

export const INTEL_INTEGRATED: Model = { driver: 'i915', pciId: '8086:A7A0', device: ARC_I915.device };

/** A reader sees each file whole, as it does the kernel's. */
export function writeFiles(folder: string, files: Files) {
  for (const [name, value] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    if (value === undefined) rmSync(path, { force: true });
    else {
      writeFileSync(`${path}~`, Buffer.isBuffer(value) ? value : `${value}\n`);
      renameSync(`${path}~`, path);
    }
  }
}

/** The first model is on bus 3, the next on bus 4, and so on. Their `cardN` runs the other way. */
export function buildSysfs(root: string, models: Model[]) {
  mkdirSync(join(root, 'class/drm'), { recursive: true });
  return models.map(({ driver, pciId, device, hwmon }, at) => {
    const address = `0000:0${3 + at}:00.0`;
    const folder = join(root, `class/drm/card${models.length - at}/device`);
    const card = {
      address,
      folder,
      set: (files: Files) => writeFiles(folder, files),
      setHwmon: (files: Files) => writeFiles(join(folder, `hwmon/hwmon${at + 2}`), files),
    };
    const uevent = `DRIVER=${driver}\nPCI_ID=${pciId}\nPCI_SLOT_NAME=${address}`;
    card.set({ uevent, 'power/runtime_status': 'active', 'power/control': 'on', ...device });
    if (hwmon) card.setHwmon({ name: driver, ...hwmon });
    return card;
  });
}

/** Lists a CPU and then the cards on these buses as ROCm's nodes. A card's `gpu_id` is 1000 more than its bus. */
export function buildKfd(root: string, buses: number[]) {
  for (const [at, bus] of [0, ...buses].entries()) {
    writeFiles(join(root, `class/kfd/kfd/topology/nodes/${at}`), {
      properties: `simd_count ${bus && 96}\nlocation_id ${bus * 256}\ndomain 0`,
      gpu_id: bus && 1000 + bus,
    });
  }
}
