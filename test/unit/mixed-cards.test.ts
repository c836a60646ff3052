import { withGpuSpan } from '../../src/index.ts';
import { expect, startApp, test, work } from '../support/virtual.ts';

const NO_SENSORS = { lacks: ['energyJoules', 'instantWatts', 'averageWatts', 'utilization'] };

test.for([
  ['a MIG board', { migInstances: 2 }],
  ['a MIG board with GPM', { migInstances: 2, gpm: true }],
  ['a card that answers no sensor', NO_SENSORS],
])('an ordinary card at work beside %s gives its energy', async ([, other]) => {
  const app = await startApp({ cards: [other, {}] });
  await withGpuSpan('call', () => work(2000, 400, { card: 1 }));
  await app.shutdown();
  const { gpu } = app.span('call');
  expect(gpu).toMatchObject({
    'gpu.energy.joules': expect.toBeWithin(0.02, 800),
    'gpu.measurement.quality': 'measured',
  });
  expect(gpu['gpu.ids']).toHaveLength(1);
});

test.for([{}, { gpm: true }])("work on a MIG instance is not given an idle card's energy: %j", async (settings) => {
  const app = await startApp({ cards: [{ migInstances: 2, ...settings }, {}] });
  await withGpuSpan('call', () => work(2000, 400));
  await app.shutdown();
  expect(app.span('call').gpu['gpu.energy.joules']).toBeUndefined();
});

test('where both are busy, the energy that is known is marked partial', async () => {
  const app = await startApp({ cards: [{ migInstances: 2, gpm: true }, {}] });
  await withGpuSpan('call', () => Promise.all([0, 1].map((card) => work(2000, 400, { card }))));
  await app.shutdown();
  expect(app.span('call').gpu).toMatchObject({
    'gpu.energy.joules': expect.toBeWithin(0.02, 800),
    'gpu.measurement.quality': 'partial',
  });
});
