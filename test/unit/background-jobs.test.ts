import { startGpuSpan, withGpuSpan } from '../../src/index.ts';
import { expect, sleep, startApp, test, work } from '../support/virtual.ts';

const JOULES = 'gpu.energy.joules';

/** Runs `job` in the context of a request that has ended. */
function afterRequest({ tracer }, job: () => Promise<unknown>) {
  return tracer.startActiveSpan('request', (request) => {
    request.end();
    return sleep(100).then(job);
  });
}

test.for([
  ['directly', (_tracer, job) => job()],
  [
    'inside a span of its own',
    (tracer, job) => tracer.startActiveSpan('worker', (span) => job().then(() => span.end())),
  ],
])('a job that starts %s after its request has ended shares equally', async ([, wrap]) => {
  const app = await startApp();
  await Promise.all([
    afterRequest(app, () => wrap(app.tracer, () => withGpuSpan('job', () => work(2000)))),
    sleep(100).then(() => withGpuSpan('beside', () => work(2000))),
  ]);
  await app.shutdown();
  for (const name of ['job', 'beside']) expect(app.span(name).gpu[JOULES], name).toBeWithin(0.02, 400);
});

test('what such a job leaves open when it ends has leaked', async () => {
  const app = await startApp();
  await afterRequest(app, async () =>
    app.tracer.startActiveSpan('worker', (worker) => {
      startGpuSpan('leaked');
      worker.end();
    }),
  );
  await withGpuSpan('next', () => work(2000));
  await app.shutdown();
  expect(app.span('next').gpu[JOULES]).toBeWithin(0.02, 800);
});

test.for(['before', 'after'])('calls that each start the next %s their end count once each', async (when) => {
  const app = await startApp();
  const attributes = { 'gen_ai.operation.name': 'chat', 'gen_ai.usage.output_tokens': 10 };
  const call = (left: number) =>
    app.tracer.startActiveSpan('chat', { attributes }, async (span) => {
      await work(500);
      if (when === 'after') span.end();
      const next = left > 1 && call(left - 1);
      if (when === 'before') span.end();
      await next;
    });
  await call(20);
  await app.shutdown();
  expect(app.metric('gpu.inference.output_tokens').value).toBe(200);
  expect(app.metric('gpu.inference.energy')).toMatchObject({ count: 20, value: expect.toBeWithin(0.02, 4000) });
});
