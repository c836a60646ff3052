import { readdirSync, readFileSync } from 'node:fs';

export function cpuMillis(pid: number): number {
  const nanos = readdirSync(`/proc/${pid}/task`).map((thread) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'latin1'), 10),
  );
  return nanos.reduce((sum, each) => sum + each, 0) / 1e6;
}

/** The percentage of one core that all of a process's threads take while `meanwhile` runs. Linux only. */
export async function cpuPercent(pid: number, meanwhile: () => Promise<unknown>): Promise<number> {
  const [cpu, time] = [cpuMillis(pid), performance.now()];
  await meanwhile();
  return (100 * (cpuMillis(pid) - cpu)) / (performance.now() - time);
}
