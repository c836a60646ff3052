import type { GpuProcess, Occupants } from '../../model/processes.ts';
import type { Place } from './driver.ts';
import type { DrmClient, DrmFiles } from './drm-files.ts';

const UNIT_BYTES: Record<string, number> = { KiB: 2 ** 10, MiB: 2 ** 20 };
/** After a longer pause, what a process did since says little of the present. */
const STALE_MILLIS = 5000;

const amount = (text = ''): number => (Number.parseInt(text, 10) || 0) * (UNIT_BYTES[text.slice(-3)] ?? 1);

/** Newer kernels give amdgpu's under both names. */
function memoryOf({ fields }: DrmClient, regions: RegExp): number {
  const byRegion = new Map<string, number>();
  for (const [key, value] of fields) {
    const [, region] = /^drm-(?:memory|resident)-(.+)/.exec(key) ?? [];
    if (region && regions.test(region)) byRegion.set(region, amount(value));
  }
  return [...byRegion.values()].reduce((sum, bytes) => sum + bytes, 0);
}

/** By engine, the share of time that it worked for this client. amdgpu and i915 count nanoseconds, and xe cycles. */
function* engineShares({ fields }: DrmClient, before: DrmClient, millis: number): Iterable<[string, number]> {
  const growth = (key: string): number => amount(fields.get(key)) - amount(before.fields.get(key));
  for (const key of fields.keys()) {
    const [, kind, engine] = /^drm-(engine|cycles)-(?!capacity-)(.+)/.exec(key) ?? [];
    const whole = kind === 'engine' ? millis * 1e6 : growth(`drm-total-cycles-${engine}`);
    const capacity = amount(fields.get(`drm-engine-capacity-${engine}`)) || 1;
    if (engine && whole > 0) yield [engine, Math.max(0, growth(key)) / whole / capacity];
  }
}

interface Sources {
  files: DrmFiles;
  /** By pid, what the vendor's compute driver says that every user's processes hold. */
  computeMemory(): Map<number, number>;
  now(): number;
}

/** Lists the processes on one card. Their pids are those of the /proc that they were found in. */
export class DrmProcesses {
  readonly #place: Place;
  readonly #regions: RegExp;
  readonly #sources: Sources;
  #last: { time: number; clients: Map<string, DrmClient> } | undefined;

  constructor(place: Place, integrated: boolean, sources: Sources) {
    this.#place = place;
    this.#regions = integrated ? /^(vram|gtt|system)/ : /^(vram|local)/;
    this.#sources = sources;
  }

  list(): Occupants {
    const { files, computeMemory, now } = this.#sources;
    const clients = files.clientsOf(this.#place.address, this.#place.device.in('drm').list(/./));
    const last = this.#last;
    this.#last = { time: now(), clients };
    const millis = this.#last.time - (last?.time ?? -Infinity);
    const found = new Map<number, { memoryBytes: number; engines: Map<string, number>; timed: boolean }>();
    for (const [id, client] of clients) {
      const one = found.get(client.pid) ?? { memoryBytes: 0, engines: new Map(), timed: false };
      found.set(client.pid, one);
      one.memoryBytes += memoryOf(client, this.#regions);
      const before = last?.clients.get(id);
      if (!before || client.rocm || millis > STALE_MILLIS) continue;
      one.timed = true;
      for (const [engine, share] of engineShares(client, before, millis)) {
        one.engines.set(engine, (one.engines.get(engine) ?? 0) + share);
      }
    }
    const compute = computeMemory();
    const processes = [...new Set([...found.keys(), ...compute.keys()])].map((pid): GpuProcess => {
      const one = found.get(pid);
      return {
        pid,
        memoryBytes: Math.max(one?.memoryBytes ?? 0, compute.get(pid) ?? 0) || undefined,
        utilization: one?.timed ? Math.min(1, Math.max(0, ...one.engines.values())) : undefined,
      };
    });
    return { processes, others: 'unknown' };
  }
}
