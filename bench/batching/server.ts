// A batching model server in virtual time. Its step costs were fitted to an 8B model on an H200.
import type { Burst } from '../virtual/card.ts';
import type { Ask } from './traffic.ts';

export interface ServerOptions {
  /** Multiplies every step's time and energy, as a larger model does. */
  slowness?: number;
  /** Multiplies what a prompt token costs, as a card with less arithmetic for its memory bandwidth does. */
  prefillCost?: number;
  /** The most tokens in one step. */
  chunkTokens?: number;
  slots?: number;
  /** No step starts before this time, as while the model loads. */
  readyAt?: number;
}

/** A request as the server ran it. Its true energy is its own in each step, and an equal part of what the step shares. */
export interface Served extends Ask {
  /** The start of its first step. */
  scheduled: number;
  firstToken: number;
  end: number;
  joules: number;
  /** Up to its first token, and after it. */
  prefillJoules: number;
  decodeJoules: number;
}

const SHARED_JOULES = 2.47;
const SHARED_MILLIS = 5.7;
const DECODE_JOULES = 0.023;
const CONTEXT_TOKEN_JOULES = 2.85e-5;
const DECODE_JOULES_PER_MILLI = 0.9;
const PROMPT_TOKEN_JOULES = 0.019;
const PREFILL_JOULES_PER_MILLI = 0.7;
/** For `simulatedCard`, whose default is lower than these steps draw. */
export const LIMIT_WATTS = 900;

interface Slot {
  request: Served;
  promptLeft: number;
  written: number;
}

/**
 * Each step decodes a token for every request past its prompt, and then fills its chunk with prompts in order of
 * arrival. `bursts` has one entry a step.
 */
export function serve(asks: Ask[], options: ServerOptions = {}): { requests: Served[]; bursts: Burst[] } {
  const { slowness = 1, prefillCost = 1, chunkTokens = 2048, slots = 32, readyAt = 0 } = options;
  const blank = { scheduled: NaN, firstToken: NaN, end: NaN, joules: 0, prefillJoules: 0, decodeJoules: 0 };
  const requests = asks.map((ask): Served => ({ ...ask, ...blank })).sort((a, b) => a.arrival - b.arrival);
  const bursts: Burst[] = [];
  let batch: Slot[] = [];

  for (let next = 0, time = readyAt; next < requests.length || batch.length > 0; ) {
    if (batch.length === 0) time = Math.max(time, requests[next].arrival);
    for (; batch.length < slots && requests[next]?.arrival <= time; next++) {
      const request = requests[next];
      batch.push({ request, promptLeft: Math.max(1, request.inputTokens - request.cachedTokens), written: 0 });
    }
    const work = planStep(batch, chunkTokens, prefillCost);
    const millis = slowness * work.reduce((sum, part) => sum + part.millis, SHARED_MILLIS);
    let stepJoules = 0;
    for (const { slot, promptTokens, joules: own } of work) {
      const { request } = slot;
      const joules = slowness * (own + SHARED_JOULES / work.length);
      stepJoules += joules;
      request.joules += joules;
      request[promptTokens > 0 ? 'prefillJoules' : 'decodeJoules'] += joules;
      if (Number.isNaN(request.scheduled)) request.scheduled = time;
      slot.promptLeft -= promptTokens;
      if (slot.promptLeft === 0 && ++slot.written === 1) request.firstToken = time + millis;
      if (slot.written >= Math.max(1, request.outputTokens)) request.end = time + millis;
    }
    bursts.push({ from: time, to: time + millis, watts: (1000 * stepJoules) / millis });
    time += millis;
    batch = batch.filter(({ request }) => Number.isNaN(request.end));
  }
  return { requests, bursts };
}

function planStep(batch: Slot[], chunkTokens: number, prefillCost: number) {
  const work = batch
    .filter(({ promptLeft }) => promptLeft === 0)
    .map((slot) => {
      const joules = DECODE_JOULES + CONTEXT_TOKEN_JOULES * (slot.request.inputTokens + slot.written);
      return { slot, promptTokens: 0, joules, millis: joules / DECODE_JOULES_PER_MILLI };
    });
  let room = chunkTokens - work.length;
  for (const slot of batch) {
    const promptTokens = Math.min(room, slot.promptLeft);
    if (promptTokens <= 0) continue;
    room -= promptTokens;
    const joules = prefillCost * PROMPT_TOKEN_JOULES * promptTokens;
    work.push({ slot, promptTokens, joules, millis: joules / PREFILL_JOULES_PER_MILLI });
  }
  return work;
}
