import { expect, test, vi } from 'vitest';
import { HeldSpans, MAX_HELD_SPANS } from '../../src/otel/sdk/held-spans.ts';

function setUp(others = []) {
  const sent: unknown[] = [];
  const warn = vi.fn();
  const heldSpans = new HeldSpans(warn);
  const processors = [...others, { onEnd: ({ name }) => sent.push(name) }];
  /** Returns the function that gives the span its figures. */
  const add = (name: unknown, traceId: string, waits = true) => {
    const node = { done: !waits, onDone: undefined };
    heldSpans.add({ name, spanContext: () => ({ traceId }) }, node, processors);
    return () => node.onDone();
  };
  const flush = () => new Promise<void>((resolve) => heldSpans.afterHeld(resolve, false));
  return { heldSpans, sent, warn, add, flush };
}

test('a held span delays the later spans of its trace, and no others', async () => {
  const { sent, add, flush } = setUp();
  const first = add('first', 'a');
  add('second', 'a')();
  add('third', 'a', false);
  add('other', 'b', false);
  expect(sent).toEqual(['other']);
  first();
  await flush();
  expect(sent).toEqual(['other', 'first', 'second', 'third']);
});

test('a flush waits for the spans held when it was asked for, and not for later ones', async () => {
  const { sent, add, flush } = setUp();
  const earlier = add('earlier', 'a');
  const flushed = flush();
  add('later', 'b');
  earlier();
  await flushed;
  expect(sent).toEqual(['earlier']);
});

test('one past the limit the oldest leaves early, and not again when its figures come', () => {
  const { heldSpans, sent, warn, add } = setUp();
  const writers = Array.from({ length: MAX_HELD_SPANS }, (_, at) => add(at, `trace-${at}`));
  expect(sent).toEqual([]);
  expect(warn).not.toHaveBeenCalled();
  writers.push(add(MAX_HELD_SPANS, 'last'));
  expect(sent).toEqual([0]);
  expect(warn).toHaveBeenCalledExactlyOnceWith(expect.objectContaining({ code: 'limit_reached' }));
  for (const write of writers) write();
  heldSpans.handOver();
  expect(sent).toEqual(writers.map((_, at) => at));
});

test('a full processor that throws from every method costs the next one no span', () => {
  const fail = () => {
    throw new Error('broken');
  };
  const full = { _finishedSpans: [{}, {}], _maxQueueSize: 2, _maxExportBatchSize: 1, onEnd: fail, forceFlush: fail };
  const { heldSpans, sent, warn, add } = setUp([full]);
  for (let at = 0; at < 600; at++) add(at, 'a');
  heldSpans.handOver();
  expect(sent).toHaveLength(600);
  expect(warn).toHaveBeenCalledWith(expect.objectContaining({ code: 'callback_failed' }));
});
