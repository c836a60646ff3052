import type { Allocation } from '../../src/ledger/usage.ts';
import { seeded } from '../virtual/random.ts';
import type { Case } from './cases.ts';
import { type Exchange, play } from './play.ts';
import { TENANTS } from './traffic.ts';

/** Each is a summed error over the summed truth of all requests, and the mean over the seeds. */
export interface Score {
  byRequest: number;
  byTenant: number;
  /** The part of `byRequest` that is in the calls that make the case hard. */
  ofOdd: number;
  /** How far the sum of the shares is from what the card drew while calls were open, at worst. */
  unbalanced: number;
}

export function sum<T>(items: readonly T[], figure: (item: T) => number): number {
  return items.reduce((total, item) => total + figure(item), 0);
}

export function score(one: Case, allocation: Allocation, seeds: number, count = 400): Score {
  const result = { byRequest: 0, byTenant: 0, ofOdd: 0, unbalanced: 0 };
  for (let seed = 1; seed <= seeds; seed++) {
    const random = seeded(seed);
    const scene = one.build(random, count);
    const { exchanges } = scene;
    const { usages, cardJoules } = play(scene, allocation, random, one);
    // A figure that we fail to give counts as wholly wrong.
    const billed = (exchange: Exchange) => usages.get(exchange)?.energy?.joules ?? 0;
    const error = (exchange: Exchange) => billed(exchange) - exchange.served.joules;
    const whole = seeds * sum(exchanges, ({ served }) => served.joules);
    const tenants = TENANTS.map((tenant) => exchanges.filter(({ served }) => served.tenant === tenant));
    result.byRequest += sum(exchanges, (each) => Math.abs(error(each))) / whole;
    result.ofOdd += sum(exchanges, (each) => (each.odd ? Math.abs(error(each)) : 0)) / whole;
    result.byTenant += sum(tenants, (own) => Math.abs(sum(own, error))) / whole;
    result.unbalanced = Math.max(result.unbalanced, Math.abs(sum(exchanges, billed) / cardJoules - 1));
  }
  return result;
}
