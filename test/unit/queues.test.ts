import { request } from '../support/virtual/requests.ts';
import { expect, sleep, startApp, test, work } from '../support/virtual.ts';

test.for([
  ['a server with maxConcurrent: 1', '/v1/chat/completions', [{ address: '127.0.0.1:8000', maxConcurrent: 1 }]],
  ['a default Ollama', '/api/chat', []],
])('at %s only the running request takes energy', async ([, path, servers]) => {
  const app = await startApp({ options: { servers } });
  let turn: Promise<unknown> = Promise.resolve();
  const post = (millis: number) =>
    request('POST', `http://127.0.0.1:8000${path}`, () => {
      turn = turn.then(() => work(millis, 400));
      return turn;
    });
  const attributes = { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': 'tiny', 'gen_ai.system': 'openai' };
  const chat = (name: string, millis: number) =>
    app.tracer.startActiveSpan(name, { attributes }, (span) => post(millis).then(() => span.end()));
  await post(1);
  await sleep(500);
  const long = chat('long', 2000);
  await sleep(400);
  await Promise.all([long, chat('short', 1000)]);
  await app.shutdown();
  expect(app.span('long').gpu['gpu.energy.joules']).toBeWithin(0.02, 800);
  expect(app.span('short').gpu['gpu.energy.joules']).toBeWithin(0.03, 400);
  expect(app.span('short').gpu['gpu.measurement.quality']).toBe('shared');
  expect(app.metric('gpu.inference.energy', { 'gen_ai.request.model': 'tiny' }).count).toBe(2);
});
