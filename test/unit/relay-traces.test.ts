import fc from 'fast-check';
import { chatSpan, type Sent, span, vllmSpan } from '../support/relay-spans.ts';
import { startRelay } from '../support/virtual/relay.ts';
import { expect, now, sleep, test, trueJoules, work } from '../support/virtual.ts';

const [JOULES, TOTAL, QUALITY] = ['gpu.energy.joules', 'gpu.energy.subtree_joules', 'gpu.measurement.quality'];

const around = ({ start, end }: Pick<Sent, 'start' | 'end'>, millis: number) => ({
  start: start - millis,
  end: end + millis,
});
const postTo = (url: string, times: Sent, parent: Sent) =>
  span(
    { name: 'POST', kind: 'client', ...around(times, 0), attributes: { 'http.method': 'POST', 'url.full': url } },
    parent,
  );

/** One request as an application, a gateway and a server each see it. */
async function layeredRequest() {
  await sleep(200);
  const times = await work(1000);
  await sleep(200);
  const root = span({ name: 'GET /ask', kind: 'server', ...around(times, 190), attributes: { tenant: 'acme' } });
  const client = chatSpan(around(times, 180), { 'server.port': 4000 }, root);
  const post = postTo('http://localhost:4000/v1/chat/completions', client, client);
  const gateway = span({ name: 'Received Proxy Server Request', kind: 'server', ...around(times, 100) }, post);
  const onward = chatSpan(around(times, 90), {}, gateway);
  return { root, client, post, gateway, onward, server: vllmSpan(times, onward) };
}

test("a client's, a gateway's and a server's span are one call, in whatever order they come", async () => {
  const { send, settled, gpuOf, pointsOf } = await startRelay({
    holdMillis: 3000,
    options: { metricAttributes: ['tenant'] },
  });
  const orders = fc.sample(fc.shuffledSubarray([0, 1, 2, 3, 4, 5], { minLength: 6 }), { seed: 1, numRuns: 6 });
  for (const order of orders) {
    const spans = await layeredRequest();
    for (const at of order) await send([Object.values(spans)[at]]);
    await settled();
    const joules = gpuOf(spans.server)[JOULES];
    expect(joules).toBeWithin(0.03, trueJoules(spans.server));
    for (const caller of [spans.client, spans.post, spans.onward]) {
      expect([gpuOf(caller)[JOULES], gpuOf(caller)[TOTAL]]).toEqual([undefined, joules]);
    }
    if (order.at(-1) === 0) expect(gpuOf(spans.root)[TOTAL]).toBe(joules);
  }
  const attributes = { tenant: 'acme', 'gen_ai.request.model': 'llama', 'gen_ai.operation.name': 'chat' };
  expect(await pointsOf('gpu.inference.energy')).toMatchObject([{ attributes, value: { count: orders.length } }]);
  expect(await pointsOf('gpu.inference.output_tokens')).toMatchObject([{ value: 10 * orders.length }]);
});

test.for([
  ['the gateway reports elsewhere', ['server', 'post', 'client'], 'server'],
  ['the server has no spans', ['onward', 'gateway', 'post', 'client'], 'onward'],
] as const)('it is also one call when %s', async ([, sent, measured]) => {
  const { send, settled, gpuOf, pointsOf, spans: left } = await startRelay();
  const spans = await layeredRequest();
  for (const name of sent) await send([spans[name]]);
  await settled();
  expect(gpuOf(spans[measured])[JOULES]).toBeWithin(0.03, trueJoules(spans[measured]));
  expect(gpuOf(spans.client)[TOTAL]).toBeWithin(
    0.001,
    left.reduce((sum, { gpu }) => sum + (gpu[JOULES] ?? 0), 0),
  );
  expect(left.map(({ gpu }) => gpu[QUALITY])).not.toContain('partial');
  expect(await pointsOf('gpu.inference.energy')).toMatchObject([{ value: { count: 1 } }]);
  expect(await pointsOf('gpu.inference.output_tokens')).toMatchObject([{ value: 10 }]);
});

test.for([-200, 200])("a client whose clock is %d ms off has its server's whole share", async (skew) => {
  const { send, settled, gpuOf, pointsOf } = await startRelay();
  const { start, end } = await work(1000);
  const client = chatSpan({ start: start + skew, end: end + skew });
  const server = vllmSpan({ start, end }, client);
  await send([client]);
  await send([server]);
  await settled();
  expect(gpuOf(client)[TOTAL]).toBeWithin(0.03, trueJoules(server));
  expect(await pointsOf('gpu.inference.energy')).toMatchObject([{ value: { count: 1 } }]);
});

test('an ancestor is held for its calls and has them all in its total, and other spans go on at once', async () => {
  const { send, settled, gpuOf } = await startRelay({ holdMillis: 3000 });
  const root = span({ name: 'agent', start: now(), end: 0 });
  const steps: Sent[] = [];
  for (const pause of [10_000, 0]) {
    const step = span({ name: 'step', ...(await work(1000)) }, root);
    steps.push(step);
    await send([step, chatSpan(step, {}, step)]);
    await sleep(pause);
  }
  const query = span({ name: 'SELECT', start: now() - 5, end: now() }, root);
  await send([query, { ...root, end: now() }]);
  await sleep(1);
  expect([gpuOf(query), gpuOf(root)]).toEqual([{}, undefined]);
  await settled();
  expect(gpuOf(root)).toEqual({ [TOTAL]: expect.closeTo(gpuOf(steps[0])[TOTAL] + gpuOf(steps[1])[TOTAL], 4) });
  expect(gpuOf(root)[TOTAL]).toBeWithin(0.03, 800);
});

test('an ancestor of calls that never stop leaves all the same', async () => {
  const { send, gpuOf } = await startRelay({ holdMillis: 2000 });
  const root = span({ name: 'session', start: now(), end: now() + 500 });
  for (let call = 0; call < 40; call++) await send([chatSpan(await work(500), {}, root), ...(call ? [] : [root])]);
  expect(gpuOf(root)[QUALITY]).toBe('partial');
});

test.for<[string, Sent['attributes'], { peer?: string; resource?: object }, number | string | undefined]>([
  ['localhost, from here', {}, {}, 400],
  ['localhost, from another address', {}, { peer: '::ffff:10.9.8.7' }, 'not_in_servers'],
  ['localhost, from another host.name', {}, { resource: { 'host.name': 'web-7' } }, 'not_in_servers'],
  ['no address, from elsewhere', { 'server.address': undefined }, { peer: '10.9.8.7' }, 'not_in_servers'],
  ['a listed port of localhost, from elsewhere', { 'server.port': 9000 }, { peer: '10.9.8.7' }, 400],
  ['a listed name, from elsewhere', { 'server.address': 'gpu-1.example' }, { peer: '10.9.8.7' }, 400],
  ['a hosted model', { 'server.address': 'api.example.com' }, {}, undefined],
])('a call to %s', async ([, attributes, from, expected]) => {
  const servers = [{ address: 'gpu-1.example' }, { address: 'localhost:9000' }];
  const { send, settled, gpuOf } = await startRelay({ holdMillis: 2000, options: { servers } });
  const call = chatSpan(await work(1000), attributes);
  await send([call], from);
  await settled();
  if (typeof expected === 'number') expect(gpuOf(call)[JOULES]).toBeWithin(0.03, expected);
  else expect(gpuOf(call)).toEqual(expected ? { 'gpu.skipped': expected } : {});
});

test('a POST that has gone on still says where the model call above it ran', async () => {
  const { send, settled, gpuOf } = await startRelay();
  const call = chatSpan(await work(1000), { 'server.address': undefined });
  const post = postTo('https://api.example.com/model/invoke', call, call);
  await send([post]);
  await sleep(1);
  expect(gpuOf(post)).toEqual({});
  await send([call]);
  await settled();
  expect(gpuOf(call)).toEqual({});
});

test.for([
  ['python', 'ends at the headers', 1],
  ['nodejs', 'ends with the answer, which is read slowly', 0.5],
] as const)("a streamed call from %s, whose POST %s, has its answer's energy", async ([language, , part]) => {
  const { send, settled, gpuOf, pointsOf } = await startRelay({ holdMillis: 3000 });
  const [first, second] = [await work(1000), await work(1000)];
  const call = chatSpan({ start: first.start, end: second.end });
  const postOf = (start: number, end: number) =>
    postTo('http://localhost:8000/v1/chat/completions', { ...call, start, end }, call);
  const refused = postOf(first.start, first.start + 2);
  const answered = postOf(first.start + 3, language === 'python' ? first.start + 10 : first.end);
  await send([refused, answered, call], { resource: { 'telemetry.sdk.language': language } });
  await settled();
  expect(gpuOf(call)[JOULES]).toBeWithin(0.03, part * trueJoules(call));
  expect(gpuOf(call)).toMatchObject({ [TOTAL]: gpuOf(call)[JOULES], [QUALITY]: 'measured' });
  expect(await pointsOf('gpu.inference.energy')).toMatchObject([{ value: { count: 1 } }]);
});

test("a POST with no model span around it is a call, and is in its ancestors' totals", async () => {
  const { send, settled, gpuOf } = await startRelay();
  const root = span({ name: 'GET /ask', kind: 'server', ...(await work(1000)) });
  const post = postTo('http://localhost:8000/v1/chat/completions', root, root);
  await send([post, root]);
  await settled();
  expect(gpuOf(post)[JOULES]).toBeWithin(0.03, 400);
  expect(gpuOf(root)).toEqual({ [TOTAL]: gpuOf(post)[JOULES] });
});

test("a span with figures is left alone, and one that the library skipped gets the relay's", async () => {
  const { send, settled, gpuOf } = await startRelay();
  const times = await work(1000);
  const [measured, skipped] = [{ [JOULES]: 1.5 }, { 'gpu.skipped': 'library_not_found' }].map((own) =>
    chatSpan(times, own),
  );
  await send([measured, skipped]);
  await sleep(1);
  expect(gpuOf(measured)).toEqual({ [JOULES]: 1.5 });
  await settled();
  expect(gpuOf(skipped)[JOULES]).toBeWithin(0.03, 400);
  expect(gpuOf(skipped)).not.toHaveProperty(['gpu.skipped']);
});

test('a batch that is sent again is counted and passed on once, but a reused id is another span', async () => {
  const { send, settled, spans, relay } = await startRelay();
  const first = vllmSpan(await work(1000));
  for (const wait of [() => sleep(1000), settled, settled]) {
    await send([first]);
    await wait();
  }
  await send([{ ...first, ...(await work(500)) }]);
  await settled();
  expect(spans.map(({ gpu }) => Math.round(gpu[JOULES] / 100))).toEqual([4, 2]);
  expect(relay.health().spans).toMatchObject({ received: 4, enriched: 2, repeated: 2, held: 0 });
});

test('spans with no ids, loops of parents and endless chains all leave', async () => {
  const { send, settled, spans, problems } = await startRelay();
  const times = await work(1000);
  const [a, lone] = [chatSpan(times), chatSpan(times)];
  const b = chatSpan(times, {}, a);
  const chain: Sent[] = [span({ name: 'link', ...times })];
  while (chain.length < 3000) chain.push(span({ name: 'link', ...times }, chain.at(-1)));
  const unnamed = { ...vllmSpan(times), traceId: undefined, spanId: undefined };
  const odd = [{ ...a, parentSpanId: b.spanId }, b, { ...lone, parentSpanId: lone.spanId }, unnamed, unnamed];
  await send([...odd, ...chain, chatSpan(times, {}, chain.at(-1))]);
  await settled();
  expect(spans).toHaveLength(3006);
  expect(spans.reduce((sum, { gpu }) => sum + (gpu[JOULES] ?? 0), 0)).toBeWithin(0.03, 400);
  expect(problems).toEqual([]);
});

test('a request longer than the hold is partial, and what was given out is not given again', async () => {
  const { send, settled, gpuOf, problems } = await startRelay({ holdMillis: 2000 });
  const first = await work(1000);
  const short = vllmSpan(first);
  await send([short]);
  const rest = await work(6000);
  const client = chatSpan({ start: first.start, end: rest.end });
  const long = vllmSpan(client, client);
  await send([long, client]);
  await settled();
  expect(gpuOf(short)[JOULES]).toBeWithin(0.03, trueJoules(first));
  expect(gpuOf(long)[JOULES]).toBeWithin(0.03, trueJoules(rest));
  expect([gpuOf(long)[QUALITY], gpuOf(client)[QUALITY]]).toEqual(['partial', 'partial']);
  expect(problems).toMatchObject([{ code: 'relay_late', message: expect.stringContaining('--hold') }]);
});

test.for([60_000, -3_600_000])('a span that is %d ms off is skipped, with a word on the clocks', async (skew) => {
  const { send, settled, gpuOf, problems } = await startRelay();
  const { start, end } = await work(1000);
  const request = vllmSpan({ start: start + skew, end: end + skew });
  await send([request]);
  await settled();
  expect(gpuOf(request)).toEqual({ 'gpu.skipped': 'relay_late' });
  expect(problems).toMatchObject([{ code: 'relay_late', message: expect.stringContaining('clocks') }]);
});
