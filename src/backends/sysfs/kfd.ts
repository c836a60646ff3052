// What ROCm's kernel driver says of AMD's cards.
import type { Folder } from './files.ts';

const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, '0');

/** The GPUs in ROCm's order. Like ROCm, this skips CPUs and the nodes that a cgroup denies. */
export function computeNodes(sys: Folder): { address: string; gpuId: string | undefined }[] {
  const nodes = sys.in('class/kfd/kfd/topology/nodes');
  return nodes.list(/^\d+$/).flatMap((name) => {
    const properties = nodes.fields(`${name}/properties`);
    if (!Number(properties.get('simd_count'))) return [];
    const [domain = 0, location = 0] = ['domain', 'location_id'].map((key) => Number(properties.get(key) ?? 0));
    // A GPU is function 0. The partitions of an MI300 have their numbers in the function's place.
    const address = `${hex(domain, 4)}:${hex((location >> 8) & 255, 2)}:${hex((location >> 3) & 31, 2)}.0`;
    return { address, gpuId: nodes.text(`${name}/gpu_id`) };
  });
}

/** The VRAM that each ROCm process holds on these nodes, by its pid in the host's namespace. */
export function computeMemory(sys: Folder, gpuIds: readonly string[]): Map<number, number> {
  const processes = sys.in('class/kfd/kfd/proc');
  const held = new Map<number, number>();
  for (const pid of gpuIds.length > 0 ? processes.list(/^\d+$/) : []) {
    const bytes = gpuIds.reduce((sum, id) => sum + (processes.number(`${pid}/vram_${id}`) ?? 0), 0);
    if (bytes > 0) held.set(Number(pid), bytes);
  }
  return held;
}
