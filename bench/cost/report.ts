import { availableParallelism } from 'node:os';
import { printTable, verdict } from '../table.ts';
import { fetchRow } from './fetches.ts';
import { h200Rows, pollerRows } from './poller.ts';
import { registerRows } from './register.ts';
import type { Row } from './row.ts';
import { sharingRows } from './sharing.ts';
import { spanRows } from './spans.ts';
import { enduranceRow, longSpanRows } from './virtual.ts';

const NOTES = [
  '(package): the built package under the SDK, in virtual time on its simulated GPU, with no poller or exporter.',
  '(engine): the same, but only its engine, claims and ledger, with no OpenTelemetry.',
];

export function printCosts(rows: Row[], notes = NOTES): void {
  const cells = rows.map(({ what, detail, value, unit, target }) => [
    what,
    `${Number(value.toPrecision(3))} ${unit}`,
    target === undefined ? '' : `${target}: ${verdict(value, target)}`,
    detail,
  ]);
  const title = [
    `Cost, on ${availableParallelism()} cores with Node ${process.versions.node} and the stand-in driver.`,
    ...notes,
  ];
  printTable(title.join('\n'), ['what', 'result', 'at most', 'from'], cells);
}

export async function reportCost(): Promise<void> {
  printCosts([
    ...(await spanRows()),
    await fetchRow('GET'),
    await fetchRow('POST'),
    ...(await sharingRows()),
    ...(await longSpanRows()),
    ...(await Promise.all([pollerRows(1, 1.5), pollerRows(8, 3)])).flat(),
    ...(await Promise.all([h200Rows(1), h200Rows(8)])).flat(),
    ...(await registerRows()),
    // These two measure no time, so they may compete for the cores.
    ...(await Promise.all([enduranceRow('engine', 24, 100), enduranceRow('package', 2, 1000)])),
  ]);
}
