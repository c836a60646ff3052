import { REMEDIES } from '../../src/model/problems.ts';
import type { Host } from '../support/host.ts';
import { readJournal, type Worker } from './crew.ts';

/** A killed worker owes every span that it ended this long before: a hold, a batch, and a round's freezes. */
const OWED_AFTER_MILLIS = 8000;
const TOLERANCE = 0.1;
/** Of a span's ends, this much may lie on the other side of a sensor's update. */
const EDGE_MILLIS = 100;
/** No fault of the soak excuses these. */
const UNEXPECTED: (keyof typeof REMEDIES)[] = ['internal_error', 'not_shared', 'limit_reached', 'counter_dropped'];

export interface Period {
  start: number;
  end: number;
}

/** Compares what the workers' exporters got with what they ended, and with what the cards really drew. */
export function audit(host: Host, workers: Worker[], rounds: Period[]) {
  const counts = { exported: 0, measured: 0, partial: 0, lost: 0, doubled: 0, wrong: 0, diedWithWorker: 0 };
  const findings: string[] = [];
  const shares = rounds.map(() => 0);

  for (const [index, worker] of workers.entries()) {
    const found = (what: string) => findings.push(`worker ${index}: ${what}`);
    const entries = readJournal(worker);
    const marks = entries.filter((entry) => !entry.rows);
    const numbers = new Set<number>();
    for (const row of entries.flatMap((entry) => entry.rows ?? [])) {
      if (numbers.has(row.number)) counts.doubled++;
      numbers.add(row.number);
      if (row.quality) counts[row.quality === 'partial' ? 'partial' : 'measured']++;
      const flaw = flawOf(host, row);
      if (flaw) {
        counts.wrong++;
        found(`${flaw} in ${JSON.stringify(row)}`);
      }
      const round = rounds.findIndex(({ start, end }) => row.start >= start && row.end <= end);
      if (round >= 0) shares[round] += row.joules ?? 0;
    }
    counts.exported += numbers.size;

    const owedUntil = (worker.killedAt ?? Infinity) - OWED_AFTER_MILLIS;
    const owed = marks.findLast(({ at }) => at < owedUntil)?.ended ?? 0;
    for (let number = 0; number < (marks.at(-1)?.ended ?? 0); number++) {
      if (!numbers.has(number)) counts[number < owed ? 'lost' : 'diedWithWorker']++;
    }
    for (const step of marks.flatMap((mark) => mark.stepsBack)) found(`a counter stepped back: ${step}`);
    const log: string[] = marks.flatMap((mark) => mark.log);
    for (const [at, line] of log.entries()) {
      const code = /\[(\w+)\]$/.exec(line)?.[1] as keyof typeof REMEDIES;
      if (!(code in REMEDIES) || UNEXPECTED.includes(code)) found(`logged ${line}`);
      else if (log.indexOf(line) < at) found(`logged twice: ${line}`);
    }
    if (worker.app.output) found(`printed ${worker.app.output}`);
    if (!worker.killedAt && worker.app.child.exitCode !== 0) found('did not exit cleanly');
  }

  for (const [round, period] of rounds.entries()) {
    const drawn = host.trueJoules(period);
    if (shares[round] > 1.02 * drawn) findings.push(`round ${round}: spans took ${shares[round]} J of ${drawn} J`);
  }
  return { counts, findings };
}

function flawOf(host: Host, row): string | undefined {
  const { start, end, quality, joules, windowJoules, ids, broken } = row;
  if (broken) return `${broken} is negative or not a number`;
  if (joules === undefined) return quality && quality !== 'partial' ? 'no energy' : undefined;
  if (joules > windowJoules * 1.001 + 0.01) return 'a share above the whole';
  const cards = ids.map((id: string) => host.cards.findIndex(({ uuid }) => uuid === id));
  const drawn = (margin: number) =>
    cards.reduce((sum, card) => sum + host.trueJoules({ start: start - margin, end: end + margin }, card), 0);
  if (windowJoules > (1 + TOLERANCE) * drawn(EDGE_MILLIS / 2)) return `too much energy for ${drawn(0)} J`;
  if (quality === 'partial') return undefined;
  if (windowJoules < (1 - TOLERANCE) * drawn(-EDGE_MILLIS / 2)) return `too little energy for ${drawn(0)} J`;
  return undefined;
}
