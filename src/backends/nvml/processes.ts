import type { GpuProcess, Occupants } from '../../model/processes.ts';
import type { DeviceInfo } from '../../model/reading.ts';
import { whyPidsDiffer } from '../procfs.ts';
import { CONSTANTS as C, type FunctionName, STRUCTS } from './abi.ts';
import type { Call, Handle } from './library.ts';

const { nvmlProcessInfo_t: INFO, nvmlProcessUtilizationSample_t: SAMPLE } = STRUCTS;
/** Each kind of process, by the newer call and then the older. */
const LISTS = [
  ['nvmlDeviceGetComputeRunningProcesses_v3', 'nvmlDeviceGetComputeRunningProcesses_v2'],
  ['nvmlDeviceGetGraphicsRunningProcesses_v3', 'nvmlDeviceGetGraphicsRunningProcesses_v2'],
] as const;
/** Drivers 535.43 to 535.86 wrote entries of this size, and no call writes larger ones. */
const WIDE_BYTES = 32;
const ENTRIES = { first: 256, most: 2 ** 16 };

/** Lists the processes on one board or instance. A failure here says nothing about the card. */
export class NvmlProcesses {
  readonly #call: Call;
  readonly #handle: Handle;
  readonly #device: DeviceInfo;
  readonly #count = Buffer.alloc(4);
  #entries = Buffer.alloc(0);
  /** On the driver's own clock. */
  #lastSeen: bigint | undefined;

  constructor(call: Call, handle: Handle, device: DeviceInfo) {
    this.#call = call;
    this.#handle = handle;
    this.#device = device;
  }

  list(): Occupants {
    const { mig } = this.#device;
    const untrusted = mig ? "under MIG the driver's pids cannot be relied on" : whyPidsDiffer();
    const kinds = LISTS.map(([newer, older]) => this.#running(newer) ?? this.#running(older));
    if (kinds.every((kind) => !kind)) return { untrusted };
    // One that both computes and draws is in each list, with the same memory.
    const processes = [...new Map(kinds.flatMap((kind) => kind ?? []).map((one) => [one.pid, one])).values()];
    const busy = mig ? undefined : this.#utilization();
    if (!busy) return { processes, untrusted };
    for (const one of processes) {
      one.utilization = busy.get(one.pid);
      busy.delete(one.pid);
    }
    // Idle processes have no sample. But in a container the samples may have the host's pids, and the list its own.
    if (!untrusted || busy.size === 0) for (const one of processes) one.utilization ??= 0;
    return { processes, others: [...busy.values()].reduce((sum, share) => sum + share, 0), untrusted };
  }

  #running(name: FunctionName): GpuProcess[] | undefined {
    const [major, minor = 0] = this.#device.driverVersion?.split('.').map(Number) ?? [];
    const size = major === 535 && minor >= 43 && minor <= 86 ? WIDE_BYTES : INFO.size;
    return this.#fetch(size, () => this.#call(name, this.#handle, this.#count, this.#entries))?.map((entry) => {
      const bytes = entry.readBigUInt64LE(INFO.usedGpuMemory);
      return { pid: entry.readUInt32LE(INFO.pid), memoryBytes: bytes < 2n ** 53n ? Number(bytes) : undefined };
    });
  }

  /** By pid, since the previous call. The first has only the driver's whole history, of no known length. */
  #utilization(): Map<number, number> | undefined {
    const since = this.#lastSeen;
    const samples = this.#fetch(SAMPLE.size, () =>
      this.#call('nvmlDeviceGetProcessUtilization', this.#handle, this.#entries, this.#count, since ?? 0n),
    );
    let newest = since ?? 0n;
    const byPid = new Map<number, { percent: number; samples: number }>();
    let periods = 1;
    for (const sample of samples ?? []) {
      const stamp = sample.readBigUInt64LE(SAMPLE.timeStamp);
      const [pid, percent] = [sample.readUInt32LE(SAMPLE.pid), sample.readUInt32LE(SAMPLE.smUtil)];
      if (stamp <= (since ?? 0n) || percent > 100) continue;
      if (stamp > newest) newest = stamp;
      const sum = byPid.get(pid) ?? { percent: 0, samples: 0 };
      byPid.set(pid, { percent: sum.percent + percent, samples: sum.samples + 1 });
      periods = Math.max(periods, sum.samples + 1);
    }
    this.#lastSeen = samples && newest;
    if (!samples || since === undefined) return undefined;
    return new Map([...byPid].map(([pid, { percent }]) => [pid, percent / periods / 100]));
  }

  /** Calls with room for the entries, and again with more if the driver asks for it. */
  #fetch(size: number, call: () => number): Buffer[] | undefined {
    for (let room = Math.max(ENTRIES.first, this.#entries.length / WIDE_BYTES); room <= ENTRIES.most; room *= 4) {
      if (this.#entries.length < room * WIDE_BYTES) this.#entries = Buffer.alloc(room * WIDE_BYTES);
      this.#count.writeUInt32LE(room);
      const status = call();
      if (status === C.NVML_ERROR_INSUFFICIENT_SIZE) continue;
      if (status !== C.NVML_SUCCESS) return status === C.NVML_ERROR_NOT_FOUND ? [] : undefined;
      const length = Math.min(room, this.#count.readUInt32LE());
      return Array.from({ length }, (_, at) => this.#entries.subarray(at * size, (at + 1) * size));
    }
    return undefined;
  }
}
