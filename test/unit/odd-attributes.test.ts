import { startGpuSpan } from '../../src/index.ts';
import { expect, sleep, startApp, startWork, test } from '../support/virtual.ts';

const ODD = Object.entries({
  full: Object.fromEntries(Array.from({ length: 300 }, (_, at) => [`key${at}`, at])),
  ours: { 'gpu.energy.joules': 'mine', 'gpu.ids': 7, 'gpu.measurement.quality': false },
  nan: { 'gen_ai.usage.output_tokens': Number.NaN, 'ai.usage.outputTokens': Infinity, 'server.port': Number.NaN },
  negative: { 'gen_ai.usage.output_tokens': -5, 'ai.usage.outputTokens': 0, 'llm.token_count.completion': true },
  arrays: { 'gen_ai.usage.output_tokens': [3], 'gen_ai.request.model': ['a'], 'ai.operationId': [1] },
  names: { 'ai.operationId': 'constructor', 'gen_ai.operation.name': '__proto__', 'url.full': 'http://[' },
  text: { 'gen_ai.usage.output_tokens': '50', 'server.address': 'x'.repeat(100_000) },
});

test("whatever the app's attributes hold, ours are neither wrong nor missing", async () => {
  const app = await startApp({ sdk: { spanLimits: { attributeCountLimit: 10 } } });
  startWork(400);
  await sleep(300);
  const spans = ODD.map(([name, attributes]) => startGpuSpan(name, { attributes }));
  await sleep(700);
  for (const span of spans) span.end();
  await app.shutdown();
  for (const [name] of ODD) {
    const { gpu } = app.span(name);
    const joules = gpu['gpu.energy.joules'];
    expect(joules, name).toBeWithin(0.02, 280 / ODD.length);
    expect(gpu, name).toMatchObject({ 'gpu.ids': [app.cards[0].uuid], 'gpu.measurement.quality': 'shared' });
    if (name === 'text') expect(gpu['gpu.energy.joules_per_token']).toBeWithin(0.001, joules / 50);
    else expect(gpu, name).not.toHaveProperty(['gpu.energy.joules_per_token']);
  }
  expect(app.metric('gpu.inference.output_tokens').value).toBe(50);
  expect(app.gpu.status().warnings).toEqual([]);
});
