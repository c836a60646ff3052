import type { Random } from '../virtual/random.ts';

export const TENANTS = ['chat', 'documents', 'agents'] as const;
export type Tenant = (typeof TENANTS)[number];

/** What a client asks of the server. Times are in milliseconds. */
export interface Ask {
  tenant: Tenant;
  arrival: number;
  /** The whole prompt, with the part that is cached. */
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  /** Of the request's body. */
  bytes: number;
  streamed: boolean;
}

export interface TrafficOptions {
  perSecond: number;
  count: number;
  /** When the arrivals begin. */
  from?: number;
  /** The share of calls that are streamed. */
  streamed?: number;
  /** How often each tenant calls, against the others. Default: half are chats, and a fifth documents. */
  mix?: Record<Tenant, number>;
}

/** The JSON around a prompt. */
const ENVELOPE_BYTES = 120;

/** Requests of three tenants, arriving at random. */
export function traffic(random: Random, options: TrafficOptions): Ask[] {
  const { perSecond, count, from = 0, streamed = 1, mix = { chat: 5, documents: 2, agents: 3 } } = options;
  let arrival = from;
  return Array.from({ length: count }, () => {
    arrival -= (Math.log(1 - random()) * 1000) / perSecond;
    const pick = random(0, mix.chat + mix.documents + mix.agents);
    const tenant = pick < mix.chat ? 'chat' : pick < mix.chat + mix.documents ? 'documents' : 'agents';
    const tokens = tokensOf(tenant, random);
    // Prose, code and other languages differ in bytes a token.
    const bytes = ENVELOPE_BYTES + Math.round(tokens.inputTokens * random(3.4, 4.8));
    return { tenant, arrival, ...tokens, bytes, streamed: random() < streamed };
  });
}

function tokensOf(tenant: Tenant, random: Random): Pick<Ask, 'inputTokens' | 'cachedTokens' | 'outputTokens'> {
  const between = (low: number, high: number) => Math.round(random(low, high));
  if (tenant === 'chat') return { inputTokens: between(30, 300), cachedTokens: 0, outputTokens: between(80, 400) };
  if (tenant === 'documents') {
    return { inputTokens: between(2500, 7000), cachedTokens: 0, outputTokens: between(10, 60) };
  }
  const inputTokens = between(2000, 7000);
  return { inputTokens, cachedTokens: inputTokens - between(50, 400), outputTokens: between(30, 150) };
}
