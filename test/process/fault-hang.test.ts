import { playing, rideOut } from '../support/faults.ts';
import { expect, test, until } from '../support/index.ts';

test('a call that never returns, until the worst moment: just after a second new poller has hung too', async ({
  host,
}) => {
  const driver = playing(host, { hang: true });
  const end = async () => {
    await until(() => host.calls().nvmlDeviceGetCount_v2 === 3);
    driver.end();
  };
  const { looks } = await rideOut(host, { ...driver, end, code: 'driver_hung' });
  expect(looks.at(-1).restarts).toBe(1);
});
