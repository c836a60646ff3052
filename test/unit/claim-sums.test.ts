import { now } from '../../src/model/clock.ts';
import { ClaimSender } from '../../src/poller/client/claim-sender.ts';
import { BYTES_PER_MILLI, LEAST_MESSAGE_BYTES } from '../../src/poller/server/clients.ts';
import { expect, sleep, test } from '../support/virtual.ts';

const QUEUED = { queue: { key: 'abcdefg-hijklmn', limit: 1 } };

test.for([
  [2, 'in bursts', {}, 100, 0.1],
  [2, 'one after another', {}, 1, 0.1],
  [2, 'queued', QUEUED, 100, 0.95],
  [1, 'in bursts', {}, 100, 0.95],
  [1, 'one after another', {}, 1, 0.1],
])('under protocol %i, 20,000 claims a second %s do not flood the poller', async ([protocol, , more, burst, most]) => {
  let bytes = 0;
  const sender = new ClaimSender();
  const write = (line: string) => {
    bytes += Math.max(line.length, LEAST_MESSAGE_BYTES);
  };
  sender.connect({ writable: true, write });
  if (protocol > 1) sender.upgrade();
  const terms = { rank: 0, group: 0, server: 'abcdefg-hijklmn', ...more };
  for (let step = 0; step < 400; step++) {
    for (let count = 0; count < 100; count += burst) {
      const claims = Array.from({ length: burst }, () => ({}));
      for (const claim of claims) sender.change(claim, now(), terms);
      if (burst > 1) await sleep(5);
      for (const claim of claims) sender.change(claim, now(), undefined);
    }
    if (burst === 1) await sleep(5);
  }
  expect(bytes / 2000).toBeLessThan(most * BYTES_PER_MILLI);
});
