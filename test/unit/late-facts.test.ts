import { startGpuSpan } from '../../src/index.ts';
import { expect, sleep, startApp, startWork, test, work } from '../support/virtual.ts';

test('a span is measured over the times that it is given', async () => {
  const app = await startApp();
  const stop = startWork(400);
  await sleep(300);
  const startTime = Date.now();
  await sleep(1000);
  const endTime = Date.now();
  await sleep(300);
  startGpuSpan('written afterwards', { startTime }).end(endTime);
  const span = startGpuSpan('ended late');
  await sleep(1000);
  const finishedAt = Date.now();
  await sleep(500);
  span.end(finishedAt);
  stop();
  await app.shutdown();
  for (const name of ['written afterwards', 'ended late']) {
    expect(app.span(name).gpu['gpu.energy.joules'], name).toBeWithin(0.02, 400);
  }
});

test('attributes set just after the start decide who claims, and remote calls take nothing', async () => {
  const { tracer, ...app } = await startApp();
  const attributes = { 'gen_ai.operation.name': 'chat' };
  const local = tracer.startSpan('local').setAttributes(attributes);
  const hosted = tracer.startSpan('hosted', { attributes }).setAttribute('server.address', 'api.example.com');
  const cloud = tracer.startSpan('cloud', { attributes: { ...attributes, 'gen_ai.system': 'ollama' } });
  cloud.setAttribute('gen_ai.request.model', 'big:120b-cloud');
  const last = tracer.startSpan('known at its end', { attributes: { ...attributes, 'gen_ai.system': 'openai' } });
  await work(2000, 400);
  last.setAttribute('server.address', 'api.example.com');
  for (const span of [local, hosted, cloud, last]) span.end();
  await app.shutdown();
  expect(app.span('local').gpu['gpu.energy.joules']).toBeWithin(0.02, 800);
  for (const name of ['hosted', 'cloud', 'known at its end']) expect(app.span(name).gpu, name).toEqual({});
  expect(app.metric('gpu.inference.energy').count).toBe(1);
});
