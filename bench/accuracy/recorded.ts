import { readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { firstIndex } from '../../src/model/numbers.ts';
import type { Card } from '../virtual/card.ts';
import { seeded } from '../virtual/random.ts';
import { runVirtually } from '../virtual/run.ts';
import { Errors } from './errors.ts';
import { meanOfPolls, PEERS, type Window } from './peers.ts';

const COLUMNS = ['t_ms', 'util_gpu_pct', 'power_usage_w', 'meter_energy_j', 'load_busy_ms'];

export interface Recording {
  card: Card;
  from: number;
  until: number;
  /** One stretch of load, rather than a square wave. */
  step: boolean;
  windows: Window[];
}

/** Reads a log of a real card's sensors beside an external meter. bench/README.md gives the columns. */
export function readRecording(path: string): Recording {
  const rows = parse<Record<string, string>>(readFileSync(path), {
    columns: true,
    bom: true,
    trim: true,
    delimiter: [',', ';', '\t'],
    skip_records_with_empty_values: true,
    skip_empty_lines: true,
  });
  const missing = COLUMNS.filter((column) => rows[0]?.[column] === undefined);
  if (missing.length > 0) throw new Error(`${path} lacks the columns ${missing.join(', ')}`);
  const column = (name: string): number[] =>
    rows.map((row, index) => {
      if (!row[name] || Number.isNaN(Number(row[name])))
        throw new Error(`${path}, row ${index + 2}: ${name} is "${row[name]}"`);
      return Number(row[name]);
    });
  const times = column('t_ms');
  const rowAt = (time: number) => Math.max(0, firstIndex(times.length, (at) => times[at] > time) - 1);
  const held = (name: string) => {
    const values = column(name);
    return (time: number) => values[rowAt(time)];
  };
  const rise = (name: string) => {
    const values = column(name);
    const at = (time: number) => {
      const row = Math.min(rowAt(time), times.length - 2);
      return values[row] + ((values[row + 1] - values[row]) * (time - times[row])) / (times[row + 1] - times[row]);
    };
    return (from: number, to: number) => at(to) - at(from);
  };
  const percent = held('util_gpu_pct');
  const busyMillis = rise('load_busy_ms');
  const busy = column('load_busy_ms');
  const total = busy[busy.length - 1];
  const lastBusyRow = busy.indexOf(total) - 1;
  const end = times[lastBusyRow] + total - busy[lastBusyRow];
  const step = total > 0.9 * end;
  const edges = [
    [0, 250],
    [0, 500],
    [0, 1000],
    [0, 2000],
    [end - 500, end],
    [end, end + 500],
    [end, end + 1000],
    [0, end],
  ];
  const slices = Array.from({ length: Math.floor(end / 500) }, (_, at) => [at * 500, at * 500 + 500]);
  return {
    card: {
      instantWatts: rows[0].power_instant_w ? held('power_instant_w') : undefined,
      averageWatts: held('power_usage_w'),
      utilization: (time) => percent(time) / 100,
      trueJoules: rise('meter_energy_j'),
      trueBusy: (from, to) => busyMillis(from, to) / (to - from),
    },
    from: times[0],
    until: times[times.length - 1],
    step,
    windows: (step ? edges : slices).map(([start, to]) => ({ start, end: to })),
  };
}

/** Each window is a lone span in a replay of its own. Nothing is told of the card: not its model, nor its limit. */
export function scoreRecording({ card, from, until, windows }: Recording, seeds: number): Errors {
  const errors = new Errors();
  for (let seed = 1; seed <= seeds; seed++) {
    const random = seeded(seed);
    for (const window of windows) {
      const joules = card.trueJoules(window.start, window.end);
      const busy = card.trueBusy(window.start, window.end);
      const replay = (one: Card) =>
        runVirtually([one], [window], { from, until: Math.max(until, window.end + 2000), random }).usages.get(window);
      const usage = replay(card);
      errors.add('energy', (usage?.energy?.joules ?? 0) / joules - 1);
      errors.add('average only', (replay({ ...card, instantWatts: undefined })?.energy?.joules ?? 0) / joules - 1);
      errors.add('trapezoid', (PEERS.Lemonade(card, window, windows, random()) ?? NaN) / joules - 1);
      errors.add('utilisation', (usage?.utilization ?? 1 - busy) - busy);
      errors.add('mean of polls', meanOfPolls(card, window, random()) - busy);
    }
  }
  return errors;
}
