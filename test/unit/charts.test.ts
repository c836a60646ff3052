import { readFileSync } from 'node:fs';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { RUN_FORMAT, RUN_VERSION, type Run } from '../../src/recording/run.ts';
import { outerLanes } from '../../src/report/charts/bands.ts';
import { comparisonSvg, powerSvg } from '../../src/report/charts/figures.ts';
import { Fonts } from '../../src/report/charts/fonts.ts';
import { type Band, byCurve, type Curves, type PackedBand } from '../../src/report/charts/plot.ts';
import { type Point, rollingMean } from '../../src/report/charts/points.ts';
import { compare } from '../../src/report/compare.ts';
import { stageTable } from '../../src/report/pages/tables.ts';

const ODD_NAMES = ['<script>', '</script>', '=1+1', 'a,"b"', '{a|b}', '生成'];
const ENTITIES = { '&lt;': '<', '&gt;': '>', '&quot;': '"', '&#39;': "'", '&amp;': '&' };

/** A run of stages that each last 2 s. */
function madeUp(names: string[], more: Partial<Run> = {}, watts = 300): [Run, Curves] {
  const seconds = names.length * 2;
  const device = { index: 0, uuid: 'GPU-0', name: 'Card' };
  const flat = (value: number) => ({ steps: [-1000, 1000 * (seconds + 2), 10 * value, 0], starts: [0] });
  const figures = { seconds: 2, joules: 2 * watts, meanWatts: watts };
  const repeats = { count: 1, timeShare: 2 / seconds, medianSeconds: 2, p95Seconds: 2 };
  const run: Run = {
    format: RUN_FORMAT,
    version: RUN_VERSION,
    startedAt: '2026-01-01T00:00:00.000Z',
    command: ['infer'],
    parameters: {},
    simulated: false,
    complete: true,
    devices: [device],
    total: { seconds, joules: seconds * watts },
    outside: { seconds: 0 },
    stages: names.map((name) => ({ name, inference: false, ...repeats, ...figures })),
    warnings: [],
    ...more,
  };
  const unread = byCurve(() => ({ steps: [], starts: [] }));
  const bands = names.map((_, at): PackedBand => [at, at * 2, at * 2 + 2, 1, 2 * watts, watts, 1]);
  const gpu = { ...device, ...unread, watts: flat(watts), smUtilization: flat(80) };
  return [run, { gpus: [gpu], names, bands, gapSeconds: 1 }];
}

const textsOf = (svg: string): string[] =>
  [...svg.matchAll(/<text[^>]*>([^<]*)<\/text>/g)].map(([, text]) =>
    text.replace(/&#?\w+;/g, (entity) => ENTITIES[entity]),
  );

const compared = (...runs: Run[]) => textsOf(comparisonSvg(compare(runs.map((run) => ({ name: 'folder', run })))));

describe('the power figure', () => {
  test('labels a stage with its duration, joules and mean', () => {
    expect(textsOf(powerSvg(...madeUp(['load'])))).toEqual(expect.arrayContaining(['load', '2 s · 600 J · 300 W']));
  });

  test('keeps odd names as text, without characters that XML forbids', () => {
    const svg = powerSvg(...madeUp([...ODD_NAMES, 'a\u001bb']));
    expect(textsOf(svg)).toEqual(expect.arrayContaining([...ODD_NAMES, 'a b']));
    expect(svg).not.toContain('<script');
  });

  test('says that a run is simulated or cut short only when it is', () => {
    const marked = powerSvg(...madeUp(['load'], { simulated: true, complete: false }));
    expect(marked).toMatch(/Simulated.*stops short/s);
    expect(powerSvg(...madeUp(['load']))).not.toMatch(/Simulated|stops short/);
  });

  test('calls it utilisation only where the card measures more than time busy', () => {
    expect(textsOf(powerSvg(...madeUp([], { activitySource: 'gpm' })))).toContain('Utilisation (%)');
    expect(textsOf(powerSvg(...madeUp([], { activitySource: 'busy_time' })))).toContain('Share of time busy (%)');
  });

  test('leaves out the labels that would overlap, and says so', () => {
    const texts = textsOf(powerSvg(...madeUp(Array.from({ length: 200 }, (_, at) => `step ${at}`))));
    expect(texts.filter((text) => text.startsWith('step'))).toEqual([]);
    expect(texts.join('\n')).toContain('too short to label');
  });

  test('draws a run with no readings', () => {
    const svg = powerSvg(madeUp([])[0], { gpus: [], names: [], bands: [], gapSeconds: 1 });
    expect(textsOf(svg).filter((text) => text === 'no readings')).toHaveLength(3);
    expect(svg).not.toMatch(/NaN|Infinity/);
  });

  test('stacks the stages that enclose others', () => {
    const band = (name: string, from: number, to: number): Band => ({ name, from, to, innermost: false, count: 1 });
    const lanes = outerLanes([band('child', 0, 2), band('parent', 0, 5), band('next', 5, 6)]);
    expect(lanes.map((lane) => lane.map(({ name }) => name))).toEqual([['parent', 'next'], ['child']]);
  });
});

describe('the comparison figure', () => {
  const variant = (label: string, ...watts: number[]) => watts.map((each) => madeUp(['load'], { label }, each)[0]);

  test('gives each difference its verdict', () => {
    const texts = compared(
      ...variant('a', 290, 300, 310),
      ...variant('b', 287, 297, 307),
      ...variant('c', 149, 150, 151),
    );
    expect(texts).toEqual(
      expect.arrayContaining(['a (3 runs)', '600', '594 (−1.0 %, within noise)', '300 (−50.0 %, beyond noise)']),
    );
  });

  test('keeps odd names as text, and says that a run is simulated', () => {
    const texts = compared(madeUp(ODD_NAMES, { label: '{a|b}' })[0], madeUp([], { simulated: true })[0]);
    expect(texts).toEqual(
      expect.arrayContaining([...ODD_NAMES, '{a|b} (1 run)', expect.stringContaining('Simulated')]),
    );
  });

  test('says how many stages it leaves out', () => {
    const [run] = madeUp(Array.from({ length: 200 }, (_, at) => `step ${at}`));
    expect(compared(run, run).join(' ')).toContain('The 10 costliest of 200 stages');
  });
});

test('the stage table escapes names and drops empty columns', () => {
  const { source } = stageTable(madeUp(ODD_NAMES)[0]);
  expect(source).toContain('&#60;/script&#62;');
  expect(source).not.toMatch(/<script|tokens|p95/);
});

test('frequent readings do not outweigh the others in a rolling mean', () => {
  const points = [0, 9, 9.25, 9.5, 9.75, 10].map((time): Point => [time, time > 9 ? 100 : 0]);
  expect(rollingMean(points, 5).at(-1)).toEqual([10, 20]);
});

describe('fonts', () => {
  afterEach(() => vi.unstubAllEnvs());

  test('spell out what no font can draw', () => {
    vi.stubEnv('PATH', '');
    const fonts = new Fonts(
      readFileSync(new URL('../../node_modules/dejavu-fonts-ttf/ttf/DejaVuSans.ttf', import.meta.url)),
    );
    expect(fonts.drawable('é Ж 生成')).toBe('é Ж [U+751F][U+6210]');
    expect(fonts.missing.size).toBe(2);
  });
});
