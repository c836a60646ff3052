import type { Attributes, Counter, Histogram, Meter } from '@opentelemetry/api';
import type { FinishedCall } from '../../calls/counting.ts';
import { type Problem, problem } from '../../model/problems.ts';
import type { Settings } from '../settings.ts';
import { Labels } from './labels.ts';

export const MAX_MODELS = 100;
export const MAX_ATTRIBUTE_VALUES = 1000;
const BUCKETS_JOULES = [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1e3, 2500, 5e3, 1e4, 25e3, 5e4, 1e5];

interface Instruments {
  energy: Histogram;
  inputTokens: Counter;
  outputTokens: Counter;
  time: Counter;
  cost: Counter;
}

/** The metrics of calls, which count each whether or not it is sampled. */
export class InferenceMetrics {
  readonly #settings: Settings;
  readonly #models: Labels;
  readonly #copied: [string, Labels][];
  #instruments: Instruments | undefined;

  constructor(settings: Settings, warn: (warning: Problem) => void) {
    const labels = (key: string, limit: number): Labels =>
      new Labels(limit, () => warn(problem('too_many_labels', `${key} has had more than ${limit} values`)));
    this.#settings = settings;
    this.#models = labels('gen_ai.request.model', MAX_MODELS);
    this.#copied = settings.metricAttributes.map((key) => [key, labels(key, MAX_ATTRIBUTE_VALUES)]);
  }

  useMeter(meter: Meter): void {
    // API 1.3 does not know of advice, and later ones take it from the same place.
    const advice = { advice: { explicitBucketBoundaries: BUCKETS_JOULES } };
    this.#instruments = {
      energy: meter.createHistogram('gpu.inference.energy', {
        unit: 'J',
        description: 'GPU energy of a call',
        ...advice,
      }),
      inputTokens: meter.createCounter('gpu.inference.input_tokens', {
        unit: '{token}',
        description: 'Input tokens of the measured calls',
      }),
      outputTokens: meter.createCounter('gpu.inference.output_tokens', {
        unit: '{token}',
        description: 'Output tokens of the measured calls',
      }),
      time: meter.createCounter('gpu.inference.time', { unit: 's', description: 'GPU time of the measured calls' }),
      cost: meter.createCounter('gpu.inference.cost', { unit: '{cost}', description: 'Cost of the measured calls' }),
    };
  }

  record(call: FinishedCall): void {
    if (!this.#instruments) return;
    const { joules, gpuSeconds, cost, inputTokens, outputTokens } = call;
    const attributes = this.#attributesOf(call);
    if (joules !== undefined) this.#instruments.energy.record(joules, attributes);
    if (cost !== undefined) this.#instruments.cost.add(cost, attributes);
    if (gpuSeconds !== undefined) this.#instruments.time.add(gpuSeconds, attributes);
    if (inputTokens !== undefined) this.#instruments.inputTokens.add(inputTokens, attributes);
    if (outputTokens !== undefined) this.#instruments.outputTokens.add(outputTokens, attributes);
  }

  #attributesOf({ node, model, operation, succeeded, outputTokens }: FinishedCall): Attributes {
    const attributes: Attributes = {};
    for (const [key, labels] of this.#copied) {
      const value = node.inherit(key);
      if (value !== undefined) attributes[key] = labels.of(String(value), true);
    }
    // A caller's typo fails, and so makes no series.
    if (model) attributes['gen_ai.request.model'] = this.#models.of(model, succeeded);
    if (operation) attributes['gen_ai.operation.name'] = operation;
    attributes['gpu.inference.tokens_reported'] = outputTokens !== undefined;
    if (this.#settings.simulate) attributes['gpu.simulated'] = true;
    return attributes;
  }
}
