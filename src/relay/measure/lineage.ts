import type { Subtree } from '../../calls/attributes.ts';
import { Kin } from './kin.ts';
import { mergeFacts } from './model-servers.ts';
import { Recent } from './recent.ts';

/** A span with more ancestors than this is taken to have none, which also ends a loop of them. */
export const MAX_ANCESTORS = 200;
/** Of the spans that went on at once, and again of those that were held. */
export const MAX_REMEMBERED_SPANS = 60_000;
/** An agent's root span may end this long after its first call, and still has that in its total. */
const TOTALS_KEPT_MILLIS = 10 * 60_000;

/** Joins spans by their ids, though they come from several senders, in any order and seconds apart. */
export class Lineage {
  readonly #waiting = new Map<string, Kin>();
  readonly #passed: Recent<Kin>;
  readonly #settled: Recent<Kin>;

  /** @param millis how long a span that went on at once may still be needed. */
  constructor(millis: number, now: number) {
    this.#passed = new Recent(MAX_REMEMBERED_SPANS, millis, now);
    this.#settled = new Recent(MAX_REMEMBERED_SPANS, TOTALS_KEPT_MILLIS, now);
  }

  /** Totals that were last added to before this time may be gone. */
  get forgottenUntil(): number {
    return this.#settled.forgottenUntil;
  }

  age(now: number): void {
    this.#passed.age(now);
    this.#settled.age(now);
  }

  /** It is new if nothing is known of that span. */
  kinOf(key: string): Kin {
    const known = this.#waiting.get(key) ?? this.#settled.get(key) ?? this.#passed.get(key);
    if (known) return known;
    const kin = new Kin(key);
    if (key) this.#passed.set(key, kin);
    return kin;
  }

  /** Nearest first. The last has not arrived, unless it is the trace's root. */
  ancestorsOf(kin: Kin): Kin[] {
    this.join(kin);
    const ancestors: Kin[] = [];
    for (let above = kin.parent; above && ancestors.length < MAX_ANCESTORS; above = above.parent) ancestors.push(above);
    return ancestors;
  }

  /** Ties a span to all its ancestors that are known, and tells them what is known beneath. */
  join(kin: Kin): void {
    for (let at: Kin | undefined = kin, depth = 0; at && depth < MAX_ANCESTORS; at = at.parent, depth++) {
      if (!at.parent && at.parentKey) this.adopt(at, this.kinOf(at.parentKey));
    }
  }

  /** Puts a span that has no parent under one, unless that would make a loop. */
  adopt(kin: Kin, parent: Kin): void {
    if (kin.parent) return;
    kin.parentKey = undefined;
    for (let above: Kin | undefined = parent, depth = 0; above; above = above.parent) {
      if (above === kin || ++depth > MAX_ANCESTORS) return;
    }
    kin.parent = parent;
    if (kin.waits > 0) this.wait(parent);
    if (kin.total) this.addTotal(parent, kin.total);
    this.tell(kin);
  }

  /** Passes up what a span knows of the request that it is part of. A tool's requests are not its caller's. */
  tell(kin: Kin): void {
    for (let at = kin, depth = 0; at.parent && !at.isTool && depth < MAX_ANCESTORS; at = at.parent, depth++) {
      at.parent.covered ||= at.covered;
      if (at.lastRequestAt) at.parent.lastRequestAt = Math.max(at.parent.lastRequestAt ?? 0, at.lastRequestAt);
      if (at.facts && !at.pending?.request) at.parent.facts = mergeFacts(at.parent.facts, at.facts);
    }
  }

  addTotal(kin: Kin, { joules, gpuSeconds, cost, partial }: Subtree): void {
    const plus = (sum: number | undefined, more: number | undefined) => (more === undefined ? sum : (sum ?? 0) + more);
    for (let at: Kin | undefined = kin, depth = 0; at && depth <= MAX_ANCESTORS; at = at.parent, depth++) {
      const { total } = at;
      at.total = {
        joules: plus(total?.joules, joules),
        gpuSeconds: plus(total?.gpuSeconds, gpuSeconds),
        cost: plus(total?.cost, cost),
        partial: total?.partial || partial,
      };
    }
  }

  /** It and its ancestors are kept from being released until `finish`. */
  wait(kin: Kin): void {
    for (let at: Kin | undefined = kin; at && at.waits++ === 0; at = at.parent) {
      if (at.key) this.#waiting.set(at.key, at);
    }
  }

  finish(kin: Kin): void {
    for (let at: Kin | undefined = kin; at && --at.waits === 0; at = at.parent) {
      at.release?.();
      if (this.#waiting.delete(at.key)) (at.total || at.stamp ? this.#settled : this.#passed).set(at.key, at);
    }
  }
}
