import type { GpuUsage } from '../calls/attributes.ts';
import type { FinishedCall } from '../calls/counting.ts';
import { usageOfCall } from '../calls/figures.ts';
import type { Clock } from '../model/clock.ts';
import { messageOf, type Problem, problem } from '../model/problems.ts';
import type { RecordedSpan } from './sdk/internals.ts';
import type { Settings } from './settings.ts';

/** A finished call to a model, or piece of marked work. What is not known is `undefined`. */
export interface GpuCall {
  /** When it ended, in milliseconds since the epoch. */
  timestamp: number;
  /** Of its span, which may not have been sampled. `measure()` and a request with no span have none. */
  traceId?: string;
  spanId?: string;
  model?: string;
  /** Such as `chat` or `embeddings`. */
  operation?: string;
  inputTokens?: number;
  outputTokens?: number;
  /** The values that it has for the option's keys, as strings. Unlike a metric's, they never become `_OTHER`. */
  metricAttributes: Record<string, string>;
  /** Sum `gpu.cost.amount`, `gpu.energy.joules` and `gpu.time.seconds` over calls: the `subtree` keys may overlap. */
  usage: GpuUsage;
}

export type CallListener = (call: GpuCall) => unknown;

/** Those who asked, by `onCall`, for a record of each call. */
export class CallListeners {
  readonly #listeners = new Set<{ listener: CallListener }>();
  readonly #settings: Settings;
  readonly #clock: Clock;
  readonly #onFailure: (error: unknown) => void;

  constructor(settings: Settings, clock: Clock, warn: (warning: Problem) => void) {
    this.#settings = settings;
    this.#clock = clock;
    this.#onFailure = (error) => warn(problem('callback_failed', `An onCall listener threw: ${messageOf(error)}`));
  }

  add(listener: CallListener): () => void {
    const entry = { listener };
    this.#listeners.add(entry);
    return () => void this.#listeners.delete(entry);
  }

  tell(call: FinishedCall): void {
    if (this.#listeners.size === 0 || call.negligible) return;
    for (const { listener } of [...this.#listeners]) {
      // Each gets a record of its own, which it may change.
      const record = this.#recordOf(call);
      try {
        const result = listener(record);
        // Some query builders run only when they are awaited.
        if (result !== undefined) Promise.resolve(result).catch(this.#onFailure);
      } catch (error) {
        this.#onFailure(error);
      }
    }
  }

  #recordOf(call: FinishedCall): GpuCall {
    const { node, model, operation, inputTokens, outputTokens } = call;
    const ids = (node.span as Partial<RecordedSpan>).spanContext?.();
    const values = this.#settings.metricAttributes.flatMap((key) => {
      const value = node.inherit(key);
      return value === undefined ? [] : [[key, String(value)]];
    });
    return {
      timestamp: Math.round(Date.now() - (node.end === undefined ? 0 : this.#clock.now() - node.end)),
      ...(ids && { traceId: ids.traceId, spanId: ids.spanId }),
      model,
      operation,
      inputTokens,
      outputTokens,
      metricAttributes: Object.fromEntries(values),
      usage: usageOfCall(call, this.#settings),
    };
  }
}
