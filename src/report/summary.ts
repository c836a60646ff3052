import type { Usage } from '../ledger/usage.ts';
import { quantile } from '../model/numbers.ts';
import type { Recording } from '../recording/reader.ts';
import { type Figures, RUN_FORMAT, RUN_VERSION, type Run, type Stage } from '../recording/run.ts';
import { type Findings, findingsOf, found } from './findings.ts';
import type { Occurrence } from './occurrences.ts';
import type { Replay } from './replay.ts';

/** One occurrence, or the whole run, with what was found for it. */
interface Part {
  findings: Findings | undefined;
  seconds: number;
  joules: number | undefined;
  subtreeJoules: number | undefined;
  aboveIdleJoules: number | undefined;
  tokens: number | undefined;
}

type Figure = (part: Part) => number | undefined;

function sum<T>(parts: readonly T[], figure: (part: T) => number | undefined): number | undefined {
  return parts.reduce<number | undefined>((total, part) => {
    const value = figure(part);
    return value === undefined ? total : (total ?? 0) + value;
  }, undefined);
}

function highest(parts: readonly Part[], figure: Figure): number | undefined {
  const values = parts.flatMap((part) => figure(part) ?? []);
  return values.length > 0 ? values.reduce((a, b) => Math.max(a, b)) : undefined;
}

function over(amount: number | undefined, divisor: number | undefined): number | undefined {
  return amount === undefined || !divisor ? undefined : amount / divisor;
}

function phasesOf(parts: readonly { findings?: Findings }[]): Pick<Figures, 'prefillJoules' | 'decodeJoules'> {
  return {
    prefillJoules: sum(parts, ({ findings }) => found(findings, 'prefillJoules')),
    decodeJoules: sum(parts, ({ findings }) => found(findings, 'decodeJoules')),
  };
}

function figuresOf(parts: readonly Part[]): Figures {
  const integral = (figure: Figure): number | undefined => sum(parts, (part) => over(figure(part), 1 / part.seconds));
  const mean = (figure: Figure): number | undefined =>
    over(
      integral(figure),
      sum(parts, (part) => (figure(part) === undefined ? undefined : part.seconds)),
    );
  const counted = parts.filter(({ tokens }) => tokens !== undefined);
  const tokens = sum(counted, (part) => part.tokens);
  const priced = counted.filter(({ subtreeJoules }) => subtreeJoules);
  return {
    seconds: sum(parts, ({ seconds }) => seconds) ?? 0,
    busySeconds: sum(parts, ({ findings }) => found(findings, 'busySeconds')),
    joules: sum(parts, ({ joules }) => joules),
    subtreeJoules: sum(parts, ({ subtreeJoules }) => subtreeJoules),
    aboveIdleJoules: sum(parts, ({ aboveIdleJoules }) => aboveIdleJoules),
    ...phasesOf(parts),
    meanWatts: mean(({ findings }) => found(findings, 'meanWatts')),
    peakWatts: highest(parts, ({ findings }) => found(findings, 'peakWatts')),
    smUtilization: mean(({ findings }) => found(findings, 'smUtilization')),
    memoryUtilization: mean(({ findings }) => found(findings, 'memoryUtilization')),
    peakMemoryBytes: highest(parts, ({ findings }) => found(findings, 'peakBytes')),
    tokens,
    tokensPerSecond: over(
      tokens,
      sum(counted, ({ seconds }) => seconds),
    ),
    joulesPerToken: over(
      sum(priced, ({ subtreeJoules }) => subtreeJoules),
      sum(priced, (part) => part.tokens),
    ),
    memoryBytesPerToken: over(
      sum(counted, ({ findings }) => found(findings, 'grownBytes')),
      tokens,
    ),
  };
}

/** The time in which at least one was open. They must be in order of start. */
function coveredSeconds(occurrences: readonly Occurrence[]): number {
  let millis = 0;
  let until = -Infinity;
  for (const { start, end } of occurrences) {
    millis += Math.max(0, end - Math.max(start, until));
    until = Math.max(until, end);
  }
  return millis / 1000;
}

/** For how long some GPU, or the energy of those that have any, went unread. */
function missingSeconds(usage: Usage | undefined, seconds: number, devices: Recording['devices']): number {
  if (!usage || usage.uuids.length < devices.filter(({ migEnabled }) => !migEnabled).length) return seconds;
  if (usage.quality !== 'partial') return 0;
  const powered = over(usage.energy?.windowJoules, usage.energy?.meanWatts) ?? seconds;
  return Math.max(0, seconds - Math.min(powered, (usage.coveredMillis ?? 0) / 1000));
}

export function summarize({ header, devices, notes }: Recording, replay: Replay): Omit<Run, 'warnings'> {
  const { phases, whole, baseline, from, to, occurrences: all } = replay;
  const idleWatts = baseline.usage?.energy?.meanWatts;
  const aboveIdle = (findings: Findings | undefined): number | undefined => {
    const own = found(findings, 'joules');
    if (own === undefined || idleWatts === undefined) return found(findings, 'aboveIdleJoules');
    return Math.max(0, own - idleWatts * (found(findings, 'heldSeconds') ?? 0));
  };
  const partOf = ({ findings, start, end, tokens }: Occurrence): Part => ({
    findings,
    seconds: Math.max(0, end - start) / 1000,
    joules: found(findings, 'joules'),
    subtreeJoules: found(findings, 'subtreeJoules'),
    aboveIdleJoules: aboveIdle(findings),
    tokens,
  });

  const seconds = (to - from) / 1000;
  const byName = new Map<string, Occurrence[]>();
  for (const occurrence of all) {
    if (!byName.has(occurrence.name)) byName.set(occurrence.name, []);
    byName.get(occurrence.name)?.push(occurrence);
  }
  const stages = [...byName].map(([name, group]): Stage => {
    const parts = group.map(partOf);
    const durations = parts.map((part) => part.seconds);
    const energies = parts.flatMap(({ joules }) => joules ?? []);
    return {
      name,
      inference: group.some(({ inference }) => inference),
      count: group.length,
      timeShare: over(coveredSeconds(group), seconds) ?? 0,
      ...figuresOf(parts),
      medianSeconds: quantile(durations, 0.5),
      p95Seconds: quantile(durations, 0.95),
      ...(energies.length > 0 && { medianJoules: quantile(energies, 0.5), p95Joules: quantile(energies, 0.95) }),
    };
  });

  const energy = whole.usage?.energy;
  const ofWhole = { findings: findingsOf(whole) };
  const joules = energy?.windowJoules;
  const aboveIdleJoules =
    energy && idleWatts !== undefined
      ? Math.max(0, energy.windowJoules * (1 - idleWatts / energy.meanWatts))
      : sum<{ findings?: Findings }>([ofWhole, ...all], ({ findings }) => aboveIdle(findings));
  const tokens = sum(all, ({ tokens, repeatsTokens }) => (repeatsTokens ? undefined : tokens));
  const ended = notes.find((note) => note.type === 'phase' && note.exitCode !== undefined);
  return {
    format: RUN_FORMAT,
    version: RUN_VERSION,
    startedAt: header.startedAt,
    command: header.command,
    label: header.label,
    parameters: header.parameters,
    simulated: header.simulated,
    complete: phases.end !== undefined,
    missingSeconds: missingSeconds(whole.usage, seconds, devices),
    exitCode: ended?.type === 'phase' ? ended.exitCode : undefined,
    devices: devices.map(({ index, uuid, name, driverVersion }) => ({ index, uuid, name, driverVersion })),
    energySource: energy?.source,
    activitySource: whole.activity?.activitySource,
    baseline: baseline.usage && {
      seconds: (from - (phases.baseline ?? from)) / 1000,
      watts: idleWatts,
      utilization: baseline.usage.utilization,
    },
    total: {
      ...figuresOf([{ ...ofWhole, seconds, joules, subtreeJoules: joules, aboveIdleJoules, tokens }]),
      ...phasesOf([ofWhole, ...all]),
    },
    outside: { seconds: Math.max(0, seconds - coveredSeconds(all)), joules: energy?.joules },
    stages,
  };
}
