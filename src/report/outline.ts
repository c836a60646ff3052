// What the table and Markdown formats say, apart from how each lays it out.
import type { Run } from '../recording/run.ts';
import {
  COLUMNS,
  commandLine,
  type Figure,
  formatEstimate,
  formatNumber,
  type Row,
  rowsOf,
  SOURCE_NAMES,
  settingsOf,
} from './columns.ts';
import { COMPARED, type Compared, type Comparison, type ComparisonRow, findingsOf, noticesOf } from './comparison.ts';

export interface TableBlock {
  titles: string[];
  units?: string[];
  rows: string[][];
  /** This many columns hold text, and the rest figures. */
  textColumns: number;
}

/** A table, or lines of text. */
export type Block = TableBlock | string[];

const LONGEST_NAME = 40;

/** Keeps both ends, since names that are alike often differ only in the last. */
function shortened(name: string): string {
  const letters = [...name];
  if (letters.length <= LONGEST_NAME) return name;
  return `${letters.slice(0, LONGEST_NAME - 13).join('')}…${letters.slice(-12).join('')}`;
}

const lines = (...all: (string | false | undefined)[]): string[] => all.filter((line): line is string => !!line);
const filled = (block: Block): boolean => (Array.isArray(block) ? block : block.rows).length > 0;
const warningsOf = (run: Run, prefix = ''): string[] =>
  run.warnings.map(({ message }) => `warning: ${prefix}${message}`);

function stageTable(rows: Row[], figures: Figure[]): TableBlock {
  const shown = figures.filter((figure) => rows.some((row) => row[figure] !== undefined));
  const cells = (row: Row): string[] =>
    shown.map((figure) => (row[figure] === undefined ? '' : COLUMNS[figure].format(row[figure])));
  return {
    titles: ['stage', ...shown.map((figure) => COLUMNS[figure].title)],
    units: ['', ...shown.map((figure) => COLUMNS[figure].unit)],
    rows: rows.map((row) => [shortened(row.name), ...cells(row)]),
    textColumns: 1,
  };
}

function facts(run: Run): string[] {
  const names = [...new Set(run.devices.map(({ name }) => name))].join(', ');
  const about = lines(
    `${run.devices.length > 1 ? `${run.devices.length} GPUs: ` : ''}${names}`,
    run.baseline?.watts !== undefined && `idle ${formatNumber(run.baseline.watts)} W`,
    run.energySource && `joules from ${SOURCE_NAMES[run.energySource]}`,
    run.activitySource === 'busy_time' && 'SM and memory are shares of time busy',
  );
  return lines(
    run.simulated && 'SIMULATED: these figures come from a simulated GPU.',
    lines(run.label, commandLine(run), ...settingsOf(run)).join('  ·  '),
    about.join('  ·  '),
  );
}

export function runOutline(run: Run): Block[] {
  const rows = rowsOf(run);
  const nested = run.stages.some(({ joules = 0, subtreeJoules = 0 }) => subtreeJoules > joules * 1.001);
  const energy: Figure[] = nested ? ['joules', 'subtreeJoules'] : ['joules'];
  const time: Figure[] = ['count', 'seconds', 'timeShare', 'busySeconds'];
  const load: Figure[] = ['meanWatts', 'peakWatts', 'smUtilization', 'memoryUtilization', 'peakMemoryBytes'];
  return [
    facts(run),
    stageTable(rows, [...time, ...energy, 'aboveIdleJoules', ...load]),
    stageTable(
      rows.filter(({ count = 0 }) => count > 1),
      ['medianSeconds', 'p95Seconds', 'medianJoules', 'p95Joules'],
    ),
    stageTable(
      rows.filter(({ tokens, prefillJoules }) => tokens || prefillJoules !== undefined),
      ['tokens', 'tokensPerSecond', 'joulesPerToken', 'memoryBytesPerToken', 'prefillJoules', 'decodeJoules'],
    ),
    lines(!!run.exitCode && `warning: The command exited with code ${run.exitCode}.`, ...warningsOf(run)),
  ].filter(filled);
}

const heading = (figure: Compared): string => `${COLUMNS[figure].title}, ${COLUMNS[figure].unit}`;
const cellText = (cell: ComparisonRow['cells'][number] | undefined, figure: Compared): string =>
  cell?.[figure] ? formatEstimate(figure, cell[figure]) : '-';

function sideBySide({ variants, rows }: Comparison): TableBlock {
  const counted = variants.map(
    ({ name, runs }) => `${shortened(name)}${runs.length > 1 ? ` (${runs.length} runs)` : ''}`,
  );
  return {
    titles: ['stage', '', ...counted],
    rows: rows.flatMap(({ stage = '(total)', cells }) =>
      COMPARED.filter((figure) => cells.some((cell) => cell[figure])).map((figure, at) => [
        at === 0 ? shortened(stage) : '',
        heading(figure),
        ...cells.map((cell) => cellText(cell, figure)),
      ]),
    ),
    textColumns: 2,
  };
}

/** A sweep has many variants, so each gets a row, with the whole run's figures. */
function sweepTable({ variants, rows }: Comparison, by: NonNullable<Comparison['by']>): TableBlock {
  const totals = rows.at(-1)?.cells;
  return {
    titles: ['variant', 'runs', heading(by.energy), heading(by.speed), ''],
    rows: variants.map(({ name, runs }, at) => [
      shortened(name),
      String(runs.length),
      cellText(totals?.[at], by.energy),
      cellText(totals?.[at], by.speed),
      at === by.cheapest?.variant ? 'cheapest' : '',
    ]),
    textColumns: 1,
  };
}

export function comparisonOutline(comparison: Comparison): Block[] {
  const { variants, by } = comparison;
  const simulated = variants.filter(({ runs }) => runs.some((run) => run.simulated)).map(({ name }) => name);
  const single = variants.length > 1 && variants.some(({ runs }) => runs.length === 1);
  const described = variants.map(({ name, commands, parameters, cards }) => {
    const command = commands.length > 1 ? `${commands[0]} (and ${commands.length - 1} more)` : commands[0];
    return `${name}: ${lines(command, parameters.join(' '), cards.join(', ')).join('  ·  ')}`;
  });
  return [
    lines(simulated.length > 0 && `SIMULATED: ${simulated.join(', ')}.`, ...noticesOf(comparison)),
    by ? sweepTable(comparison, by) : sideBySide(comparison),
    findingsOf(comparison),
    described,
    lines(
      variants.some(({ runs }) => runs.length > 1) && '± is the standard deviation between runs.',
      variants.length > 1 && `Differences are against ${variants[0]?.name}, by Welch’s test at 95 %.`,
      single && 'One run cannot tell a difference from noise: repeat each variant under its --label.',
    ),
    [...new Set(variants.flatMap(({ name, runs }) => runs.flatMap((run) => warningsOf(run, `${name}: `))))],
  ].filter(filled);
}
