// Usage: node spans.mjs JSON. Ends a round of spans at 20,000 a second each time that it is told to, and reports the CPU of each.
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { report, sleep, told } from '../../../test/support/app/kit.mjs';
import { cpuMicros, isMeasured, SPANS } from './workload.mjs';

const BURST = 200;
const BURST_EVERY_MILLIS = 10;
const { span: kind, registered, open, rounds, spansPerRound } = JSON.parse(process.argv[2]);
const counts = { exported: 0, measured: 0 };

/** It only counts, so that serialising does not hide what the package costs. */
const exporter = {
  export(spans, done) {
    counts.exported += spans.length;
    for (const span of spans) if (isMeasured(span)) counts.measured++;
    done({ code: 0 });
  },
  async shutdown() {},
};

class PullReader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

// On a busy machine the default queue can overflow, and a dropped span would look cheap.
const batch = new BatchSpanProcessor(exporter, { maxQueueSize: 2 * spansPerRound });
const provider = new NodeTracerProvider({ spanProcessors: [batch] });
provider.register();
const meterProvider = new MeterProvider({
  readers: [new PullReader()],
});
if (registered) {
  const { registerGpuInstrumentation } = await import('opentelemetry-instrumentation-gpu');
  await registerGpuInstrumentation({ meterProvider }).ready();
}
const tracer = provider.getTracer('bench');
const ring = Array.from({ length: open }, () => SPANS[kind](tracer));
report('ready');

for (let round = 0, next = 0; round < rounds; round++) {
  await told(`round ${round}`);
  Object.assign(counts, { exported: 0, measured: 0 });
  const before = cpuMicros();
  const startedAt = performance.now();
  for (let done = 1; done <= spansPerRound; done++, next = (next + 1) % open) {
    ring[next].end();
    ring[next] = SPANS[kind](tracer);
    if (done % BURST === 0)
      await sleep(Math.max(1, startedAt + (done / BURST) * BURST_EVERY_MILLIS - performance.now()));
  }
  await provider.forceFlush();
  report(`round ${round}`, { micros: (cpuMicros() - before) / spansPerRound, ...counts });
}
await told('exit');
