import type { Account } from '../ledger/account.ts';
import { RUNNING, YIELDING } from '../model/ranks.ts';
import type { DeviceInfo, Reading, ThrottleReason } from '../model/reading.ts';
import { Column } from '../sensing/totals.ts';

/** One GPU as metrics and pages show it. Totals run from registration. */
export interface GpuView {
  device: DeviceInfo;
  readable: boolean;
  /** Its latest reading, while more are expected. */
  latest: Reading | undefined;
  /** Claims that are splitting it or may be, in every process. */
  claims: number;
  /** By the source that energy comes from. */
  watts: number | undefined;
  idleWatts: number | undefined;
  joules: number;
  unattributedJoules: number;
  unattributedMillis: number;
  busyMillis: number | undefined;
  transferredBytes: { transmit: number; receive: number } | undefined;
  throttled: ReadonlyMap<ThrottleReason, { millis: number }>;
}

export function viewOf(account: Account, readable: boolean): GpuView {
  const { device, integrals, split, unattributedJoules, unattributedMillis } = account;
  const { totals } = integrals;
  return {
    device,
    readable,
    latest: integrals.timeline.latest,
    claims: split.counts[RUNNING] + split.counts[YIELDING],
    watts: integrals.power?.watts,
    idleWatts: integrals.idleWatts,
    joules: integrals.joules,
    unattributedJoules,
    unattributedMillis,
    busyMillis: totals[Column.busyKnown] ? Math.abs(totals[Column.busy] ?? 0) : undefined,
    transferredBytes: totals[Column.smKnown] ? integrals.transferredBytes : undefined,
    throttled: integrals.throttled,
  };
}
