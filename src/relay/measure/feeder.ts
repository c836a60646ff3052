import type { Calls } from '../../calls/calls.ts';
import { isPost, modelOperation } from '../../calls/conventions.ts';
import type { Rules } from '../../calls/rules.ts';
import type { Attributes, SpanRecord } from '../../calls/span.ts';
import { SpanNode } from '../../calls/span-node.ts';
import { Agenda } from './agenda.ts';
import { type Kin, type Pending, SKEW_MILLIS } from './kin.ts';
import type { Lineage } from './lineage.ts';
import type { Senders } from './senders.ts';
import { ServedRequests } from './served-requests.ts';

const TOOL: SpanRecord = { name: '', kind: 0, attributes: { 'gen_ai.operation.name': 'execute_tool' } };

/** Plays finished spans to `calls/` in the order in which they happened, just ahead of the ledger. */
export class Feeder {
  /** Whatever starts before this comes too late for a fair share. */
  fedUntil: number;
  readonly #agenda = new Agenda();
  readonly #calls: Calls;
  readonly #rules: Rules;
  readonly #lineage: Lineage;
  readonly #senders: Senders;
  readonly #served: ServedRequests;
  readonly #onError: (error: unknown) => void;
  #feeding = false;

  constructor(
    calls: Calls,
    rules: Rules,
    lineage: Lineage,
    senders: Senders,
    now: number,
    onError: (error: unknown) => void,
  ) {
    this.fedUntil = now;
    this.#calls = calls;
    this.#rules = rules;
    this.#lineage = lineage;
    this.#senders = senders;
    this.#served = new ServedRequests(rules, lineage);
    this.#onError = onError;
  }

  add(pending: Pending): void {
    pending.kin.pending = pending;
    if (pending.request) this.#served.add(pending);
    this.#agenda.add(pending.start, () => this.#start(pending));
  }

  /** Runs `action` once the spans of that time have been played. */
  after(time: number, action: () => void): void {
    this.#agenda.add(time, action);
  }

  /** @param final nothing more is being waited for, so what lies a little later is played too. */
  feed(until: number, final = false): void {
    if (this.#feeding) return;
    this.#feeding = true;
    const last = final ? until + 2 * SKEW_MILLIS : until;
    for (let action = this.#agenda.take(last); action; action = this.#agenda.take(last)) {
      try {
        action();
      } catch (error) {
        this.#onError(error);
      }
    }
    this.#feeding = false;
    if (until <= this.fedUntil) return;
    this.fedUntil = until;
    this.#calls.review(until);
  }

  #start(pending: Pending, time = pending.start): void {
    if (pending.started) return;
    pending.started = true;
    const ancestors = this.#lineage.ancestorsOf(pending.kin);
    // Another machine's clock may put a span's start before its parent's.
    for (const { pending: above } of ancestors.toReversed()) {
      if (above && above.start - time < SKEW_MILLIS) this.#start(above, Math.min(above.start, time));
    }
    if (pending.role === 'call' && !pending.kin.covered) this.#served.findFor(pending, ancestors);
    pending.end = endOf(pending, ancestors);
    const parent = this.#parentOf(pending, ancestors);
    if (isRedundant(pending, ancestors, parent)) {
      this.#agenda.add(pending.end + SKEW_MILLIS, () => this.#finish(pending));
      return;
    }
    const node = this.#calls.start(this.#recordOf(pending, ancestors, parent), parent, time, false, true);
    pending.node = node;
    node.onDone = () => this.#finish(pending);
    this.#endWhenDue(pending, node, pending.end);
  }

  #endWhenDue(pending: Pending, node: SpanNode, time: number): void {
    this.#agenda.add(time, () => {
      if (pending.end > time) return this.#endWhenDue(pending, node, pending.end);
      if (pending.request) this.#served.end(pending);
      if (this.#rules.metricAttributes.length > 0) node.inherited = this.#labelsOf(pending);
      this.#calls.end(node, time);
    });
  }

  #finish(pending: Pending): void {
    pending.kin.pending = undefined;
    pending.onDone(pending.node);
  }

  /**
   * The nearest span above it that `calls/` has open. One that seems to end just before it is kept open, since a call
   * that outlasts the one around it is counted beside it.
   */
  #parentOf({ end }: Pending, ancestors: Kin[]): SpanNode | undefined {
    let parent: SpanNode | undefined;
    for (const { pending, isTool } of ancestors.toReversed()) {
      if (pending?.node && pending.node.end === undefined) {
        parent = pending.node;
        if (end >= pending.end && end - pending.end < SKEW_MILLIS) pending.end = end + 1e-4;
      } else if (parent && isTool) parent = new SpanNode(TOOL, parent, parent.start, false, true);
    }
    return parent;
  }

  #recordOf(pending: Pending, ancestors: Kin[], parent: SpanNode | undefined): SpanRecord {
    const { record, foreignHost, kin } = pending;
    if (pending.request) return this.#served.recordOf(pending, ancestors, parent);
    return foreignHost ? this.#senders.translate(record, foreignHost, kin.lastRequestAt !== undefined) : record;
  }

  #labelsOf({ kin, resource }: Pending): Attributes {
    const ancestors = this.#lineage.ancestorsOf(kin);
    const labelOf = (key: string): unknown =>
      ancestors.find(({ labels }) => labels?.[key] !== undefined)?.labels?.[key] ?? resource[key];
    return Object.fromEntries(this.#rules.metricAttributes.map((key) => [key, labelOf(key)]));
  }
}

/**
 * Outside Node.js an HTTP client's span commonly ends at the headers, while the answer streams on. So a model call's
 * last request is taken to last as long as the call.
 */
function endOf({ record, resource, start, end }: Pending, ancestors: Kin[]): number {
  if (!isPost(record.kind, record.attributes) || resource['telemetry.sdk.language'] === 'nodejs') return end;
  const call = ancestors.find(
    ({ pending, isTool }) => isTool || (pending && modelOperation(pending.record.attributes)),
  );
  return call?.pending && !call.isTool && call.lastRequestAt === start ? Math.max(end, call.pending.end) : end;
}

/** A server knows best when it worked on a request, so neither its clients' spans nor its own inner ones claim. */
function isRedundant({ role, kin }: Pending, ancestors: Kin[], parent: SpanNode | undefined): boolean {
  if (ancestors.some(({ pending }) => pending?.request) && role !== 'served') return true;
  return role === 'witness' ? !parent : role === 'call' && kin.covered;
}
