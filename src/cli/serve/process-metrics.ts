import { type Attributes, ValueType } from '@opentelemetry/api';
import { millisToHrTime } from '@opentelemetry/core';
import { emptyResource } from '@opentelemetry/resources';
import {
  AggregationTemporality,
  DataPointType,
  type MetricData,
  type MetricProducer,
} from '@opentelemetry/sdk-metrics';
import type { Engine } from '../../engine/engine.ts';
import type { Processes } from '../../engine/processes.ts';
import type { ProcessShare } from '../../ledger/process-shares.ts';
import { now } from '../../model/clock.ts';
import { PACKAGE_NAME, PACKAGE_VERSION } from '../../model/package-info.ts';

/** Name: instrument, unit, description, and the field that it reports. */
export const PROCESS_METRICS = {
  'gpu.process.memory.usage': ['up-down counter', 'By', 'GPU memory that a process holds', 'memoryBytes'],
  'gpu.process.utilization': ['gauge', '1', 'Share of time that a process ran on the GPU', 'utilization'],
  'gpu.process.energy': ['counter', 'J', "A process's allocation of the GPU's energy above idle", 'joules'],
} as const;

function attributesOf({ pid, name, containerId, podUid }: ProcessShare): Attributes {
  return {
    'process.pid': pid,
    ...(name && { 'process.executable.name': name.replace(/\p{Cc}/gu, '\ufffd') }),
    ...(containerId && { 'container.id': containerId }),
    ...(podUid && { 'k8s.pod.uid': podUid }),
  };
}

/** A meter's instruments remember every series that they have had, and take no new one after 2,000. This forgets. */
export function processMetrics(engine: Engine, processes: Processes, simulated: boolean): MetricProducer {
  const epoch = Date.now() - now();
  const metrics = (): MetricData[] => {
    const endTime = millisToHrTime(Date.now());
    const all = engine.gpus().flatMap(({ device: { uuid } }) =>
      (processes.of(uuid)?.processes ?? []).map((share) => ({
        share,
        startTime: millisToHrTime(Math.round(epoch + share.since)),
        attributes: { 'hw.id': uuid, ...attributesOf(share), ...(simulated && { 'gpu.simulated': true }) },
      })),
    );
    return Object.entries(PROCESS_METRICS).flatMap(
      ([name, [instrument, unit, description, field]]): MetricData | [] => {
        const dataPoints = all.flatMap(({ share: { [field]: value }, ...point }) =>
          value === undefined ? [] : { ...point, endTime, value },
        );
        if (dataPoints.length === 0) return [];
        const descriptor = { name, unit, description, valueType: unit === 'By' ? ValueType.INT : ValueType.DOUBLE };
        const metric = { descriptor, dataPoints, aggregationTemporality: AggregationTemporality.CUMULATIVE };
        return instrument === 'gauge'
          ? { ...metric, dataPointType: DataPointType.GAUGE }
          : { ...metric, dataPointType: DataPointType.SUM, isMonotonic: instrument === 'counter' };
      },
    );
  };
  return {
    async collect() {
      const scoped = { scope: { name: PACKAGE_NAME, version: PACKAGE_VERSION }, metrics: metrics() };
      // A reader puts its own resource in this one's place.
      return {
        resourceMetrics: { resource: emptyResource(), scopeMetrics: scoped.metrics.length > 0 ? [scoped] : [] },
        errors: [],
      };
    },
  };
}
