// Who a pid is, on Linux. A process's command line is never read: it may hold secrets, and reading it can block.
import { readFileSync, readlinkSync } from 'node:fs';
import { release } from 'node:os';
import { basename } from 'node:path';
import type { Identity } from '../model/processes.ts';

/** The kernel gives its first pid namespace this number. */
const HOST_NAMESPACE = 'pid:[4026531836]';

function attempt(read: () => string): string | undefined {
  try {
    return read();
  } catch {
    // The process has gone, or is another user's.
    return undefined;
  }
}

/** Why the pids of the host's kernel cannot be looked up here, if they cannot. */
export function whyPidsDiffer(proc = '/proc', kernel = release()): string | undefined {
  if (process.platform !== 'linux') return "names are read from Linux's /proc";
  if (/microsoft/i.test(kernel)) return "under WSL2 the driver is Windows', and its pids are not this system's";
  const namespace = attempt(() => readlinkSync(`${proc}/self/ns/pid`));
  return namespace === HOST_NAMESPACE ? undefined : "the poller is not in the host's pid namespace";
}

export function identify(pid: number, proc = '/proc'): Identity {
  const text = (name: string): string => attempt(() => readFileSync(`${proc}/${pid}/${name}`, 'utf8')) ?? '';
  // The short name may hold anything, brackets and line breaks too.
  const [, shortName, fields = ''] = /^\d+ \((.*)\) (.*)/s.exec(text('stat')) ?? [];
  const executable = attempt(() => basename(readlinkSync(`${proc}/${pid}/exe`)))?.replace(/ \(deleted\)$/, '');
  const cgroup = text('cgroup');
  // Where containers nest, the innermost is last. Podman's monitor has a scope named after the container that it watches.
  const last = (pattern: RegExp): string | undefined => [...cgroup.matchAll(pattern)].at(-1)?.[1];
  return {
    name: executable || shortName || undefined,
    containerId: last(/(?<!conmon)[/:-]([\da-f]{64})(?=\.scope|\/|$)/gm),
    podUid: last(/pod([\da-f]{8}(?:[-_]?[\da-f]{4}){3}[-_]?[\da-f]{12})/g)?.replaceAll('_', '-'),
    startedAt: Number(fields.split(' ')[19]) || undefined,
  };
}
