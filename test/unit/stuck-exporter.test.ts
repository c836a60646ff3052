import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { BatchSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { withGpuSpan } from '../../src/index.ts';
import { expect, sleep, startApp, test } from '../support/virtual.ts';

test('behind an exporter that never answers, ended spans are let go and the app goes on', async () => {
  const stuck = { export() {}, shutdown: async () => {} };
  const processors = () => [new BatchSpanProcessor(stuck, { maxQueueSize: 100, maxExportBatchSize: 50 })];
  await startApp({ sdk: { processors } });
  const ended: WeakRef<object>[] = [];
  for (let round = 0; round < 50; round++) {
    for (let count = 0; count < 100; count++) withGpuSpan('generate', (span) => ended.push(new WeakRef(span)));
    await sleep(5);
  }
  await sleep(15_000);
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  const kept = ended.filter((span) => span.deref()).length;
  // The processor itself keeps a batch and a queue.
  expect(kept).toBeGreaterThanOrEqual(100);
  expect(kept).toBeLessThan(500);
});
