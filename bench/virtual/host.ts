import type { Book } from '../../src/calls/nesting.ts';
import type { Ledger } from '../../src/ledger/ledger.ts';
import { ClaimSender } from '../../src/poller/client/claim-sender.ts';
import { HostClaims, type ProcessClaims } from '../../src/poller/server/host-claims.ts';

/** Joins ledgers as a poller does: by the real senders, and the poller's own view of their claims. */
export class VirtualHost {
  readonly #claims = new HostClaims();
  readonly #members: { claims: ProcessClaims; sender: ClaimSender; ledger: Ledger }[] = [];
  readonly #groups: string[][];
  readonly #protocol: number;

  constructor(groups: string[][], protocol = 2) {
    this.#groups = groups;
    this.#protocol = protocol;
  }

  /** Claims that are made in the result are told to the others. */
  join(ledger: Ledger): Book {
    const claims = Object.assign(this.#claims.join(), { countsWaiting: true });
    this.#claims.regroup(claims, 0, this.#groups);
    const knows = (key: string) => this.#protocol > 1 || !['server', 'prefill'].includes(key);
    const write = (line: string) => {
      const { changes, sums = [] } = JSON.parse(line, (key, value) => (knows(key) ? value : undefined));
      for (const change of changes) this.#claims.change(claims, change);
      for (const sum of sums) this.#claims.changeSum(claims, sum);
    };
    const sender = new ClaimSender();
    sender.connect({ writable: true, write } as never);
    if (this.#protocol > 1) sender.upgrade();
    this.#members.push({ claims, sender, ledger });
    return {
      open: (start) => ledger.open(start),
      set: (claim, date, terms) => sender.change(claim, ledger.set(claim, date, terms), terms),
      request: (...args) => ledger.request(...args),
      quietStretch: (group) => ledger.quietStretch(group),
    };
  }

  /** Tells each ledger what the others claimed before `time`, and returns the time up to which that is complete. */
  exchange(time: number): number {
    for (const { sender } of this.#members) sender.flush();
    const known = this.#claims.advance(time);
    for (const { claims, ledger } of this.#members)
      for (const step of claims.steps.splice(0)) ledger.addElsewhere(step);
    return known;
  }
}
