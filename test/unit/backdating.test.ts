import { hrTime } from '@opentelemetry/core';
import { startGpuSpan, withGpuSpan } from '../../src/index.ts';
import { expect, skewWallClock, sleep, startApp, test, work } from '../support/virtual.ts';

const JOULES = 'gpu.energy.joules';
const QUALITY = 'gpu.measurement.quality';

async function worked(millis: number, watts = 400) {
  const startTime = Date.now();
  await work(millis, watts);
  return { startTime, endTime: Date.now() };
}

const report = (name: string, { startTime, endTime }) => startGpuSpan(name, { startTime }).end(endTime);

test.for([0, 50, 3000])('backdated spans that do not overlap get each its own, the later %i ms sooner', async (gap) => {
  const app = await startApp();
  const [earlier, later] = [await worked(2000), await sleep(500).then(() => worked(2000, 300))];
  await sleep(500);
  report('later', later);
  await sleep(gap);
  report('earlier', earlier);
  await app.shutdown();
  expect(app.span('earlier').gpu).toMatchObject({ [JOULES]: expect.toBeWithin(0.03, 800), [QUALITY]: 'measured' });
  expect(app.span('later').gpu).toMatchObject({ [JOULES]: expect.toBeWithin(0.03, 600), [QUALITY]: 'measured' });
});

test.for([
  [0, 0],
  [300, 60],
  [4000, 0],
  [4000, 100],
])('backdated spans over the same time split it, %i ms after it and %i ms apart', async ([wait, apart]) => {
  const app = await startApp();
  const times = await worked(2000);
  await sleep(wait);
  report('one', times);
  await sleep(apart);
  report('other', times);
  await app.shutdown();
  for (const { gpu } of app.spans) {
    const concurrency = expect.toBeWithin(0.05, 2);
    expect(gpu).toMatchObject({
      [JOULES]: expect.toBeWithin(0.05, 400),
      [QUALITY]: 'shared',
      'gpu.concurrency': concurrency,
    });
  }
  expect(app.metric('gpu.inference.energy').value).toBeWithin(0.03, 800);
});

test('a backdated span does not get again what a live one took, and says so', async () => {
  const app = await startApp();
  const startTime = Date.now();
  await withGpuSpan('live', () => work(1000));
  const { endTime } = await worked(1000);
  await sleep(1000);
  report('late', { startTime, endTime });
  await app.shutdown();
  expect(app.span('live').gpu[JOULES]).toBeWithin(0.03, 400);
  expect(app.span('late').gpu).toMatchObject({ [JOULES]: expect.toBeWithin(0.05, 400), [QUALITY]: 'partial' });
});

test('a backdated parent gives way to backdated children in whatever order they come', async () => {
  const app = await startApp();
  const [first, second] = [await worked(1000), await worked(1000)];
  const { endTime } = await worked(1000);
  await sleep(1000);
  withGpuSpan('parent', { startTime: first.startTime }, (parent) => {
    report('second', second);
    report('first', first);
    parent.end(endTime);
  });
  await app.shutdown();
  for (const { name, gpu } of app.spans) expect(gpu[JOULES], name).toBeWithin(0.05, 400);
  expect(app.span('parent').gpu['gpu.energy.subtree_joules']).toBeWithin(0.03, 1200);
});

test.for([
  [300, 'both'],
  [5000, 'both'],
  [5000, 'start'],
  [5000, 'end'],
  [3_600_000, 'both'],
  [-5000, 'both'],
])('after the clocks part by %i ms, a live span with hrTime() at %s is not backdated', async ([skew, stamped]) => {
  const app = await startApp();
  await sleep(10_000);
  skewWallClock(skew);
  const span = startGpuSpan('live', { startTime: stamped === 'end' ? undefined : hrTime() });
  await work(2000);
  span.end(stamped === 'start' ? undefined : hrTime());
  await app.shutdown();
  expect(app.span('live').gpu).toMatchObject({ [JOULES]: expect.toBeWithin(0.02, 800), [QUALITY]: 'measured' });
});

test.for([
  ['Date.now()', () => Date.now()],
  ['hrTime()', () => hrTime()],
])('after a sleep, a span that is backdated by %s keeps its times', async ([, stamp]) => {
  const app = await startApp();
  skewWallClock(1500);
  await sleep(0.5);
  const startTime = stamp();
  await work(2000);
  const endTime = stamp();
  await sleep(1000);
  report('late', { startTime, endTime });
  await app.shutdown();
  expect(app.span('late').gpu[JOULES]).toBeWithin(0.04, 800);
});
