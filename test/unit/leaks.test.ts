import { startGpuSpan, withGpuSpan } from '../../src/index.ts';
import { request } from '../support/virtual/requests.ts';
import { expect, sleep, startApp, test, work } from '../support/virtual.ts';

test('neither an abandoned stream nor a leaked span dilutes the next request', async () => {
  const app = await startApp();
  const attributes = { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': 'tiny' };
  await app.tracer.startActiveSpan('abandoned', { attributes }, () =>
    request('POST', 'http://127.0.0.1:11434/api/chat', () => work(300, 400)),
  );
  app.tracer.startActiveSpan('careless request', (root) => {
    startGpuSpan('leaked');
    root.end();
  });
  await sleep(300);
  await withGpuSpan('running', () => work(1500, 400));
  await app.shutdown();
  const { gpu } = app.span('running');
  expect(gpu['gpu.energy.joules']).toBeWithin(0.03, 600);
  expect(gpu['gpu.concurrency']).toBeCloseTo(1);
  expect(app.spans.map(({ name }) => name).toSorted()).toEqual(['POST', 'careless request', 'running']);
});
