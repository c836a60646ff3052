import { expect, sleep } from '../support/index.ts';
import { fairShare, finishTogether, joulesOf, startMember } from '../support/sharing.ts';
import { EITHER_ORDER, expectOnePollerOf, test } from '../support/upgrade.ts';

/** Starts and ends each of `names` when told to. */
const calls = (names: string[], attributes: object) => `
  await Promise.all(${JSON.stringify(names)}.map(async (name) => {
    await told('start ' + name);
    const span = startGpuSpan(name, { attributes: ${JSON.stringify(attributes)} });
    report(name);
    await told('end ' + name);
    span.end();
  }))`;

/** Plays `steps` on a card at a steady 400 W. The process of the first build has the calls whose names start with a. */
async function play(host, { first, second }, steps: string[], { attributes = {}, options = {} } = {}) {
  const names = steps.filter((step) => step.startsWith('start')).map((step) => step.split(' ')[1]);
  const apps = {};
  for (const [letter, { url }] of Object.entries({ a: first, b: second })) {
    const own = names.filter((name) => name.startsWith(letter));
    apps[letter] = startMember(host, calls(own, attributes), options, { from: url });
    await apps[letter].reported('ready');
    apps[letter].tell('go');
  }
  expectOnePollerOf(host, first);
  host.load(400);
  await sleep(300);
  for (const step of steps) {
    const [verb, name] = step.split(' ');
    apps[name[0]].tell(step);
    if (verb === 'start') await apps[name[0]].reported(name);
    await sleep(500);
  }
  await finishTogether([apps.a, apps.b]);
  expect([apps.a, apps.b].flatMap((app) => app.reports.done.warnings)).toEqual([]);
  expect(host.loaderPids()).toHaveLength(1);
  expect(host.receiver.spans).toHaveLength(names.length);
  return host.receiver.spans;
}

function expectWholeCard(host, spans) {
  const start = Math.min(...spans.map((span) => span.start));
  const end = Math.max(...spans.map((span) => span.end));
  expect(joulesOf(spans)).toBeWithin(0.02, host.trueJoules({ start, end }));
}

test.for(EITHER_ORDER)(
  'on a poller of $first.name, the shares of both sum to the card',
  async (order, { hostWith }) => {
    const host = await hostWith({ cards: [{ rings: 'on' }] });
    const spans = await play(host, order, ['start a1', 'start b1', 'start b2', 'end a1', 'end b1', 'end b2']);
    expectWholeCard(host, spans);
    for (const span of spans) {
      expect(span.gpu['gpu.energy.joules'], span.name).toBeWithin(0.05, fairShare(host, span, spans));
      expect(span.gpu['gpu.measurement.quality'], span.name).toBe('shared');
    }
  },
);

test.for(EITHER_ORDER)('on a poller of $first.name, both wait in one queue', async (order, { host }) => {
  const spans = await play(host, order, ['start a1', 'start b1', 'start a2', 'end a1', 'end b1', 'end a2'], {
    attributes: { 'gen_ai.operation.name': 'chat', 'server.address': 'localhost', 'server.port': 8000 },
    options: { servers: [{ address: 'localhost:8000', maxConcurrent: 1 }] },
  });
  expectWholeCard(host, spans);
  const inTurn = ['a1', 'b1', 'a2'].map(host.receiver.span);
  for (const [at, { name, start, end, gpu }] of inTurn.entries()) {
    expect(gpu['gpu.energy.joules'], name).toBeWithin(
      0.05,
      host.trueJoules({ start: inTurn[at - 1]?.end ?? start, end }),
    );
  }
});
