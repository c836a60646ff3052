import { withGpuSpan } from '../../src/index.ts';
import { expect, sleep, startApp, test, work } from '../support/virtual.ts';

const OWN = 'gpu.energy.joules';
const SUBTREE = 'gpu.energy.subtree_joules';

test('children take their own energy, and every ancestor shows the total with its cost', async () => {
  const app = await startApp({ cards: [{ limitWatts: 700 }], options: { pricePerKwh: 0.36 } });
  await app.tracer.startActiveSpan('request', async (span) => {
    await withGpuSpan('generate', async (inner) => {
      await withGpuSpan('prefill', () => work(1000, 600));
      await withGpuSpan('decode', () => work(2000, 300));
      inner.setAttribute('gen_ai.usage.output_tokens', 200);
    });
    span.end();
  });
  await app.shutdown();
  const [root, generate, prefill, decode] = ['request', 'generate', 'prefill', 'decode'].map(app.span);
  for (const child of [prefill, decode]) expect(child.gpu[OWN], child.name).toBeWithin(0.04, 600);
  const total = generate.gpu[SUBTREE];
  expect(total).toBeWithin(0.02, 1200);
  expect(total).toBeCloseTo(generate.gpu[OWN] + prefill.gpu[OWN] + decode.gpu[OWN], 3);
  expect(generate.gpu[OWN]).toBeLessThan(0.001 * total);
  expect(generate.gpu['gpu.energy.joules_per_token']).toBeCloseTo(total / 200, 4);
  expect(Object.keys(root.gpu).toSorted()).toEqual(['gpu.cost.subtree_amount', SUBTREE]);
  expect(root.gpu[SUBTREE]).toBeCloseTo(total, 3);
  expect(root.gpu['gpu.cost.subtree_amount']).toBeWithin(0.001, (total / 3.6e6) * 0.36);
});

test('a root that ends first counts its descendant so far, and the descendant loses nothing', async () => {
  const app = await startApp();
  await app.tracer.startActiveSpan('request', async (root) => {
    const stream = withGpuSpan('stream', () => work(2000, 400));
    await sleep(1000);
    root.end();
    await stream;
  });
  await app.shutdown();
  expect(app.span('request').gpu[SUBTREE]).toBeWithin(0.03, 400);
  expect(app.span('stream').gpu[OWN]).toBeWithin(0.02, 800);
});
