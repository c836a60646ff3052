import { type Attributes, type Counter, type Histogram, type Meter, SpanStatusCode } from '@opentelemetry/api';
import { addToSubtree, type Subtree } from '../../calls/attributes.ts';
import { httpFailed, modelOf, modelOperation, outputTokensOf, readPost } from '../../calls/conventions.ts';
import type { Usage } from '../../ledger/usage.ts';
import { type Problem, problem } from '../../model/problems.ts';
import type { SpanNode, Work } from '../sdk/span-node.ts';
import type { Settings } from '../settings.ts';
import { Labels } from './labels.ts';

export const MAX_MODELS = 100;
export const MAX_ATTRIBUTE_VALUES = 1000;
const BUCKETS_JOULES = [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1e3, 2500, 5e3, 1e4, 25e3, 5e4, 1e5];
/** A span around other measured spans counts as a call only if this much of their energy is its own. */
const OWN_WORK_SHARE = 0.1;

interface Instruments {
  energy: Histogram;
  tokens: Counter;
  cost: Counter;
}

/** Counts each call to a model once, whatever spans wrap it or lie inside it, and whether or not it is sampled. */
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
      tokens: meter.createCounter('gpu.inference.output_tokens', {
        unit: '{token}',
        description: 'Output tokens of the measured calls',
      }),
      cost: meter.createCounter('gpu.inference.cost', { unit: '{cost}', description: 'Cost of the measured calls' }),
    };
  }

  record(node: SpanNode, work: Work, usage: Usage): void {
    if (!this.#instruments) return;
    const isCall = modelOperation(node.attributes) !== undefined;
    const outerCall = work.heirs?.find((heir) => heir.work?.local && modelOperation(heir.attributes))?.work;
    if (!isCall && outerCall && !outerCall.settled) {
      outerCall.steps ??= {};
      addToSubtree(outerCall.steps, usage, this.#settings);
      return;
    }

    const own: Subtree = { ...work.steps };
    addToSubtree(own, usage, this.#settings);
    // A request inside a request is the same one, seen by a second instrumentation.
    const ownWork = work.kind !== 'request' && (own.joules ?? 0) > OWN_WORK_SHARE * (node.subtree?.joules ?? 0);
    const wrapsOnly = work.outlived || (work.hasMeasuredBelow && !ownWork);
    const tokens = wrapsOnly || work.tokensCountedBelow ? undefined : outputTokensOf(node.attributes);
    const attributes = this.#attributesOf(node, work, tokens !== undefined);
    if (own.joules !== undefined && !wrapsOnly) this.#instruments.energy.record(own.joules, attributes);
    if (own.cost !== undefined) this.#instruments.cost.add(own.cost, attributes);
    if (tokens === undefined) return;
    this.#instruments.tokens.add(tokens, attributes);
    for (const heir of work.heirs ?? []) if (heir.work) heir.work.tokensCountedBelow = true;
  }

  #attributesOf(node: SpanNode, work: Work, tokensReported: boolean): Attributes {
    const attributes: Attributes = {};
    for (const [key, labels] of this.#copied) {
      const value = node.inherit(key);
      if (value !== undefined) attributes[key] = labels.of(String(value), true);
    }
    const model = modelOf(node.attributes);
    const succeeded = node.span?.status.code !== SpanStatusCode.ERROR && !httpFailed(node.attributes);
    // A caller's typo fails, and so makes no series.
    if (model) attributes['gen_ai.request.model'] = this.#models.of(model, succeeded);
    const post = work.kind === 'request' ? readPost(node.attributes) : work.post;
    const operation = modelOperation(node.attributes) ?? post?.operation;
    if (operation) attributes['gen_ai.operation.name'] = operation;
    attributes['gpu.inference.tokens_reported'] = tokensReported;
    if (this.#settings.simulate) attributes['gpu.simulated'] = true;
    return attributes;
  }
}
