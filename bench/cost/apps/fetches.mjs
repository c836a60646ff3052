// Usage: node fetches.mjs URL ROUNDS. Reports the CPU of a POST that is not inference, with the package and without.
// The two take turns in one process, since two processes differ by more than is being measured.
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { registerGpuInstrumentation } from 'opentelemetry-instrumentation-gpu';
import { report } from '../../../test/support/app/kit.mjs';
import { cpuMicros } from './workload.mjs';

const WARM_UP_ROUNDS = 5;
const AT_ONCE = 10;
const EACH = 50;
const [url, rounds] = process.argv.slice(2);

async function post(times) {
  for (let done = 0; done < times; done++) await (await fetch(url, { method: 'POST', body: '{}' })).text();
}

async function microsPerFetch(watched) {
  const gpu = watched ? registerGpuInstrumentation() : undefined;
  if (gpu && (await gpu.ready()).state !== 'running') throw new Error('The package is not running');
  await post(EACH);
  const before = cpuMicros();
  await Promise.all(Array.from({ length: AT_ONCE }, () => post(EACH)));
  const micros = (cpuMicros() - before) / (AT_ONCE * EACH);
  await gpu?.shutdown();
  return micros;
}

new NodeTracerProvider().register();
const micros = { watched: [], bare: [] };
for (let round = -WARM_UP_ROUNDS; round < Number(rounds); round++) {
  for (const arm of round % 2 ? ['watched', 'bare'] : ['bare', 'watched']) {
    const result = await microsPerFetch(arm === 'watched');
    if (round >= 0) micros[arm].push(result);
  }
}
report('micros', micros);
