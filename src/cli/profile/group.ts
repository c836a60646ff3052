// Node does not say who sent a signal, or whether it came to this process alone or to its whole group, as Ctrl-C does.
import { spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { now } from '../../model/clock.ts';

/** Keeps an idle process in this one's group, which any signal to the group ends. */
export class GroupWitness {
  lastSignalAt = -Infinity;

  constructor() {
    this.#start();
  }

  #start(): void {
    // Its input ends when this process does, however that happens.
    const idle = spawn(process.execPath, ['-e', 'fs.readSync(0, Buffer.alloc(1))'], {
      stdio: ['pipe', 'ignore', 'ignore'],
      env: { ...process.env, NODE_OPTIONS: '' },
    });
    // Without a witness every signal is passed on.
    idle.on('error', () => {});
    idle.on('exit', (_, signal) => {
      if (signal !== 'SIGINT' && signal !== 'SIGTERM' && signal !== 'SIGHUP') return;
      this.lastSignalAt = now();
      this.#start();
    });
    idle.unref();
    (idle.stdin as Socket | null)?.unref();
  }
}

/** `undefined` if it has ended, or the system has no /proc. */
function placeOf(pid: number): { parent: number; group: number } | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const [, parent, group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    return { parent: Number(parent), group: Number(group) };
  } catch {
    return undefined;
  }
}

export const sharesGroup = (pid: number): boolean => placeOf(pid)?.group === placeOf(process.pid)?.group;

/** A process and those of its descendants that are in its group: what Ctrl-C would reach. */
export function familyOf(pid: number): number[] {
  const own = placeOf(pid);
  if (!own) return [pid];
  const others = readdirSync('/proc')
    .map(Number)
    .filter(Number.isInteger)
    .map((each) => ({ pid: each, ...placeOf(each) }))
    .filter(({ group }) => group === own.group);
  const family = [pid];
  for (const member of family) family.push(...others.flatMap((other) => (other.parent === member ? other.pid : [])));
  return family;
}
