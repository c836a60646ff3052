// What has been settled is never split again. Claims that reach back into it get what nobody took, and those that
// come together split that by the usual rules.
import { NO_RANK, RUNNING } from '../model/ranks.ts';
import { growth, HISTORY_MILLIS } from '../sensing/totals.ts';
import type { Account, LateShare } from './account.ts';
import { Queues } from './queues.ts';
import { Column, Share, Split } from './split.ts';
import { rankOf, type Stretch, type Terms } from './terms.ts';

/** More stretches than this are remembered with the gaps between the oldest filled in. */
const STRETCHES_KEPT = 10_000;

/** A claim's terms over the time that was already settled when it was opened. */
export class Past {
  readonly from: number;
  readonly until: number;
  changes: { time: number; terms: Terms | undefined }[] = [];

  constructor(from: number, until: number) {
    this.from = from;
    this.until = until;
  }

  set(time: number, terms: Terms | undefined): void {
    if (time >= this.until) return;
    while ((this.changes.at(-1)?.time ?? -Infinity) > time) this.changes.pop();
    this.changes.push({ time, terms });
  }

  get to(): number {
    const last = this.changes.at(-1);
    return last && !last.terms ? last.time : this.until;
  }
}

/** The same time, as stretches in order that do not touch. */
export function merged(stretches: readonly Stretch[]): Stretch[] {
  const result: Stretch[] = [];
  for (const [from, to] of stretches.toSorted((a, b) => a[0] - b[0])) {
    const last = result.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else if (to > from) result.push([from, to]);
  }
  return result;
}

interface Member {
  share: Share;
  terms: Terms | undefined;
}

/**
 * Gives each past its share of one GPU.
 * @param rivals what other processes are claiming meanwhile. Each of them gets as much as this one.
 */
export function splitLate(account: Account, pasts: readonly Past[], rivals: readonly Stretch[]): LateShare[] {
  const split = new Split();
  const depth = { rivals: 0, reclaimed: 0 };
  const steps: [time: number, act: () => void][] = [];
  let time = -Infinity;
  let contestedJoules = 0;
  const place = ({ share, terms }: Member, waiting: boolean): void =>
    split.move(share, time, account.isClaimedBy(terms) ? terms : undefined, terms ? rankOf(terms, waiting) : RUNNING);
  const queues = new Queues(place);

  const shares = pasts.map(({ from, to, until, changes }) => {
    const member: Member = { share: new Share(), terms: undefined };
    const late: LateShare = { until, joules: 0, millis: 0, otherClaims: 0, contendedMillis: 0, contestedJoules: 0 };
    const note = (sign: number): void => {
      late.joules = member.share.joules;
      late.millis = member.share.millis;
      late.otherClaims += sign * (split.totals[Column.otherClaims] ?? 0);
      late.contendedMillis += sign * (split.totals[Column.contendedMillis] ?? 0);
      late.contestedJoules += sign * contestedJoules;
    };
    const set = (terms: Terms | undefined): void => {
      const waiting = queues.move(member, member.terms?.queue, terms?.queue);
      member.terms = terms;
      place(member, waiting);
    };
    steps.push([from, () => note(-1)]);
    for (const change of changes) steps.push([change.time, () => set(change.terms)]);
    steps.push([to, () => set(undefined)], [to, () => note(1)]);
    return late;
  });
  const earliest = pasts.reduce((least, { from }) => Math.min(least, from), Infinity);
  const cover = (key: keyof typeof depth, stretches: readonly Stretch[]): void => {
    for (const [from, to] of stretches)
      if (to > earliest) steps.push([from, () => depth[key]++], [to, () => depth[key]--]);
  };
  cover('rivals', rivals);
  cover('reclaimed', account.reclaimed);

  const taken: Stretch[] = [];
  for (const [to, act] of steps.sort((a, b) => a[0] - b[0])) {
    if (to > time && time >= earliest) {
      const [before, after] = [account.totalsAt(time), account.totalsAt(to)];
      const ours = depth.reclaimed > 0 ? 0 : 1 / (1 + depth.rivals);
      const joules = ours * growth(before, after, Column.untakenJoules);
      split.add(joules, ours * growth(before, after, Column.untakenMillis), to - time);
      contestedJoules += account.integrals.joulesBetween(time, to) - joules;
      if (split.top !== NO_RANK) taken.push([time, to]);
    }
    time = to;
    act();
  }
  const oldest = account.integrals.time - HISTORY_MILLIS;
  const all = merged([...account.reclaimed, ...rivals, ...taken]).filter(([, to]) => to > oldest);
  account.reclaimed = merged([[all[0]?.[0] ?? 0, all.at(-STRETCHES_KEPT)?.[1] ?? -Infinity], ...all]);
  return shares;
}
