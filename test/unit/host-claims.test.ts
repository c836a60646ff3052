import fc from 'fast-check';
import { expect, test } from 'vitest';
import { deviceAt } from '../../bench/virtual/run.ts';
import { Claims } from '../../src/ledger/claims.ts';
import { Ledger } from '../../src/ledger/ledger.ts';
import { HostClaims } from '../../src/poller/server/host-claims.ts';

/** Some processes on a card at a steady 100 W, joined by a hostClaims. Returns each span's joules. */
function split(spans, processes) {
  const hostClaims = new HostClaims();
  const members = Array.from({ length: processes }, () => {
    const member = hostClaims.join(0);
    hostClaims.regroup(member, 0, [['GPU-0']]);
    const ledger = new Ledger({ sources: ['instant_power'], gapMillis: 1000 }, 0);
    ledger.setDevices([deviceAt(0)], [['GPU-0']]);
    return { member, ledger, claims: new Claims(ledger, { onSeat: (change) => hostClaims.change(member, change) }) };
  });
  const joules = [];
  for (const [index, { process, start, millis, terms }] of spans.entries()) {
    const { claims } = members[process % processes];
    // No two start together, so the queue has one right order.
    const claim = claims.open(start + index / 100, undefined, { state: 'working', group: 0, ...terms }, (usage) => {
      joules[index] = usage.energy.joules;
    });
    claims.close(claim, start + millis);
  }
  for (let time = 0; time < 4500; time += 50) {
    const known = hostClaims.advance(time - 30);
    for (const { member, ledger } of members) {
      for (const step of member.steps.splice(0)) ledger.addElsewhere(step);
      ledger.addReading({
        uuid: 'GPU-0',
        time,
        instantWatts: 100,
        timing: { instant_power: { asOf: time, period: 50 } },
      });
      ledger.advance(known);
    }
  }
  return joules;
}

test('spans spread over four processes get what they would in one', () => {
  const span = fc.record({
    process: fc.nat(3),
    start: fc.integer({ min: 100, max: 2000 }),
    millis: fc.integer({ min: 1, max: 2000 }),
    terms: fc.constantFrom(
      {},
      { orphaned: true },
      { queue: { key: 'a', limit: 1 } },
      { queue: { key: 'b', limit: 2 } },
    ),
  });
  const property = fc.property(fc.array(span, { minLength: 1, maxLength: 16 }), (spans) => {
    const [alone, spread] = [split(spans, 1), split(spans, 4)];
    // Each of the others' edges may be a millisecond off, which is 0.1 J.
    for (const [index, joules] of alone.entries())
      expect(Math.abs(spread[index] - joules)).toBeLessThanOrEqual(0.1 * spans.length + 0.1);
  });
  fc.assert(property, { seed: 11, numRuns: 200 });
});
