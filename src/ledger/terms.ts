import { type ByRank, type Rank, RUNNING, TENTATIVE, YIELDING } from '../model/ranks.ts';

export interface QueueRule {
  /** Opaque, and the same in every process for the same server, model and limit. */
  key: string;
  limit: number;
}

/** A prompt that a server has yet to read. */
export interface Prefill {
  /** One for each request of a process. */
  id: number;
  /** The predicted length of its turn, and its weight meanwhile. */
  millis: number;
  weight: number;
  /** Given if its first token will be seen, so that the line can wait for that: how long its turn may then last. */
  longestMillis?: number;
}

/** Before a call's turn to have its prompt read, during it, and after it. */
export type Phase = 'waiting' | 'prefill' | 'decode';

/**
 * Next to nothing. A call that waits its turn keeps its rank, so that phases never move energy from one server to
 * another, and a poller that knows nothing of them still counts it rightly.
 */
const WAITING_WEIGHT = 1e-3;

/** What a claim asks of the split. Other processes learn no more of a span than this. */
export interface Terms {
  rank: Rank;
  /** Which list of GPUs: 0 is the process's own, and the rest come from `servers`. */
  group: number;
  /** Opaque, and the same in every process for the same server. Marked work has none. */
  server?: string;
  /** Against the other claims on its server. Default: 1. */
  weight?: number;
  /** Past the queue's limit, a claim is presumed to be waiting. */
  queue?: QueueRule;
  /** On a server, until its first token. Terms that lose it and keep the server say that the token has come. */
  prefill?: Prefill;
}

export function sameTerms(a: Terms | undefined, b: Terms | undefined): boolean {
  if (!a || !b) return a === b;
  const samePart = a.rank === b.rank && a.group === b.group && a.server === b.server;
  return samePart && a.weight === b.weight && a.queue?.key === b.queue?.key && samePrefill(a.prefill, b.prefill);
}

export function samePrefill(a: Prefill | undefined, b: Prefill | undefined): boolean {
  return a?.id === b?.id && a?.millis === b?.millis && a?.weight === b?.weight && a?.longestMillis === b?.longestMillis;
}

export function weightOf({ server, weight = 1, prefill }: Terms, phase: Phase = 'decode'): number {
  if (server === undefined) return 1;
  return !prefill || phase === 'decode' ? weight : phase === 'prefill' ? prefill.weight : WAITING_WEIGHT;
}

/** A claim that waits drops a rank, and so takes what no running one claims, such as the loading of its model. */
export function rankOf({ rank }: Terms, waiting: boolean): Rank {
  return !waiting ? rank : rank === RUNNING ? YIELDING : TENTATIVE;
}

/** Some of a GPU's energy and time. */
export interface Amount {
  joules: number;
  millis: number;
}

export function addAmount(byUuid: Record<string, Amount>, uuid: string, { joules, millis }: Amount): void {
  const before = byUuid[uuid];
  byUuid[uuid] = { joules: (before?.joules ?? 0) + joules, millis: (before?.millis ?? 0) + millis };
}

export type ServerSum = [rank: Rank, server: string, count: number, weight: number];
export type Stretch = [from: number, to: number];

/** What other processes do, as of `time`. */
export type Elsewhere =
  /** From then on they hold these claims on a GPU, of which some are on servers. */
  | { time: number; uuid: string; counts: ByRank; servers?: ServerSum[] }
  /** From then on they hold this many of a queue's places. */
  | { time: number; queue: string; taken: number }
  /** Among their calls, the call of ours with this prefill is then in this phase, or has left the line. */
  | { time: number; prefill: number; phase?: Phase }
  | LateNotice;

/** At `time`, a process laid claim to these settled stretches of a GPU's past. */
export interface LateNotice {
  time: number;
  uuid: string;
  late: Stretch[];
}
