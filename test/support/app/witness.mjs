// Records, from inside an app, all that its owner could see of a fault: spans, metrics, status and the log.
import { DiagLogLevel, diag, metrics } from '@opentelemetry/api';
import { sdkParts } from './kit.mjs';
import { now } from './stand-in.mjs';

const { BatchSpanProcessor, MeterProvider, MetricReader, NodeTracerProvider } = sdkParts();

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

const realDateNow = Date.now;

/** Sets the wall clock this far from the true one. */
export function skewWallClock(millis) {
  Date.now = () => realDateNow() + millis;
}

/** Spans are timed on the stand-in's clock, since their own times follow a wall clock that may jump. */
export function stampStart(span) {
  return span.setAttribute('test.start', now());
}

export function stampEnd(span) {
  span.setAttribute('test.end', now()).end();
}

function plainSpan({ name, attributes }) {
  const gpu = Object.fromEntries(Object.entries(attributes).filter(([key]) => key.startsWith('gpu.')));
  return { name, start: attributes['test.start'], end: attributes['test.end'], gpu };
}

/** Starts an SDK whose exporter is `onSpans`. */
export function startWitness(onSpans) {
  const log = [];
  const stepsBack = [];
  const counters = new Map();
  const keep = (...words) => log.push(words.join(' '));
  diag.setLogger({ error: keep, warn: keep, info: keep, debug: keep, verbose: keep }, DiagLogLevel.WARN);
  const exporter = {
    export(spans, done) {
      onSpans(spans.map(plainSpan));
      done({ code: 0 });
    },
    shutdown: async () => {},
  };
  const spanProcessors = [new BatchSpanProcessor(exporter, { scheduledDelayMillis: 50 })];
  const tracerProvider = new NodeTracerProvider({ spanProcessors });
  tracerProvider.register();
  const reader = new Reader();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));

  /** `cards` and `joules` are `hw.status` and `hw.energy`, by UUID. */
  async function look(gpu) {
    const { resourceMetrics } = await reader.collect();
    const seen = { at: now(), ...gpu.status(), cards: {}, joules: {} };
    for (const metric of resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics)) {
      const { name } = metric.descriptor;
      for (const { attributes, value } of metric.dataPoints) {
        if (name === 'gpu.poller.up') seen.up = value;
        if (name === 'gpu.poller.restarts') seen.restarts = value;
        if (name === 'hw.energy') seen.joules[attributes['hw.id']] = value;
        if (name === 'hw.status' && value === 1) seen.cards[attributes['hw.id']] = attributes['hw.state'];
        if (!metric.isMonotonic) continue;
        const key = `${name} ${JSON.stringify(attributes)}`;
        if (!(value >= (counters.get(key) ?? 0))) stepsBack.push(`${key}: ${counters.get(key)} to ${value}`);
        counters.set(key, value);
      }
    }
    return seen;
  }

  return { log, stepsBack, look, shutdown: () => tracerProvider.shutdown() };
}
