// Serves one request after another until told to stop, so that some span lies across whatever befalls the driver.
import { registerGpuInstrumentation, startGpuSpan } from 'opentelemetry-instrumentation-gpu';
import { now, report, sleep, startWork } from './kit.mjs';
import { readNotes } from './notes.mjs';
import { stampEnd, stampStart, startWitness } from './witness.mjs';

const { options, execPath } = JSON.parse(process.argv[2]);
if (execPath) process.execPath = execPath;
const spans = [];
const looks = [];
const witness = startWitness((batch) => {
  spans.push(...batch);
  const whole = batch.findLast(({ gpu }) => (gpu['gpu.measurement.quality'] ?? 'partial') !== 'partial');
  if (whole) report('measuredFrom', whole.start);
});
const gpu = registerGpuInstrumentation(options);

let orders = {};
const watch = setInterval(async () => {
  orders = readNotes(process.env.TEST_APP_ORDERS);
  const look = await witness.look(gpu);
  looks.push(look);
  report('look', look);
}, 120);

let started = 0;
while (!orders.stop) {
  const span = stampStart(startGpuSpan(`request ${started++}`));
  const stop = startWork(started % 2 ? 400 : 300);
  await sleep(600);
  stop();
  stampEnd(span);
}
clearInterval(watch);
await witness.shutdown();
report('record', { started, spans, looks, log: witness.log, stepsBack: witness.stepsBack, doneAt: now() });
