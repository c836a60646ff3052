import { type Phases, type Sent, span, vllmSpan } from '../support/relay-spans.ts';
import { startRelay } from '../support/virtual/relay.ts';
import { expect, now, sleep, test, trueJoules, work } from '../support/virtual.ts';

const JOULES = 'gpu.energy.joules';

/** Each gives a request's spans in the order in which they are sent, with the request's own last. */
const SERVERS: Record<string, (phases: Phases) => Sent[]> = {
  vLLM: (phases) => [vllmSpan(phases)],
  'TensorRT-LLM': ({ start, runsFrom, end }) => {
    const attributes = { 'gen_ai.latency.time_in_queue': (runsFrom - start) / 1000, 'gen_ai.latency.e2e': -1 };
    return [span({ name: 'llm_request', kind: 'server', start, end, attributes })];
  },
  SGLang: ({ start, runsFrom, end }) => {
    const attributes = { module: 'sglang::request', 'gen_ai.latency.time_in_model_inference': (end - start) / 1000 };
    const root = span({ name: ' Req 0a1b2c3d', start, end, attributes });
    const thread = span({ name: 'Scheduler', start, end }, root);
    const waiting = span({ name: 'prefill_waiting', start, end: runsFrom }, thread);
    return [waiting, span({ name: 'decode_forward', start: runsFrom, end }, thread), thread, root];
  },
  TGI: ({ start, runsFrom, end }) => {
    const times = { validation_time: '0ns', queue_time: `${(runsFrom - start) * 1000}µs` };
    const attributes = { ...times, inference_time: `${(end - runsFrom) / 1000}s` };
    const root = span({ name: 'chat_completions', start, end, attributes });
    const inner = span({ name: 'generate_stream', start, end }, root);
    const steps = [0, 300, 600].map((at) => span({ name: 'infer', start: end - at - 300, end: end - at }, inner));
    return [...steps, inner, root];
  },
  Triton: ({ start, runsFrom, end }) => {
    const root = span({ name: 'InferRequest', kind: 'server', start, end });
    const model = span(
      { name: 'resnet', kind: 'server', start, end, attributes: { 'triton.model_name': 'resnet' } },
      root,
    );
    const events = { COMPUTE_START: runsFrom };
    return [span({ name: 'compute', kind: 'server', start: runsFrom, end, events }, model), model, root];
  },
};

test.for(Object.keys(SERVERS))("%s's request pays nothing while it is queued behind another", async (server) => {
  const { send, settled, gpuOf, spans, pointsOf, problems } = await startRelay();
  const [first, second] = [await work(1000, 400), await work(1000, 200)];
  const requests = [first, second].map(({ start, end }) =>
    SERVERS[server]({ start: first.start, runsFrom: start, end }),
  );
  for (const each of requests.flat()) await send([each], { encoding: 'json' });
  await settled();
  expect(gpuOf(requests[0].at(-1))[JOULES]).toBeWithin(0.05, trueJoules(first));
  expect(gpuOf(requests[1].at(-1))[JOULES]).toBeWithin(0.05, trueJoules(second));
  expect(spans).toHaveLength(requests.flat().length);
  expect(spans.filter(({ gpu }) => Object.keys(gpu).length > 0)).toHaveLength(2);
  expect(await pointsOf('gpu.inference.energy')).toMatchObject([
    { value: { count: 2 }, attributes: server === 'Triton' ? { 'gen_ai.request.model': 'resnet' } : {} },
  ]);
  expect(problems).toEqual([]);
});

test("TGI's steps go on at once, and a client's span named llm_request is no server's", async () => {
  const { send, gpuOf } = await startRelay();
  const times = await work(300);
  const [step, client] = [span({ name: 'infer', ...times }), span({ name: 'llm_request', kind: 'client', ...times })];
  await send([step], { resource: { 'service.name': 'text-generation-inference.router' } });
  await send([client]);
  await sleep(1);
  expect([gpuOf(step), gpuOf(client)]).toEqual([{}, {}]);
});

test.for([
  ['work', 0.9],
  ['time', 0.5],
] as const)('by %s, a prompt that is being read takes %d of its batch', async ([allocation, share]) => {
  const { send, settled, gpuOf } = await startRelay({ options: { allocation } });
  const [before, during, after] = [await work(1000), await work(1000), await work(1000)];
  const chat = vllmSpan({ start: before.start, end: after.end });
  const document = vllmSpan({ start: during.start, firstToken: during.end, end: after.end, inputTokens: 120 });
  await send([chat, document]);
  await settled();
  expect(gpuOf(document)['gpu.energy.prefill_joules']).toBeWithin(0.03, share * trueJoules(during));
  expect(gpuOf(document)['gpu.energy.decode_joules']).toBeWithin(0.05, trueJoules(after) / 2);
  expect(gpuOf(document)['gpu.energy.allocation']).toBe(allocation);
});

test('a short request waits for the long one that it ran beside', async () => {
  const { send, settled, gpuOf } = await startRelay({ holdMillis: 10_000 });
  const first = await work(1000);
  const short = vllmSpan(first);
  await send([short]);
  const rest = await work(7000);
  const long = vllmSpan({ start: first.start, end: rest.end });
  await sleep(1000);
  await send([long]);
  expect(gpuOf(short)).toBeUndefined();
  await settled();
  expect(gpuOf(short)[JOULES]).toBeWithin(0.03, trueJoules(first) / 2);
  expect(gpuOf(long)[JOULES]).toBeWithin(0.02, trueJoules(first) / 2 + trueJoules(rest));
  expect(gpuOf(long)['gpu.measurement.quality']).toBe('shared');
});

test("a server's resource names its model, and so its GPUs, its labels and its prices", async () => {
  const servers = [{ model: 'small', devices: [1] }];
  const options = { servers, metricAttributes: ['service.name'], pricePerGpuHour: 3600 };
  const { send, settled, gpuOf, pointsOf } = await startRelay({ cards: [{}, {}], options });
  const [, times] = await Promise.all([work(1000, 400), work(1000, 200, { card: 1 })]);
  const request = vllmSpan(times);
  await send([request], { resource: { 'gen_ai.request.model': 'small', 'service.name': 'vllm' } });
  await settled();
  expect(gpuOf(request)[JOULES]).toBeWithin(0.05, trueJoules(times, 1));
  expect(gpuOf(request)['gpu.cost.amount']).toBeWithin(0.01, 1);
  expect(await pointsOf('gpu.inference.output_tokens')).toMatchObject([
    { value: 10, attributes: { 'gen_ai.request.model': 'small', 'service.name': 'vllm' } },
  ]);
});

test('the longest hold keeps its readings', async () => {
  const { send, gpuOf } = await startRelay({ holdMillis: 600_000, options: { pollIntervalMillis: 200 } });
  const request = vllmSpan(await work(5000));
  await sleep(590_000);
  await send([request]);
  await sleep(request.end + 602_000 - now());
  expect(gpuOf(request)[JOULES]).toBeWithin(0.03, trueJoules(request));
  expect(gpuOf(request)['gpu.measurement.quality']).toBe('measured');
});
