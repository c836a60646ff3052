import { problem } from '../../src/model/problems.ts';
import { RETRY_MILLIS } from '../../src/relay/forward/next-hop.ts';
import { encodeSpans, span, vllmSpan } from '../support/relay-spans.ts';
import { startRelay } from '../support/virtual/relay.ts';
import { expect, now, sleep, test, trueJoules, work } from '../support/virtual.ts';

const JOULES = 'gpu.energy.joules';
const FAILED = { kind: 'failed', why: 'ECONNREFUSED', retryAfterMillis: 0 } as const;
const UNAVAILABLE = { httpStatus: 503, grpcCode: 14 };
const plain = () => span({ name: 'plain', start: now() - 5, end: now() });

test('while the next hop is down it refuses more, and loses nothing of what it took', async () => {
  const { send, relay, nextHop, gpuOf, problems } = await startRelay();
  const [held, passing] = [vllmSpan(await work(1000)), plain()];
  nextHop.outcome = FAILED;
  await send([held, passing]);
  await sleep(500);
  await expect(send([plain(), plain()])).rejects.toMatchObject(UNAVAILABLE);
  expect(relay.health()).toMatchObject({ accepting: false, reason: expect.stringContaining('ECONNREFUSED') });
  await sleep(30_000);
  expect(nextHop.tries).toBeLessThan(15);
  nextHop.outcome = { kind: 'taken' };
  await sleep(5100);
  expect([gpuOf(passing), gpuOf(held)[JOULES] > 0]).toEqual([{}, true]);
  await send([plain()]);
  expect(relay.health().spans).toMatchObject({ received: 3, enriched: 1, refused: 2, dropped: 0 });
  expect(problems.map(({ code }) => code)).toEqual(['relay_refusing']);
});

test('it stops retrying at its bound, and does not retry what is rejected', async () => {
  const { send, relay, nextHop, poller } = await startRelay();
  poller.fallSilent();
  nextHop.outcome = FAILED;
  await send([plain()]);
  await sleep(RETRY_MILLIS - 1000);
  expect(relay.health().spans.dropped).toBe(0);
  await sleep(7000);
  expect(relay.health()).toMatchObject({ accepting: true, spans: { dropped: 1 } });
  Object.assign(nextHop, { tries: 0, outcome: { kind: 'rejected', why: 'it answered 400', spans: 1 } });
  await send([plain()]);
  await sleep(6000);
  expect([nextHop.tries, relay.health().spans.dropped]).toEqual([1, 2]);
});

test('a full buffer refuses until its spans have left', async () => {
  const { accept, send, settled, relay, nextHop } = await startRelay({ holdMillis: 2000 });
  nextHop.outcome = { kind: 'rejected', why: 'this test does not read them', spans: 0 };
  const call = { ...vllmSpan(await work(100)), spanId: undefined, name: 'llm_request' };
  const body = encodeSpans([{ ...call, attributes: { prompt: 'x'.repeat(2 ** 24) } }], 'protobuf');
  for (let count = 0; count < 8; count++) await accept(body, 'protobuf');
  await expect(send([plain()])).rejects.toMatchObject({ ...UNAVAILABLE, message: expect.stringContaining('full') });
  await settled();
  expect(relay.health()).toMatchObject({ accepting: true, spans: { held: 0, enriched: 8 } });
});

test('as it stops it settles what it holds, with the right shares', async () => {
  const { send, relay, gpuOf } = await startRelay({ holdMillis: 30_000 });
  const root = span({ name: 'root', ...(await work(1000)) });
  const calls = [vllmSpan(root, root), vllmSpan(root, root)];
  await send([...calls, root]);
  const stoppedAt = now();
  await relay.settle();
  await expect(send([plain()])).rejects.toMatchObject(UNAVAILABLE);
  await relay.drain();
  expect(now() - stoppedAt).toBeLessThan(1000);
  for (const call of calls) expect(gpuOf(call)[JOULES]).toBeWithin(0.03, trueJoules(root) / 2);
  expect(gpuOf(root)).toEqual({ 'gpu.energy.subtree_joules': expect.closeTo(2 * gpuOf(calls[0])[JOULES], 3) });
});

test('when the driver hangs, what is held leaves with its figures, and the rest is only forwarded', async () => {
  const { send, accept, poller, gpuOf, bodies, settled } = await startRelay({ holdMillis: 10_000 });
  const before = vllmSpan(await work(1000));
  await send([before]);
  await sleep(1000);
  poller.goDown(problem('driver_hung', 'It hangs'));
  await sleep(300);
  expect(gpuOf(before)).toMatchObject({ [JOULES]: expect.closeTo(400, -1.5), 'gpu.measurement.quality': 'measured' });
  const body = encodeSpans([vllmSpan(await work(500))], 'json');
  await accept(body, 'json');
  expect(bodies.at(-1)).toEqual(body);

  poller.comeBack();
  await sleep(1500);
  const after = vllmSpan(await work(1000));
  await send([after]);
  await settled();
  expect(gpuOf(after)[JOULES]).toBeWithin(0.03, trueJoules(after));
});

test('readings that stop without a word hold a span up for only a little longer', async () => {
  const { send, poller, gpuOf } = await startRelay({ holdMillis: 3000 });
  poller.fallSilent();
  const call = vllmSpan(await work(1000));
  await send([call]);
  await sleep(3000 + 2500);
  expect(gpuOf(call)).toBeDefined();
  expect(gpuOf(call)[JOULES]).toBeUndefined();
});
