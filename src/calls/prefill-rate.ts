import { quantile } from '../model/numbers.ts';

/** A call that a server has answered. */
export interface Answer {
  /** Of its request's body. */
  bytes: number;
  start: number;
  end: number;
  /** If it streamed: from the start of its turn to its first token. */
  firstTokenMillis?: number;
  outputTokens?: number;
  /** If it seemed to stream: whether its first byte came far from its first token. */
  misled?: boolean;
  /** If its headers came only with its body: whether that was a stream. */
  streamedUnannounced?: boolean;
}

/** About 8,000 tokens. A longer body is as likely to hold an image as more text, so only this much of it is believed. */
export const BELIEVED_BYTES = 32_768;
/** The time that a shorter prompt takes is mostly the server's overhead. */
const LONG_BYTES = 2000;
const ANSWERS_KEPT = 100;
const LEAST_FITTED = 5;
/** Half of what an 8B model takes on an H200: a prediction that is too long costs more than one that is too short. */
const FAST_MILLIS_PER_BYTE = 0.004;
/** About 2,500 tokens a second, as of that model on a laptop's card. */
const SLOW_MILLIS_PER_BYTE = 0.1;
/** Turns that nothing cuts short may fill this much of a server's time. Calls that queued seem to need more. */
const BLIND_SHARE = 0.4;
/** The rest of a prompt's effect on a whole call's duration is from the longer context of its answer. */
const PREFILL_PART = 0.75;
/** With this share of streams, a server's next answer is taken for one. */
const STREAMING_SHARE = 0.9;

/** In milliseconds a byte, but for the overhead. */
interface Rates {
  /** Of all prompts, cached or not. */
  mean: number;
  /** Of long prompts that streamed: most likely of one that was not cached, and the slowest. */
  uncached: number;
  slowest: number;
  overheadMillis: number;
  misleads: boolean;
  streams: boolean;
}

/** A prompt of so many bytes, and then so many tokens, took this long. */
interface Point {
  bytes: number;
  tokens: number;
  millis: number;
}

/** How fast one server reads prompts. That differs by model, card and cache, so it is learnt from its latest answers. */
export class PrefillRate {
  readonly #answers: Answer[] = [];
  #rates = fit([]);
  #unfitted = 0;

  learn(answer: Answer): void {
    if (this.#answers.push(answer) > ANSWERS_KEPT) this.#answers.shift();
    // A fit costs as much as several calls do, and one answer among many changes little.
    if (++this.#unfitted < this.#answers.length / 10) return;
    this.#unfitted = 0;
    this.#rates = fit(this.#answers);
  }

  /** Its first bytes mostly say nothing of its first tokens, as behind a proxy that buffers. */
  get misleads(): boolean {
    return this.#rates.misleads;
  }

  /** It holds its headers back until the first token, and nearly all its answers have been streams. */
  get streams(): boolean {
    return this.#rates.streams;
  }

  /** For a call whose first token will not be seen, so that nothing will show whether its prompt was cached. */
  blind(bytes: number): { millis: number } {
    return { millis: Math.min(bytes, BELIEVED_BYTES) * this.#rates.mean };
  }

  streamed(bytes: number): { millis: number; longestMillis: number } {
    const { uncached, slowest, overheadMillis } = this.#rates;
    return { millis: bytes * uncached, longestMillis: 1.5 * (overheadMillis + bytes * slowest) };
  }
}

function fit(all: readonly Answer[]): Rates {
  const answers = all.filter(({ bytes }) => bytes <= BELIEVED_BYTES);
  const short = answers.flatMap(({ bytes, firstTokenMillis }) => (bytes < LONG_BYTES && firstTokenMillis) || []);
  const overheadMillis = short.length > 0 ? quantile(short, 0.25) : 0;
  const points = answers.flatMap((answer) => pointOf(answer, overheadMillis) ?? []);
  const long = points.filter(({ bytes, tokens }) => tokens === 0 && bytes >= LONG_BYTES);
  const rates = long.map(({ bytes, millis }) => millis / bytes);
  const allBytes = all.reduce((sum, { bytes }) => sum + Math.min(bytes, BELIEVED_BYTES), 1);
  const unannounced = all.flatMap(({ streamedUnannounced }) => streamedUnannounced ?? []);
  return {
    streams: unannounced.filter(Boolean).length > Math.max(LEAST_FITTED, STREAMING_SHARE * unannounced.length),
    mean: Math.min(millisPerByte(points) ?? FAST_MILLIS_PER_BYTE, (BLIND_SHARE * busyMillis(all)) / allBytes),
    uncached: rates.length > 0 ? 0.9 * quantile(rates, 0.75) : FAST_MILLIS_PER_BYTE,
    // A few long prompts may all have been cached.
    slowest: Math.max(...rates, rates.length < LEAST_FITTED ? SLOW_MILLIS_PER_BYTE : 0),
    overheadMillis,
    misleads: all.reduce((sum, { misled }) => sum + (misled === undefined ? 0 : misled ? 1 : -1), 0) > 0,
  };
}

function pointOf(answer: Answer, overheadMillis: number): Point | undefined {
  const { bytes, start, end, firstTokenMillis, outputTokens: tokens } = answer;
  if (firstTokenMillis !== undefined)
    return { bytes, tokens: 0, millis: Math.max(0, firstTokenMillis - overheadMillis) };
  return tokens === undefined ? undefined : { bytes, tokens, millis: PREFILL_PART * (end - start) };
}

/** By least squares, with a time for each byte and one for each token. There is none if the two cannot be told apart. */
function millisPerByte(points: readonly Point[]): number | undefined {
  if (points.length < LEAST_FITTED || points.every(({ bytes }) => bytes < LONG_BYTES)) return undefined;
  const times = points.map(({ millis }) => millis);
  // Such as a wait for the model to load.
  const outlying = 3 * quantile(times, 0.9);
  const kept = points.filter(({ millis }) => millis <= outlying);
  // The longer an answer, the more its time depends on what ran beside it.
  const sum = (a: keyof Point, b: keyof Point): number =>
    kept.reduce((total, point) => total + (point[a] * point[b]) / (point.tokens + 50) ** 2, 0);
  const [bytes, both, tokens] = [sum('bytes', 'bytes'), sum('bytes', 'tokens'), sum('tokens', 'tokens') || 1];
  const determinant = bytes * tokens - both ** 2;
  if (determinant <= 0.1 * bytes * tokens) return undefined;
  return Math.max(0, (sum('bytes', 'millis') * tokens - sum('tokens', 'millis') * both) / determinant);
}

/** For how long at least one of them was open. */
function busyMillis(answers: readonly Answer[]): number {
  let [millis, until] = [0, -Infinity];
  for (const { start, end } of answers.toSorted((a, b) => a.start - b.start)) {
    millis += Math.max(0, end - Math.max(start, until));
    until = Math.max(until, end);
  }
  return millis;
}
