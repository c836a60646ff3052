import type { Meter } from '@opentelemetry/api';

/** Each is `gpu.relay.spans.NAME`. Every span that is received is in the end forwarded, repeated or dropped. */
export const COUNTERS = {
  received: 'Spans that the relay took in',
  enriched: 'Spans that it gave figures',
  repeated: 'Held spans that were sent again, and passed on once',
  refused: 'Spans that it told their sender to send again later',
  dropped: 'Spans that it took in and could not pass on',
} as const;

export type Counts = Record<keyof typeof COUNTERS, number>;

export function observeCounts(meter: Meter, counts: Counts): void {
  for (const name of Object.keys(COUNTERS) as (keyof Counts)[]) {
    meter
      .createObservableCounter(`gpu.relay.spans.${name}`, { unit: '{span}', description: COUNTERS[name] })
      .addCallback((result) => result.observe(counts[name]));
  }
}
