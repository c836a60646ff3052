import {
  cachedTokensOf,
  firstTokenMillisOf,
  hasFailed,
  httpStatusOf,
  inputTokensOf,
  outputTokensOf,
} from './conventions.ts';
import type { Deadlines } from './deadlines.ts';
import type { Activity } from './nesting.ts';
import { BELIEVED_BYTES, PrefillRate } from './prefill-rate.ts';
import type { Review } from './requests.ts';
import type { Prompt, SpanNode, Work } from './span-node.ts';

const BYTES_PER_TOKEN = 4;
/** Reading this many tokens of a prompt takes about the energy of one request's part in a decoding step. */
const TOKENS_PER_WEIGHT = 30;
/** A body that comes within this time came in one piece. */
const ONE_PIECE_MILLIS = 5;
const MAX_SERVERS = 100;
const MAX_EARLY_CALLS = 100;

/** Of a call while its prompt is read, against a decoding call's 1. */
function prefillWeight(tokens: number): number {
  return 1 + Math.max(0, tokens) / TOKENS_PER_WEIGHT;
}

/** The span that speaks for a claim. */
const spanOf = (node: SpanNode): SpanNode | undefined => (node.request ? node.request.owner : node);

function bytesOf(node: SpanNode): number | undefined {
  const { attributes = {} } = spanOf(node) ?? {};
  const tokens = inputTokensOf(attributes);
  const unread = tokens && Math.max(0, tokens - (cachedTokensOf(attributes) ?? 0));
  return node.request?.witness.span.wire?.bytes ?? (unread === undefined ? undefined : BYTES_PER_TOKEN * unread);
}

/** A span that made several requests reports the first token of only one. */
function reportedTokenAt(node: SpanNode): number | undefined {
  const span = spanOf(node);
  const time = span ? span.start + (firstTokenMillisOf(span.attributes) ?? Infinity) : Infinity;
  return time > node.start && time < (node.end ?? Infinity) ? time : undefined;
}

/** When its answer began to come, if that was before the server had finished it. */
function firstTokenAt(node: SpanNode): number | undefined {
  const reported = reportedTokenAt(node);
  const { wire, attributes = {} } = node.request?.witness.span ?? {};
  if (reported !== undefined || wire?.firstByteAt === undefined) return reported;
  const streamed = !wire.sized && (node.end ?? Infinity) - wire.firstByteAt > ONE_PIECE_MILLIS;
  return streamed && httpStatusOf(attributes) < 300 ? wire.firstByteAt : undefined;
}

/**
 * Says when a call to a server has yet to have its prompt read, and for how long that should take. The ledger's lines
 * then give the calls their turns.
 */
export class Phases {
  readonly #weighs: boolean;
  readonly #deadlines: Deadlines;
  readonly #review: Review;
  readonly #rates = new Map<string | undefined, PrefillRate>();
  /** The calls that a server was sent before it had answered any. */
  readonly #early = new WeakMap<PrefillRate, SpanNode[]>();
  #lastId = 0;

  /** @param weighs if not, a call's energy is still divided at its first token. */
  constructor(weighs: boolean, deadlines: Deadlines, review: Review) {
    this.#weighs = weighs;
    this.#deadlines = deadlines;
    this.#review = review;
  }

  /** The activity as of `time`, with the call's prefill if that is not over. */
  add(node: SpanNode, work: Work, activity: Activity, time: number): Activity {
    if (activity.state !== 'in_flight' && activity.state !== 'working') return activity;
    // A size that is learnt later comes with the answer.
    if (!work.claim && this.#weighs && (work.kind === 'request' || work.kind === 'model')) {
      work.prompt = this.#predict(node, activity.server);
    }
    const { prompt } = work;
    if (!prompt) return activity;
    const now = Math.max(time, work.claim?.changedAt ?? time);
    const { streamsFrom, answersAt } = momentsOf(node, prompt.rate);
    if (now >= answersAt) return activity;
    return { ...activity, prefill: (now >= streamsFrom && prompt.streamed) || prompt.blind };
  }

  /** Its claim has just been opened. */
  follow(node: SpanNode, { kind, claim }: Work): void {
    // A span reports its first token as it ends, which is after its request has.
    if (claim && (kind === 'request' || kind === 'model')) claim.claim.firstTokenAt = () => firstTokenAt(node);
  }

  /** Its claim has been answered, so it is known when its turn came. */
  learn(node: SpanNode, { prompt, claim }: Work): void {
    const { start, end } = node;
    if (!prompt || end === undefined) return;
    for (const cancel of prompt.planned) cancel();
    if (hasFailed((node.request?.witness ?? node).span)) return;
    const [tokenAt, turnAt] = [firstTokenAt(node), claim?.claim.turnAt];
    const { headersAt = end, firstByteAt = end, sized } = node.request?.witness.span.wire ?? {};
    const announced = !sized && firstByteAt - headersAt > ONE_PIECE_MILLIS;
    prompt.rate.learn({
      bytes: prompt.bytes,
      start,
      end,
      firstTokenMillis: tokenAt === undefined || turnAt === undefined ? undefined : Math.max(0, tokenAt - turnAt),
      outputTokens: tokenAt === undefined ? outputTokensOf(spanOf(node)?.attributes ?? {}) : undefined,
      misled: tokenAt === undefined ? announced || undefined : tokenAt - firstByteAt > (tokenAt - start) / 2,
      streamedUnannounced: announced ? undefined : tokenAt !== undefined,
    });
    const early = this.#early.get(prompt.rate) ?? [];
    this.#early.delete(prompt.rate);
    // The line would wait for first tokens that it will never see.
    if (prompt.rate.misleads) for (const other of early) if (other.end === undefined) this.#review(other, end);
  }

  #predict(node: SpanNode, server: string | undefined): Prompt | undefined {
    const bytes = bytesOf(node) ?? (node.span.wire || reportedTokenAt(node) !== undefined ? 0 : undefined);
    if (bytes === undefined) return undefined;
    const rate = this.#rateOf(server);
    const early = this.#early.get(rate);
    if (early && early.length < MAX_EARLY_CALLS) early.push(node);
    const [id, weight] = [++this.#lastId, prefillWeight(Math.min(bytes, BELIEVED_BYTES) / BYTES_PER_TOKEN)];
    const planned = Object.values(momentsOf(node, rate))
      .filter((time) => node.ends && time > node.start && time < Infinity)
      .map((time) => this.#deadlines.add(time, () => node.end === undefined && this.#review(node, time)));
    const [blind, streamed] = [rate.blind(bytes), rate.streamed(bytes)];
    return { bytes, rate, blind: { id, weight, ...blind }, streamed: { id, weight, ...streamed }, planned };
  }

  #rateOf(server: string | undefined): PrefillRate {
    const known = this.#rates.get(server);
    if (known) return known;
    if (this.#rates.size >= MAX_SERVERS) this.#rates.clear();
    const rate = new PrefillRate();
    this.#rates.set(server, rate);
    this.#early.set(rate, []);
    return rate;
  }
}

/** From when it is known that its first token will be seen, and when its answer begins. */
function momentsOf(node: SpanNode, rate: PrefillRate): { streamsFrom: number; answersAt: number } {
  const reported = reportedTokenAt(node);
  if (reported !== undefined) return { streamsFrom: node.start, answersAt: reported };
  const { wire, attributes = {} } = node.request?.witness.span ?? {};
  // An error says nothing of how far the server has got.
  if (!wire || rate.misleads || httpStatusOf(attributes) >= 300) return NEVER;
  const streamsFrom = rate.streams ? node.start : (!wire.sized && wire.headersAt) || Infinity;
  return { streamsFrom, answersAt: wire.firstByteAt ?? Infinity };
}

const NEVER = { streamsFrom: Infinity, answersAt: Infinity };
