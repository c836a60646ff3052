import { expect, test } from '../support/index.ts';

test('of eight cards a span keeps the busy one, or those that its server is said to use', async ({ hostWith }) => {
  const host = await hostWith({ cards: Array.from({ length: 8 }, (_, at) => ({ phaseMillis: 12 * at })) });
  await host.run(`
    const sdk = startSdk();
    await registerGpuInstrumentation({ servers: [{ address: 'vllm:8000', devices: [2, 5] }] }).ready();
    await sleep(500);
    await withGpuSpan('found', () => work(1500, 400, { card: 5 }));
    await sleep(500);
    const attributes = { 'gen_ai.operation.name': 'chat', 'server.address': 'vllm', 'server.port': 8000 };
    const listed = trace.getTracer('app').startSpan('listed', { attributes });
    await Promise.all([work(1500, 400, { card: 5 }), work(1500, 400, { card: 7 })]);
    listed.end();
    await sdk.shutdown();`);
  const [found, listed] = ['found', 'listed'].map(host.receiver.span);
  expect(found.gpu['gpu.ids']).toEqual([host.cards[5].uuid]);
  expect(found.gpu['gpu.energy.joules']).toBeWithin(0.05, host.trueJoules(found, 5));
  expect(listed.gpu['gpu.ids']).toEqual([host.cards[2].uuid, host.cards[5].uuid]);
  expect(listed.gpu['gpu.energy.joules']).toBeWithin(0.05, host.trueJoules(listed, 2) + host.trueJoules(listed, 5));
});
