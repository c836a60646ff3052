import type { Folder } from './files.ts';

/** One open of a GPU's device file, as its driver describes it in /proc. */
export interface DrmClient {
  pid: number;
  fields: Map<string, string>;
  /** Its process uses ROCm, whose work these fields do not count. */
  rocm: boolean;
}

/** A process is searched again after a third of the time for which it has been known, or after this. */
const SEARCH_MILLIS = 10_000;
/** No sensor is polled meanwhile, so what does not fit waits for the next list. */
const BUDGET_MILLIS = 150;
/** A server may have a million sockets, and opens its GPU before them. */
const DESCRIPTORS = 4096;

/** Finds the processes that have a GPU open. Without privilege these are the user's own. */
export class DrmFiles {
  readonly #proc: Folder;
  readonly #now: () => number;
  #known = new Map<
    string,
    { since: number; searchAt: number; descriptors: [name: string, node: string][]; rocm: boolean }
  >();

  constructor(proc: Folder, now: () => number) {
    this.#proc = proc;
    this.#now = now;
  }

  /** By client id, since processes may share a descriptor. It goes to the first of them. */
  clientsOf(address: string, nodes: readonly string[]): Map<string, DrmClient> {
    this.#search();
    const clients = new Map<string, DrmClient>();
    for (const [pid, { descriptors, rocm }] of this.#known) {
      for (const [descriptor, node] of descriptors) {
        // Describing a descriptor may wake its card, which must not happen to another.
        if (!nodes.includes(node)) continue;
        const fields = this.#proc.fields(`${pid}/fdinfo/${descriptor}`);
        const id = fields.get('drm-pdev') === address && fields.get('drm-client-id');
        if (id && !clients.has(id)) clients.set(id, { pid: Number(pid), fields, rocm });
      }
    }
    return clients;
  }

  #search(): void {
    const start = this.#now();
    const fresh = () => ({ since: start, searchAt: 0, descriptors: [], rocm: false });
    this.#known = new Map(this.#proc.list(/^\d+$/).map((pid) => [pid, this.#known.get(pid) ?? fresh()]));
    const due = [...this.#known].filter(([, { searchAt }]) => searchAt <= start);
    for (const [pid, known] of due.sort(([, a], [, b]) => a.searchAt - b.searchAt)) {
      if (this.#now() - start > BUDGET_MILLIS) return;
      const open = this.#proc.in(`${pid}/fd`);
      const names = open.list(/^\d+$/).slice(0, DESCRIPTORS);
      const targets = names.map((name) => open.link(name));
      known.descriptors = names.flatMap((name, at) => {
        const [, node] = targets[at]?.match(/^\/dev\/dri\/(\w+)/) ?? [];
        return node ? [[name, node]] : [];
      });
      known.rocm = targets.includes('/dev/kfd');
      known.searchAt = start + Math.min(SEARCH_MILLIS, (start - known.since) / 3);
    }
  }
}
