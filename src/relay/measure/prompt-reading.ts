import { quantile } from '../../model/numbers.ts';

/**
 * A decoding request's part of a step costs as much as this many prompt tokens: 0.29 J in a batch of ten against
 * 0.019 J, for an 8B model on an H200.
 */
const TOKENS_PER_DECODER = 15;
/** The time that a shorter prompt takes is mostly that of the step which it joins. */
const LONG_TOKENS = 1000;
const PROMPTS_KEPT = 100;
const SERVERS_KEPT = 100;

interface Pace {
  /** Tokens a millisecond, of the latest long prompts. */
  rates: number[];
  /** The slower ones are taken to have had nothing cached. */
  uncached: number | undefined;
}

/** vLLM and TensorRT-LLM do not say how much of a prompt was cached, but a cached one is read too fast to be true. */
export class PromptReading {
  readonly #paces = new Map<string, Pace>();

  learn(server: string, tokens: number, millis: number): void {
    if (tokens < LONG_TOKENS || millis <= 0) return;
    if (this.#paces.size >= SERVERS_KEPT && !this.#paces.has(server)) this.#paces.clear();
    const rates = this.#paces.get(server)?.rates ?? [];
    if (rates.push(tokens / millis) > PROMPTS_KEPT) rates.shift();
    this.#paces.set(server, { rates, uncached: undefined });
  }

  /** Against a decoding request's 1, of one that took this long over a prompt of so many tokens. */
  weightOf(server: string, tokens: number, millis: number): number {
    const pace = this.#paces.get(server);
    if (pace) pace.uncached ??= quantile(pace.rates, 0.25);
    return 1 + Math.min(tokens, pace?.uncached ? millis * pace.uncached : tokens) / TOKENS_PER_DECODER;
  }
}
