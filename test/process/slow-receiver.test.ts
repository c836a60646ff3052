import { expect, test } from '../support/index.ts';

test('a simple processor with a slow receiver loses no span that it could have exported', async ({ host }) => {
  host.receiver.behaviour.delayMillis = 800;
  await host.run(`
    const { OTLPTraceExporter, SimpleSpanProcessor } = sdkParts();
    const sdk = startSdk({ spanProcessors: [new SimpleSpanProcessor(new OTLPTraceExporter())] });
    await registerGpuInstrumentation().ready();
    for (let call = 0; call < 100; call++) await withGpuSpan('generate', () => work(45, 400));
    await sdk.shutdown();`);
  expect(host.receiver.spans).toHaveLength(100);
});
