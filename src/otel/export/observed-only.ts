import type { HrTime } from '@opentelemetry/api';
import { millisToHrTime } from '@opentelemetry/core';
import {
  type AggregationOption,
  AggregationTemporality,
  AggregationType,
  DataPointType,
  InstrumentType,
  type MetricData,
  type ResourceMetrics,
} from '@opentelemetry/sdk-metrics';

const { CUMULATIVE, DELTA } = AggregationTemporality;
const { OBSERVABLE_COUNTER, OBSERVABLE_GAUGE, OBSERVABLE_UP_DOWN_COUNTER } = InstrumentType;

interface Total {
  value: number;
  startTime: HrTime;
  endTime: HrTime;
}

/**
 * Keeps a reader from repeating what is no longer observed, such as the memory of a lost card. The SDK forgets a point
 * only under delta temporality, so cumulative sums are collected as delta gauges, which `restore` turns back.
 */
export class ObservedOnly {
  readonly #wanted: (type: InstrumentType) => AggregationTemporality;
  readonly #startTime = millisToHrTime(Date.now());
  #totals = new Map<string, Total>();

  constructor(wanted: (type: InstrumentType) => AggregationTemporality = () => CUMULATIVE) {
    this.#wanted = wanted;
  }

  readonly temporality = (type: InstrumentType): AggregationTemporality =>
    type === OBSERVABLE_GAUGE || this.#disguised(type) ? DELTA : this.#wanted(type);

  readonly aggregation = (type: InstrumentType): AggregationOption => ({
    type: this.#disguised(type) ? AggregationType.LAST_VALUE : AggregationType.DEFAULT,
  });

  restore({ resource, scopeMetrics }: ResourceMetrics): ResourceMetrics {
    const before = this.#totals;
    this.#totals = new Map();
    const restored = scopeMetrics.map(({ scope, metrics }) => ({
      scope,
      metrics: metrics.map((metric) => this.#asSum(metric, scope.name, before)),
    }));
    return { resource, scopeMetrics: restored };
  }

  #disguised(type: unknown): boolean {
    return (type === OBSERVABLE_COUNTER || type === OBSERVABLE_UP_DOWN_COUNTER) && this.#wanted(type) === CUMULATIVE;
  }

  #asSum(metric: MetricData, scope: string, before: Map<string, Total>): MetricData {
    // The bundled SDK's descriptors have it, although their type does not say so.
    const type: unknown = Reflect.get(metric.descriptor, 'type');
    if (metric.dataPointType !== DataPointType.GAUGE || !this.#disguised(type)) return metric;
    const isMonotonic = type === OBSERVABLE_COUNTER;
    const dataPoints = metric.dataPoints.map((point) => {
      const key = JSON.stringify([scope, metric.descriptor.name, point.attributes]);
      const last = before.get(key);
      const startedAgain = isMonotonic && last && point.value < last.value;
      const total = { ...point, startTime: startedAgain ? last.endTime : (last?.startTime ?? this.#startTime) };
      this.#totals.set(key, total);
      return total;
    });
    return { ...metric, dataPointType: DataPointType.SUM, aggregationTemporality: CUMULATIVE, isMonotonic, dataPoints };
  }
}
