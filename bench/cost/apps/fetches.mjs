// Usage: node fetches.mjs URL METHOD ROUNDS. Reports the CPU of a fetch that is not inference, watched and not. The two
// take short turns under one registration, since two processes or registrations differ by more than is being measured.
import channels from 'node:diagnostics_channel';
import { syncBuiltinESMExports } from 'node:module';
import { context, trace } from '@opentelemetry/api';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { report } from '../../../test/support/app/kit.mjs';
import { cpuMicros, SPANS } from './workload.mjs';

const WARM_UP_ROUNDS = 100;
const AT_ONCE = 10;
const TURNS = 3;
const [url, method, rounds] = process.argv.slice(2);

const { subscribe, unsubscribe } = channels;
const subscriptions = [];
channels.subscribe = (...subscription) => subscriptions.push(subscription);
syncBuiltinESMExports();
const { registerGpuInstrumentation } = await import('opentelemetry-instrumentation-gpu');
new NodeTracerProvider().register();
const gpu = registerGpuInstrumentation();
if ((await gpu.ready()).state !== 'running' || subscriptions.length === 0) throw new Error('Nothing is watched');

const send = async () => (await fetch(url, { method, body: method === 'POST' ? '{}' : undefined })).text();

/** The fetches are made for a request that the application is serving. */
async function turn(watched) {
  const span = SPANS.http(trace.getTracer('bench'));
  if (watched) for (const subscription of subscriptions) subscribe(...subscription);
  const before = cpuMicros();
  await context.with(trace.setSpan(context.active(), span), () => Promise.all(Array.from({ length: AT_ONCE }, send)));
  const micros = cpuMicros() - before;
  if (watched) for (const subscription of subscriptions) unsubscribe(...subscription);
  span.end();
  return micros;
}

const micros = { watched: [], bare: [] };
for (let round = -WARM_UP_ROUNDS; round < Number(rounds); round++) {
  const sums = { watched: 0, bare: 0 };
  for (let done = 0; done < TURNS; done++) {
    // In a fixed order, collections could keep falling to one side.
    for (const arm of Math.random() < 0.5 ? ['watched', 'bare'] : ['bare', 'watched'])
      sums[arm] += await turn(arm === 'watched');
  }
  if (round >= 0) for (const arm of ['watched', 'bare']) micros[arm].push(sums[arm] / (TURNS * AT_ONCE));
}
report('micros', micros);
await gpu.shutdown();
