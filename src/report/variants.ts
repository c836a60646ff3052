// Sorts runs into variants, and finds those that must not count or are not alike.
import type { Run } from '../recording/run.ts';
import { commandLine, formatNumber, SOURCE_NAMES, settingsOf } from './columns.ts';
import type { LeftOut, Sweep, Variant } from './comparison.ts';

export interface NamedRun {
  /** As it was given. */
  path: string;
  /** Its folder's or file's name. */
  name: string;
  run: Run;
}

/** A variant, which may have no run left. */
export interface Group {
  name: string;
  runs: Run[];
  point?: Sweep['points'][number];
}

/** A run that lacks more of its readings than this would pass for a cheaper one. */
const MOST_MISSING = 0.01;
const MOST_LISTED = 6;

const distinct = <T>(values: readonly T[]): T[] => [...new Set(values)];
const own = ({ parameters }: Run, key: string): string | undefined =>
  Object.hasOwn(parameters, key) ? parameters[key] : undefined;
export const isNumeric = (text: string): boolean => /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text);

/** `8`, ` 8` and `8.0` are one value. */
function settingOf(run: Run, key: string): string | undefined {
  const text = own(run, key)?.trim();
  return text && isNumeric(text) && Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER ? String(Number(text)) : text;
}

function faultOf({ exitCode, complete, warnings, total, missingSeconds }: Run): string | undefined {
  if (exitCode) return `its command exited with code ${exitCode}`;
  if (!complete) return 'its recording is incomplete';
  if (warnings.some(({ code }) => code === 'lost')) return 'some of its spans or marks could not be written';
  if (missingSeconds === undefined)
    return warnings.some(({ code }) => code === 'partial') ? 'readings are missing for part of it' : undefined;
  if (missingSeconds <= MOST_MISSING * total.seconds) return undefined;
  return `readings are missing for ${formatNumber(missingSeconds)} s of its ${formatNumber(total.seconds)} s`;
}

/** Gives a run's variant, with a key that is the same for all of that variant's runs. */
type Sorter = (named: NamedRun) => Omit<Group, 'runs'> & { key: unknown; fault?: string };

function byLabel(all: readonly NamedRun[]): Sorter {
  const uses = new Map<string, number>();
  for (const { name, run } of all) uses.set(run.label ?? name, (uses.get(run.label ?? name) ?? 0) + 1);
  return ({ path, name, run }) => ({ key: run.label ?? run, name: run.label ?? (uses.get(name) === 1 ? name : path) });
}

function byParameter(all: readonly NamedRun[], parameter: string): Sorter {
  const labels = new Map<string | undefined, Set<string | undefined>>();
  for (const { run } of all) {
    const value = settingOf(run, parameter);
    if (value !== undefined) labels.set(value, (labels.get(value) ?? new Set()).add(run.label));
  }
  if (labels.size === 0) {
    const known = distinct(all.flatMap(({ run }) => Object.keys(run.parameters)));
    const hint =
      known.length > 0 ? `they have ${known.join(', ')}` : `give it to profile as --param ${parameter}=VALUE`;
    throw new Error(`no run has the parameter "${parameter}"; ${hint}`);
  }
  // Two labels at one value are two things, and must not be averaged.
  const inSeries = [...labels.values()].some(({ size }) => size > 1);
  return ({ run }) => {
    const value = settingOf(run, parameter);
    if (value === undefined) return { key: undefined, name: 'the comparison', fault: `it has no "${parameter}"` };
    const series = inSeries ? (run.label ?? '(no label)') : undefined;
    const name = `${series === undefined ? '' : `${series}, `}${parameter}=${value}`;
    return { key: JSON.stringify([series, value]), name, point: { value, series } };
  };
}

/** In the order given. With a parameter, by label and then by its value, if all of those are numbers. */
export function groupRuns(all: readonly NamedRun[], parameter?: string): { groups: Group[]; leftOut: LeftOut[] } {
  const sorter = parameter === undefined ? byLabel(all) : byParameter(all, parameter);
  const byKey = new Map<unknown, Group>();
  const leftOut: LeftOut[] = [];
  for (const named of all) {
    const { key, name, point, fault } = sorter(named);
    const group = byKey.get(key) ?? { name, point, runs: [] };
    if (!fault) byKey.set(key, group);
    const reason = fault ?? faultOf(named.run);
    if (reason) leftOut.push({ path: named.path, variant: name, reason });
    else group.runs.push(named.run);
  }
  const groups = [...byKey.values()];
  if (groups.every(({ point }) => point && isNumeric(point.value))) {
    const series = distinct(groups.map(({ point }) => point?.series));
    const place = ({ point }: Group): number => series.indexOf(point?.series);
    groups.sort((a, b) => place(a) - place(b) || Number(a.point?.value) - Number(b.point?.value));
  }
  return { groups, leftOut };
}

function cardsOf({ devices }: Run): string {
  const names = devices.map(({ name }) => name).sort();
  const counted = distinct(names).map((name) => {
    const count = names.filter((each) => each === name).length;
    return count > 1 ? `${count} × ${name}` : name;
  });
  return counted.join(' + ') || 'no GPU';
}

export function variantOf({ name, runs }: Group): Variant {
  return {
    name,
    runs,
    commands: distinct(runs.map(commandLine)),
    parameters: distinct(runs.flatMap(settingsOf)),
    cards: distinct(runs.map(cardsOf)),
  };
}

type Trait = [what: string, of: (run: Run) => string];

/** How a run was measured. Of the traits in one list, only the first that differs is told. */
const INSTRUMENT: Trait[][] = [
  [['being simulated', ({ simulated }) => (simulated ? 'simulated' : 'measured')]],
  [
    ['card', cardsOf],
    ['card', ({ devices }) => distinct(devices.map(({ uuid }) => uuid).sort()).join(' + ')],
  ],
  [['driver', ({ devices }) => devices[0]?.driverVersion ?? 'unknown']],
  [['energy sensor', ({ energySource }) => (energySource ? SOURCE_NAMES[energySource] : 'none')]],
];

function listed(values: readonly string[]): string {
  const more = values.length > MOST_LISTED ? `; and ${values.length - MOST_LISTED} more` : '';
  return `${values.slice(0, MOST_LISTED).join('; ')}${more}`;
}

/** Runs of one variant should be alike in everything, and all variants should have been measured alike. */
export function caveatsOf(groups: readonly Group[]): string[] {
  const kept = groups.filter(({ runs }) => runs.length > 0);
  const emptied = groups.filter(({ runs }) => runs.length === 0);
  const told = (choices: Trait[], valuesOf: (of: Trait[1]) => string[][], sentence: string): string[] =>
    choices
      .map(([what, of]) => ({ what, values: valuesOf(of) }))
      .filter(({ values }) => distinct(values.map(([value]) => value)).length > 1)
      .slice(0, 1)
      .map(({ what, values }) => `${sentence} differ in ${what}: ${listed(values.map((words) => words.join(' ')))}.`);
  const within = kept.flatMap(({ name, runs }) => {
    const keys = distinct(runs.flatMap(({ parameters }) => Object.keys(parameters)));
    const traits: Trait[][] = [
      ...keys.map((key): Trait[] => [[`the parameter ${key}`, (run) => settingOf(run, key) ?? 'not given']]),
      [['command', commandLine]],
      ...INSTRUMENT,
    ];
    const valuesOf = (of: Trait[1]): string[][] => distinct(runs.map(of)).map((value) => [value]);
    return traits.flatMap((choices) => told(choices, valuesOf, `The runs of ${name}`));
  });
  const ofVariants = (of: Trait[1]): string[][] =>
    kept.map(({ name, runs }) => [distinct(runs.map(of)).sort().join(' and '), `(${name})`]);
  return [
    ...emptied.map((group) => {
      const shift = group === groups[0] && kept.length > 1 ? `, so differences are against ${kept[0]?.name}` : '';
      return `No run of ${group.name} is left${shift}.`;
    }),
    ...within,
    ...INSTRUMENT.flatMap((choices) => told(choices, ofVariants, 'The variants')),
  ];
}
