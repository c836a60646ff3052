import { withGpuSpan } from '../../src/index.ts';
import { expect, startApp, test, trueJoules, useCards, work } from '../support/virtual.ts';

const CARDS = [{}, { phaseMillis: 81 }, { phaseMillis: 5 }];

test('a span keeps the cards that were busy: energy adds up and ratios are averaged', async () => {
  const app = await startApp({ cards: CARDS });
  await withGpuSpan('generate', () => Promise.all([work(2000, 400), work(2000, 200, { card: 2, utilization: 0.5 })]));
  await app.shutdown();
  const { gpu } = app.span('generate');
  expect(gpu['gpu.ids']).toEqual([app.cards[0].uuid, app.cards[2].uuid]);
  expect(gpu['gpu.energy.joules']).toBeWithin(0.02, 800 + 400);
  expect(gpu['gpu.utilization']).toBeWithin(0.08, 0.75);
  for (const { index, uuid } of app.cards) {
    expect(app.metric('hw.energy', { 'hw.id': uuid }).attributes['hw.name']).toBe(`gpu${index}`);
  }
});

test('servers ties each model to its own card', async () => {
  const cards = useCards(CARDS);
  const servers = [
    { model: 'large', devices: [0] },
    { model: 'small', devices: [cards[1].uuid] },
  ];
  const app = await startApp({ options: { servers } });
  const chat = async (model: string, watts: number, card: number) => {
    const attributes = { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': model };
    const span = app.tracer.startSpan(model, { attributes });
    await work(1500, watts, { card });
    span.end();
  };
  await Promise.all([chat('large', 400, 0), chat('small', 150, 1)]);
  await app.shutdown();
  for (const [card, span] of ['large', 'small'].map(app.span).entries()) {
    expect(span.gpu['gpu.ids']).toEqual([cards[card].uuid]);
    expect(span.gpu['gpu.energy.joules']).toBeWithin(0.03, trueJoules(span, card));
  }
});
