import { readdirSync, readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { PROCESS_METRICS } from '../../src/cli/serve/process-metrics.ts';
import { DEFAULTS, PARSERS, parseOptions } from '../../src/options/settings.ts';
import { readVariables, VARIABLE_PREFIX, variableOf } from '../../src/options/variables.ts';
import { InferenceMetrics } from '../../src/otel/metrics/inference-metrics.ts';
import { ObservedMetrics } from '../../src/otel/metrics/observed-metrics.ts';

const ROOT = new URL('../../', import.meta.url);
const read = (path: string) => readFileSync(new URL(path, ROOT), 'utf8');
const sourcesIn = (folder: string) =>
  readdirSync(new URL(`src/${folder}`, ROOT), { recursive: true })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => `${folder}/${name}`);

/** The rows of every table on a page whose first column has this heading, without backticks. */
function rows(page: string, heading: string) {
  const tables = read(`docs/${page}`).match(/(^\|.*\n)+/gm) ?? [];
  return tables
    .filter((table) => table.startsWith(`| ${heading} |`))
    .flatMap((table) => table.trim().split('\n').slice(2))
    .map((line) => line.replaceAll('`', '').split('|').slice(1, -1))
    .map((cells) => cells.map((cell) => cell.trim()));
}

test('options.md has each option, with its variable and default', () => {
  const hasVariable = (option: string) =>
    !readVariables({ [variableOf(option)]: '?' }).warnings[0]?.message.includes('no such option');
  const inCode = Object.keys(PARSERS).map((option) => [
    option,
    hasVariable(option) ? variableOf(option).slice(VARIABLE_PREFIX.length) : '',
    option in DEFAULTS ? inspect(DEFAULTS[option]) : 'unset',
  ]);
  expect(
    rows('options.md', 'option')
      .map((row) => row.slice(0, 3))
      .sort(),
  ).toEqual(inCode.sort());
});

test('attributes.md has each attribute that a span can get', () => {
  const source = read('src/calls/attributes.ts') + read('src/calls/figures.ts');
  const inCode = new Set(source.match(/(?<=')gpu\.[a-z_.]+(?=')/g));
  expect(
    rows('attributes.md', 'attribute')
      .map(([name]) => name)
      .sort(),
  ).toEqual([...inCode].sort());
});

test('metrics.md has each metric, with its instrument and unit', () => {
  const inCode: string[][] = [];
  const as =
    (instrument: string) =>
    (name: string, { unit }) =>
      inCode.push([name, instrument, unit]);
  const meter = {
    createObservableGauge: as('gauge'),
    createObservableCounter: as('counter'),
    createObservableUpDownCounter: as('up-down counter'),
    createCounter: as('counter'),
    createHistogram: as('histogram'),
    addBatchObservableCallback() {},
  };
  new ObservedMetrics(undefined, DEFAULTS).useMeter(meter);
  new InferenceMetrics(DEFAULTS, () => {}).useMeter(meter);
  expect(
    rows('metrics.md', 'metric')
      .map((row) => row.slice(0, 3))
      .sort(),
  ).toEqual(inCode.sort());
});

test("hosts.md has each metric of a GPU's processes", () => {
  expect(rows('hosts.md', 'metric').map((row) => row.slice(0, 3))).toEqual(
    Object.entries(PROCESS_METRICS).map(([name, [instrument, unit]]) => [name, instrument, unit]),
  );
});

const SCALES = { s: 1000, min: 60_000, MiB: 2 ** 20 };

function amount(text: string) {
  const [digits, unit] = text.replaceAll(',', '').split(' ');
  return Number(digits) * (SCALES[unit] ?? 1);
}

const BOUNDS = {
  'held spans': 'otel/sdk/held-spans.ts MAX_HELD_SPANS',
  "wait for a span's readings": 'engine/engine.ts HOLD_MILLIS',
  'wait for a full processor queue': 'otel/sdk/pacer.ts STALL_MILLIS',
  'pacing of held spans at shutdown': 'otel/sdk/held-spans.ts SHUTDOWN_PACING_MILLIS',
  'open measured spans': 'poller/protocol/messages.ts MAX_OPEN_CLAIMS',
  'age of a span that shares equally': 'calls/nesting.ts STALE_AFTER_MILLIS',
  'the same, with a request in flight': 'calls/nesting.ts IN_FLIGHT_STALE_AFTER_MILLIS',
  'measured spans open for over 10 min': 'calls/nesting.ts MAX_OLD_CLAIMS',
  'span starts and ends in one turn of the event loop': 'engine/engine.ts MAX_BACKLOG',
  'spans looked at again after one poll': 'calls/calls.ts MAX_YOUNG',
  'open model calls watched for a late address': 'calls/candidates.ts MAX_WATCHED',
  'open roots of unsampled traces': 'otel/sdk/tracker.ts MAX_DROPPED_ROOTS',
  'backdating of a span': 'sensing/totals.ts HISTORY_MILLIS',
  'models in metrics': 'otel/metrics/inference-metrics.ts MAX_MODELS',
  'values of each metricAttributes key': 'otel/metrics/inference-metrics.ts MAX_ATTRIBUTE_VALUES',
  'length of such a model or value': 'otel/metrics/labels.ts MAX_LABEL_LENGTH',
  "age of a gauge's reading": 'otel/metrics/observed-metrics.ts STALE_MILLIS',
  'warnings with one code': 'engine/health.ts MAX_WARNINGS_PER_CODE',
  'readings buffered for a blocked process': 'poller/server/clients.ts MAX_UNREAD_BYTES',
  'processes listed for one GPU': 'poller/server/process-lists.ts MAX_PROCESSES',
  'processes on one poller': 'poller/server/clients.ts MAX_CLIENTS',
  'wait for an otlp export at exit or shutdown': 'otel/export/otlp-sender.ts LAST_EXPORT_MILLIS',
};

/** Read from the source, so that a constant need not be exported for this alone. */
function constant(place: string) {
  const [file, name] = place.split(' ');
  return runInNewContext(new RegExp(`const ${name} = ([\\d_ *]+);`).exec(read(`src/${file}`))?.[1] ?? '');
}

test('limits.md has the value of each bound', () => {
  expect(rows('limits.md', 'bound').map(([bound, value]) => [bound, amount(value)])).toEqual(
    Object.entries(BOUNDS).map(([bound, place]) => [bound, constant(place)]),
  );
});

test('limits.md leaves out no exported maximum', () => {
  const exported = ['sensing', 'ledger', 'poller', 'engine', 'calls', 'otel'].flatMap(sourcesIn).flatMap(
    (file) =>
      read(`src/${file}`)
        .match(/(?<=export const )MAX_\w+/g)
        ?.map((name) => `${file} ${name}`) ?? [],
  );
  const documented = [...Object.values(BOUNDS), 'poller/client/user-socket.ts MAX_SOCKET_PATH_BYTES'];
  expect(exported.filter((place) => !documented.includes(place))).toEqual([]);
});

test('limits.md has the largest value of each bounded option', () => {
  const ofSize = {
    pollIntervalMillis: (size: number) => size,
    awaitStreamsMillis: (size: number) => size,
    devices: (size: number) => Array(size).fill(0),
    servers: (size: number) => Array(size).fill({ model: 'a' }),
    metricAttributes: (size: number) => Array(size).fill('a'),
    socketPath: (size: number) => '/'.padEnd(size, 'a'),
  };
  const documented = rows('limits.md', 'option');
  expect(documented.map(([option]) => option)).toEqual(Object.keys(ofSize));
  for (const [option, most] of documented) {
    expect(() => parseOptions({ [option]: ofSize[option](amount(most)) })).not.toThrow();
    expect(() => parseOptions({ [option]: ofSize[option](amount(most) + 1) })).toThrow(option);
  }
});
