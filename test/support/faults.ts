// Takes a real app through a fault, and checks all that is promised of any fault.
import { fileURLToPath } from 'node:url';
import { type ProblemCode, REMEDIES } from '../../src/model/problems.ts';
import type { App } from './app.ts';
import type { Host } from './host.ts';
import { expect, now, sleep, until } from './index.ts';
import type { Settings } from './scenario.ts';

const STEADY_APP = fileURLToPath(new URL('app/steady.mjs', import.meta.url));
const TOLERANCE = 0.1;

export interface Fault {
  begin(app: App): unknown;
  end?(app: App): unknown;
  /** What must be named. Without it, the fault must pass unremarked. */
  code?: ProblemCode;
  /** What may be named on the way there. */
  passing?: ProblemCode[];
  /** It is there before the app starts, so `begin` gets no app. */
  fromStart?: boolean;
  /** How long it goes on once it has been named. */
  lastsMillis?: number;
  /** The only card that has it. The app works on card 0, which must stay measured. */
  card?: number;
  options?: object;
  execPath?: string;
}

/** The `begin` and `end` of a fault that the stand-in plays. */
export function playing(host: Host, settings: Settings, card?: number) {
  const healthy = Object.fromEntries(Object.keys(settings).map((key) => [key, 0]));
  return { begin: () => host.set(settings, card), end: () => host.set(healthy, card), card };
}

export function signalPoller(host: Host, signal: NodeJS.Signals) {
  const pids = host.pollerPids();
  expect(pids).toHaveLength(1);
  process.kill(pids[0], signal);
}

const problemsIn = (look) => [...(look.reason ? [look.reason] : []), ...look.warnings];
const isWhole = ({ gpu }) => (gpu['gpu.measurement.quality'] ?? 'partial') !== 'partial';

export async function rideOut(host: Host, fault: Fault) {
  const { code, card, options = {}, execPath } = fault;
  if (fault.fromStart) await fault.begin(undefined);
  const app = host.startFile(STEADY_APP, { args: [JSON.stringify({ options, execPath })] });
  const reached = (check: (reports) => unknown) =>
    until(() => app.child.exitCode !== null || check(app.reports)).catch((error) => {
      throw new Error(`${error.message}\nLast seen: ${JSON.stringify(app.reports.look)}\n${app.output}`);
    });
  const healthy = ({ state, cards }) => state === 'running' && host.cards.every(({ uuid }) => cards[uuid] === 'ok');

  if (!fault.fromStart) await reached(({ measuredFrom, look }) => measuredFrom && healthy(look));
  const beganAt = now();
  if (!fault.fromStart) await fault.begin(app);
  if (code) await reached(({ look }) => look && problemsIn(look).some((found) => found.code === code));
  if (card !== undefined) await reached(({ measuredFrom }) => measuredFrom > beganAt);
  await sleep(fault.lastsMillis ?? 0);
  await fault.end?.(app);
  const endedAt = now();
  await reached(({ measuredFrom, look }) => measuredFrom > endedAt && look.at > endedAt && healthy(look));
  app.tell('stop');
  const { record } = (await app.finished()).reports;

  expectUnharmed(app, record);
  expectNothingWrong(host, record, fault);
  const during = record.looks.filter(({ at }) => at > beganAt);
  if (code) expectNamed(host, record, during, fault);
  else {
    expect(during.filter((look) => !healthy(look) || look.up !== 1 || look.restarts !== 0)).toEqual([]);
    expect(record.log).toEqual([]);
  }

  expect(record.looks.at(-1)).toMatchObject({ state: 'running', up: 1 });
  expect(record.looks.at(-1).reason).toBeUndefined();
  // The fault's own notice has cleared. Readings that had flowed and then stopped are remembered as an outage.
  const remembered = new Set(record.looks.at(-1).warnings.map((one) => one.code));
  expect([...remembered]).toEqual(code !== undefined && !fault.fromStart ? ['outage'] : []);
  await until(() => host.pids().length === 0);
  if (process.env.SHOW_RECOVERY) {
    const { start } = record.spans.find((span) => span.start > endedAt && isWhole(span));
    console.log(`${expect.getState().currentTestName}: resumed in ${Math.round(start - endedAt)} ms`);
  }
  return { ...record, beganAt, endedAt };
}

function expectUnharmed(app: App, { started, spans }) {
  expect(app.output).toBe('');
  const names = Array.from({ length: started }, (_, at) => `request ${at}`);
  expect(spans.map(({ name }) => name).sort()).toEqual(names.sort());
}

function expectNothingWrong(host: Host, { spans, looks, stepsBack }, { code, passing = [] }: Fault) {
  for (const span of spans) {
    const { gpu } = span;
    const said = JSON.stringify(span);
    if (!gpu['gpu.measurement.quality']) {
      const bare = [{}, ...['starting', code, ...passing].map((cause) => ({ 'gpu.skipped': cause }))];
      expect(bare, said).toContainEqual(gpu);
      continue;
    }
    const cards = gpu['gpu.ids'].map((id) => host.cards.findIndex(({ uuid }) => uuid === id));
    const truth = cards.reduce((sum, card) => sum + host.trueJoules(span, card), 0);
    const joules = gpu['gpu.energy.joules'];
    if (isWhole(span)) {
      expect(cards, said).toContain(0);
      expect(joules, said).toBeWithin(TOLERANCE, truth);
    } else if (joules !== undefined) {
      expect(joules, said).toBeGreaterThanOrEqual(0);
      expect(joules, said).toBeLessThan(truth * (1 + TOLERANCE));
    }
  }
  expect(stepsBack).toEqual([]);
  const last = looks.at(-1);
  const drawn = host.trueJoules({ start: spans[0].start, end: last.at }, 0);
  expect(last.joules[host.cards[0].uuid]).toBeLessThan(drawn * 1.02);
}

function expectNamed(host: Host, { spans, log }, looks, { code, passing = [], card, fromStart }: Fault) {
  const naming = looks.find((look) => problemsIn(look).some((found) => found.code === code));
  expect(problemsIn(naming).find((found) => found.code === code).message).toContain(REMEDIES[code]);
  const logged = log.map((line: string) => /\[(\w+)\]$/.exec(line)?.[1] ?? line);

  if (card === undefined) {
    expect(naming).toMatchObject({ state: 'unavailable', reason: { code }, up: 0 });
    expect(Object.values(naming.cards)).toEqual(fromStart ? [] : host.cards.map(() => 'failed'));
    expect(spans.filter((span) => span.start < naming.at && span.end > naming.at && isWhole(span))).toEqual([]);
    expect(logged.sort()).toEqual([code, ...passing].sort());
  } else {
    const apart = looks.find((look) => look.state === 'running' && look.warnings.some((one) => one.code === code));
    expect(apart).toMatchObject({ up: 1, cards: { [host.cards[card].uuid]: 'failed' } });
    expect(apart.warnings.filter((one) => one.code !== 'outage')).toEqual([
      { code, message: expect.stringContaining(`GPU ${card}`) },
    ]);
    // A hang or a crash is logged for the poller, and again once the card to blame is known.
    expect(logged).toEqual([...passing, code]);
  }
}
