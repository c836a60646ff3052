import type { Allocation } from '../ledger/usage.ts';
import type { Pricing } from './attributes.ts';
import type { Server } from './router.ts';
import type { SpanRecord } from './span.ts';

/** As a method's, its parameter may be the narrower type of an SDK's span. */
type SpanTest = { test(span: SpanRecord): boolean }['test'];

/** The options that decide which spans are GPU work and what they are told. */
export interface Rules extends Pricing {
  spans: 'inference' | 'all' | SpanTest;
  servers: readonly Server[];
  /** Default: `work`. */
  allocation?: Allocation;
  /** How long a span that has ended waits for measured work beneath it. Default: 0. */
  awaitStreamsMillis?: number;
  /** Keys whose values a span takes from its ancestors. */
  metricAttributes: readonly string[];
  /** Every other span gets what the GPU drew while no GPU work ran, as the stages of a profile do. */
  stages?: boolean;
  /** Whether a host name is this machine's. Default: as the operating system says. */
  isOwnHost?(host: string): boolean;
}
