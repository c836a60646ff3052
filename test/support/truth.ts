import { readFileSync } from 'node:fs';

/** The joules that a card really drew between two times: the same sum as test/stand-in/load.c. */
export function trueJoules(loadFile: string, card: number, idleWatts: number, from: number, to: number) {
  const sources = new Map<number, number>();
  let millijoules = 0;
  let reached = from;
  const advance = (time: number) => {
    if (time <= reached) return;
    millijoules += Math.max(idleWatts, ...sources.values()) * (time - reached);
    reached = time;
  };
  for (const line of readFileSync(loadFile, 'utf8').split('\n').slice(0, -1)) {
    const [time, loaded, watts, , source] = line.split(' ').map(Number);
    if (loaded !== card) continue;
    if (time >= to) break;
    advance(time);
    if (watts > 0) sources.set(source, watts);
    else sources.delete(source);
  }
  advance(to);
  return millijoules / 1000;
}

export interface Interval {
  start: number;
  end: number;
}

/** The energy drawn during `own`, split equally at each moment among all that ran. */
export function shareOf(own: Interval, all: Interval[], drawn: (interval: Interval) => number) {
  const edges = all.flatMap(({ start, end }) => [start, end]).filter((time) => time >= own.start && time <= own.end);
  edges.sort((a, b) => a - b);
  return edges.slice(1).reduce((joules, end, at) => {
    const start = edges[at];
    return joules + drawn({ start, end }) / all.filter((each) => each.start <= start && each.end >= end).length;
  }, 0);
}
