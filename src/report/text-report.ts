import Table from 'cli-table3';
import type { Run } from '../recording/run.ts';
import {
  COLUMNS,
  FIGURES,
  type Figure,
  formatEstimate,
  formatNumber,
  type Row,
  rowsOf,
  SOURCE_NAMES,
} from './columns.ts';
import { COMPARED, type Comparison } from './comparison.ts';
import { toCsv } from './csv.ts';

const SIMULATED = 'SIMULATED: these figures come from a simulated GPU.';
const LONGEST_NAME = 40;

/** Keeps a user's text from moving the cursor or colouring the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** The first `textColumns` are aligned left. */
export function textTable(rows: string[][], textColumns = 1): string {
  const edges = ['top', 'bottom'].flatMap((edge) => [edge, `${edge}-mid`, `${edge}-left`, `${edge}-right`]);
  const chars = Object.fromEntries(
    [...edges, 'left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid'].map((name) => [name, '']),
  );
  const table = new Table({
    chars: { ...chars, middle: '  ' },
    style: { 'padding-left': 0, 'padding-right': 0, head: [], border: [] },
    colAligns: rows[0]?.map((_, column) => (column < textColumns ? 'left' : 'right')),
  });
  for (const row of rows) table.push(row.map(printable));
  return table.toString().replace(/ +$/gm, '');
}

const shortened = (name: string): string =>
  [...name].length > LONGEST_NAME ? `${[...name].slice(0, LONGEST_NAME - 1).join('')}…` : name;

function stageTable(rows: Row[], figures: Figure[]): string[] {
  const shown = figures.filter((figure) => rows.some((row) => row[figure] !== undefined));
  if (shown.length === 0) return [];
  const cells = (row: Row): string[] =>
    shown.map((figure) => (row[figure] === undefined ? '' : COLUMNS[figure].format(row[figure])));
  const header = [
    ['stage', ...shown.map((figure) => COLUMNS[figure].title)],
    ['', ...shown.map((figure) => COLUMNS[figure].unit)],
  ];
  return [textTable([...header, ...rows.map((row) => [shortened(row.name), ...cells(row)])])];
}

function facts(run: Run): string {
  const names = [...new Set(run.devices.map(({ name }) => name))].join(', ');
  const settings = Object.entries(run.parameters).map(([key, value]) => `${key}=${value}`);
  const about = [
    `${run.devices.length > 1 ? `${run.devices.length} GPUs: ` : ''}${names}`,
    run.baseline?.watts !== undefined && `idle ${formatNumber(run.baseline.watts)} W`,
    run.energySource && `joules from ${SOURCE_NAMES[run.energySource]}`,
    run.activitySource === 'busy_time' && 'SM and memory are shares of time busy',
  ];
  const lines = [
    run.simulated && SIMULATED,
    [run.label, run.command.join(' '), ...settings].filter(Boolean).join('  ·  '),
    about.filter(Boolean).join('  ·  '),
  ];
  return lines.flatMap((line) => (line ? printable(line) : [])).join('\n');
}

const warningLines = (run: Run, prefix = ''): string[] =>
  run.warnings.map(({ message }) => printable(`warning: ${prefix}${message}`));

export function runText(run: Run): string {
  const rows = rowsOf(run);
  const nested = run.stages.some(({ joules = 0, subtreeJoules = 0 }) => subtreeJoules > joules * 1.001);
  const energy: Figure[] = nested ? ['joules', 'subtreeJoules'] : ['joules'];
  const main: Figure[] = [
    'count',
    'seconds',
    'timeShare',
    'busySeconds',
    ...energy,
    'aboveIdleJoules',
    'meanWatts',
    'peakWatts',
    'smUtilization',
    'memoryUtilization',
    'peakMemoryBytes',
  ];
  const blocks = [
    facts(run),
    ...stageTable(rows, main),
    ...stageTable(
      rows.filter(({ count = 0 }) => count > 1),
      ['medianSeconds', 'p95Seconds', 'medianJoules', 'p95Joules'],
    ),
    ...stageTable(
      rows.filter(({ tokens }) => tokens),
      ['tokens', 'tokensPerSecond', 'joulesPerToken', 'memoryBytesPerToken'],
    ),
    warningLines(run).join('\n'),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

export function comparisonText({ variants, rows }: Comparison): string {
  const header = [
    'stage',
    '',
    ...variants.map(({ name, runs }) => `${shortened(name)}${runs.length > 1 ? ` (${runs.length} runs)` : ''}`),
  ];
  const lines = rows.flatMap(({ stage, cells }) =>
    COMPARED.filter((figure) => cells.some((cell) => cell[figure])).map((figure, at) => [
      at === 0 ? shortened(stage ?? '(total)') : '',
      `${COLUMNS[figure].title}, ${COLUMNS[figure].unit}`,
      ...cells.map((cell) => (cell[figure] ? formatEstimate(figure, cell[figure]) : '-')),
    ]),
  );
  const simulated = variants.filter(({ runs }) => runs.some((run) => run.simulated)).map(({ name }) => name);
  const single = variants.length > 1 && variants.some(({ runs }) => runs.length === 1);
  const blocks = [
    simulated.length > 0 && printable(`SIMULATED: ${simulated.join(', ')}.`),
    textTable([header, ...lines], 2),
    variants.some(({ runs }) => runs.length > 1) && '± is the standard deviation between runs.',
    single && 'One run cannot tell a difference from noise: repeat each variant under its --label.',
    [...new Set(variants.flatMap(({ name, runs }) => runs.flatMap((run) => warningLines(run, `${name}: `))))].join(
      '\n',
    ),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, '_$&').toLowerCase();

export function runCsv(run: Run): string {
  const lines = rowsOf(run).map((row) => [row.name, row.kind, ...FIGURES.map((figure) => row[figure]), run.simulated]);
  return toCsv([['stage', 'kind', ...FIGURES.map(snakeCase), 'simulated'], ...lines]);
}

export function comparisonCsv({ variants, rows }: Comparison): string {
  const lines = rows.flatMap(({ stage = '(total)', cells }) =>
    variants.flatMap(({ name, runs }, at) =>
      Object.entries(cells[at] ?? {}).map(([figure, { runs: count, mean, spread, difference, withinNoise }]) => [
        ...[stage, name, snakeCase(figure), count, mean, spread, difference, withinNoise],
        runs.some(({ simulated }) => simulated),
      ]),
    ),
  );
  return toCsv([
    ['stage', 'variant', 'figure', 'runs', 'mean', 'spread', 'difference_ratio', 'within_noise', 'simulated'],
    ...lines,
  ]);
}
