import { AlwaysOffSampler } from '@opentelemetry/sdk-trace-node';
import { expect, startApp, test, work } from '../support/virtual.ts';

const MILLIS = Object.entries({ acme: 600, globex: 1200, initech: 900 });

test("each tenant's energy, tokens and cost are counted in full while nothing is sampled", async () => {
  const { tracer, ...app } = await startApp({
    options: { metricAttributes: ['tenant.id'], pricePerKwh: 3600 },
    sdk: { sampler: new AlwaysOffSampler() },
  });
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'tiny',
    'gen_ai.usage.output_tokens': 10,
  };
  for (const [tenant, millis] of MILLIS) {
    await tracer.startActiveSpan('request', async (root) => {
      root.setAttribute('tenant.id', tenant);
      await tracer.startActiveSpan('step', async (step) => {
        const call = tracer.startSpan('chat', { attributes });
        await work(millis, 400);
        call.end();
        step.end();
      });
      root.end();
    });
  }
  await app.shutdown();
  expect(app.spans).toEqual([]);
  for (const [tenant, millis] of MILLIS) {
    const metric = (name: string) => app.metric(`gpu.inference.${name}`, { 'tenant.id': tenant });
    expect(metric('energy').value).toBeWithin(0.05, 0.4 * millis);
    expect(metric('cost').value).toBeWithin(0.05, (0.4 * millis) / 1000);
    expect(metric('output_tokens').value).toBe(10);
  }
});
