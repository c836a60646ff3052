import { addToSubtree, type Subtree, subtreeAttributes } from '../../calls/attributes.ts';
import type { Calls } from '../../calls/calls.ts';
import { essentialsOf, isPost, isTool, modelOperation, outputTokensOf, readPost } from '../../calls/conventions.ts';
import { writeFigures } from '../../calls/figures.ts';
import { SHORTEST_MILLIS } from '../../calls/nesting.ts';
import type { Rules } from '../../calls/rules.ts';
import type { Attributes } from '../../calls/span.ts';
import type { SpanNode } from '../../calls/span-node.ts';
import type { Engine } from '../../engine/engine.ts';
import { now } from '../../model/clock.ts';
import { Fifo } from '../../model/fifo.ts';
import { problem, problemOf } from '../../model/problems.ts';
import type { Value } from '../otlp/encoding.ts';
import type { ReceivedSpan } from '../otlp/read-spans.ts';
import { Feeder } from './feeder.ts';
import { Kin, type Pending, SKEW_MILLIS } from './kin.ts';
import { Lineage } from './lineage.ts';
import { batchOf, innerFactsOf, isServersOwn, mergeFacts, requestFactsOf } from './model-servers.ts';
import { Senders } from './senders.ts';

/** A span may end this far ahead of this host's clock, and is then taken to have just ended. */
export const MAX_AHEAD_MILLIS = 1000;
/** Beyond this many, POSTs that are no inference are not kept in case they explain a model call. */
const WITNESSES_KEPT = 50_000;
/** What readings and senders' batches may add to `--hold`. */
const GRACE_MILLIS = 10_000;

const TOO_LATE = problem(
  'relay_late',
  'A span began earlier than --hold before it arrived, so it is partial or skipped',
);
const TOO_EARLY = problem('relay_late', "A span ends in the future, or before it starts, by its sender's clock");

export type Figures = Record<string, Value | undefined>;

/** Takes a span out of its request. The result passes it on, with the figures that it has been given. */
export type Hold = (span: ReceivedSpan) => (figures: Figures) => void;

/** Decides which spans wait for figures, and gives them those. */
export class Enricher {
  readonly #engine: Engine;
  readonly #calls: Calls;
  readonly #rules: Rules;
  readonly #holdMillis: number;
  readonly #hold: Hold;
  readonly #lineage: Lineage;
  readonly #senders: Senders;
  readonly #feeder: Feeder;
  /** The held spans in order of arrival. A trace that never falls silent would keep its ancestors for ever. */
  readonly #deadlines = new Fifo<{ time: number; kin: Kin }>();
  #witnesses = 0;
  /** What to add to a time since the epoch. */
  #offset = 0;
  #sender: { resource?: Attributes; foreignHost?: string; batch?: string } = {};

  constructor(engine: Engine, calls: Calls, rules: Rules, holdMillis: number, hold: Hold) {
    this.#engine = engine;
    this.#calls = calls;
    this.#rules = rules;
    this.#holdMillis = holdMillis;
    this.#hold = hold;
    this.#lineage = new Lineage(holdMillis + GRACE_MILLIS, now());
    this.#senders = new Senders(rules.servers);
    this.#feeder = new Feeder(calls, rules, this.#lineage, this.#senders, now(), (error) =>
      engine.warn(problemOf(error, 'internal_error')),
    );
  }

  /** Sorts out one request's spans. Those that are in neither list have been held. */
  take(spans: readonly ReceivedSpan[], peer: string | undefined): { passing: ReceivedSpan[]; repeated: number } {
    // The wall clock counts whole milliseconds, which must not move one request's spans against another's.
    const offset = now() - (Date.now() + 0.5);
    if (Math.abs(offset - this.#offset) > 2) this.#offset = offset;
    const passing: ReceivedSpan[] = [];
    const fresh: [ReceivedSpan, Kin][] = [];
    for (const span of spans) {
      const kin = this.#introduce(span);
      if (kin) fresh.push([span, kin]);
    }
    // Calls go first, since an ancestor may come before them in the request.
    for (const [span, kin] of fresh) {
      if (!hasFigures(span)) this.#takeWork(span, kin, peer);
      if (kin.waits === 0 && !kin.total && !kin.facts && !kin.covered && !kin.lastRequestAt) continue;
      this.#lineage.tell(kin);
      this.#lineage.join(kin);
    }
    for (const [span, kin] of fresh) {
      if (kin.stamp !== undefined) continue;
      if (kin.waits > 0 && !hasFigures(span)) this.#takeAncestor(span, kin);
      else passing.push(span);
    }
    return { passing, repeated: spans.length - fresh.length };
  }

  /** Call before the ledger settles what is older than the hold. */
  keepUp(time: number): void {
    this.#feeder.feed(time - this.#holdMillis);
  }

  /** Call before the ledger settles all that is older than `time`, whatever the hold. */
  giveUp(time: number): void {
    this.#feeder.feed(time, true);
  }

  /** Call often. With `Infinity`, whatever is still held leaves as it is. */
  enforceDeadlines(time: number): void {
    this.#lineage.age(now());
    for (let next = this.#deadlines.at(0); next; next = this.#deadlines.at(0)) {
      const { kin } = next;
      if (kin.release && next.time > time) break;
      this.#deadlines.shift();
      if (!kin.release) continue;
      kin.total = { ...kin.total, partial: true };
      kin.release();
    }
  }

  /** Gives nothing for a span that a sender has sent again. */
  #introduce(span: ReceivedSpan): Kin | undefined {
    const { traceId, spanId, parentSpanId, attributes } = span;
    let kin = this.#lineage.kinOf(keyOf(traceId, spanId));
    if (kin.stamp === stampOf(span)) return undefined;
    if (kin.arrived) kin = new Kin('');
    kin.arrived = true;
    kin.parentKey = keyOf(traceId, parentSpanId) || undefined;
    kin.isTool = isTool(attributes);
    for (const key of this.#rules.metricAttributes) {
      if (attributes[key] !== undefined) kin.labels = { ...kin.labels, [key]: attributes[key] };
    }
    const facts = innerFactsOf(span);
    if (facts) kin.facts = kin.facts ? mergeFacts(facts, kin.facts) : facts;
    kin.covered ||= attributes['gpu.energy.joules'] !== undefined;
    return kin;
  }

  #takeWork(span: ReceivedSpan, kin: Kin, peer: string | undefined): void {
    const { resource, attributes } = span;
    if (this.#sender.resource !== resource) {
      this.#sender = { resource, foreignHost: this.#senders.foreignHostOf(resource, peer), batch: batchOf(span, peer) };
    }
    const facts = requestFactsOf(span);
    const role = facts ? 'served' : this.#roleOf(span);
    const times = role && this.#timesOf(span);
    if (role && times) {
      const { name, kind, status, traceId } = span;
      const { foreignHost, batch = '' } = this.#sender;
      const record = { name, kind, status, attributes: (role === 'witness' && essentialsOf(span)) || attributes };
      const request = facts && { batch, offset: times.end - span.end };
      const onDone = role === 'witness' ? this.#witness() : this.#holdCall(span, kin, times.start);
      if (facts) kin.facts = kin.facts ? mergeFacts(facts, kin.facts) : facts;
      this.#feeder.add({ kin, traceId, record, resource, ...times, role, request, foreignHost, onDone });
      // What has been played beneath a span that comes this late has been counted without it.
      kin.covered ||= role === 'served' || kin.total !== undefined;
      if (isPost(kind, attributes)) kin.lastRequestAt = Math.max(kin.lastRequestAt ?? 0, times.start);
    } else if (role && role !== 'witness') {
      this.#engine.warn(TOO_EARLY);
      kin.stamp = stampOf(span);
      this.#hold(span)({ 'gpu.skipped': TOO_EARLY.code });
    }
  }

  #roleOf(span: ReceivedSpan): Pending['role'] | undefined {
    const { kind, attributes } = span;
    const post = isPost(kind, attributes);
    if (modelOperation(attributes) || (post && readPost(attributes).operation)) return 'call';
    if (this.#calls.concerns(span, undefined)) {
      const { foreignHost } = this.#sender;
      if (!isServersOwn(span) && (!foreignHost || this.#senders.isListed(foreignHost))) return 'marked';
    }
    return post && span.parentSpanId && this.#witnesses < WITNESSES_KEPT ? 'witness' : undefined;
  }

  #timesOf({ start, end }: ReceivedSpan): { start: number; end: number } | undefined {
    const ahead = Math.max(0, end + this.#offset - now());
    if (ahead > MAX_AHEAD_MILLIS || end < start) return undefined;
    const offset = this.#offset - ahead;
    return { start: Math.min(start + offset, end + offset - SHORTEST_MILLIS), end: end + offset };
  }

  #witness(): Pending['onDone'] {
    this.#witnesses++;
    return () => this.#witnesses--;
  }

  #holdCall(span: ReceivedSpan, kin: Kin, start: number): Pending['onDone'] {
    const late = start < this.#feeder.fedUntil;
    const figures = this.#keep(span, kin, start);
    return (node) => {
      if (node) this.#noteShare(node, kin, late, figures);
      this.#lineage.finish(kin);
    };
  }

  #noteShare(node: SpanNode, kin: Kin, late: boolean, figures: Figures): void {
    const { work, usage, shares } = node;
    const measured = shares !== undefined || (work?.measured && !work.delegated);
    // Even if nobody took its past, a request that it overlapped may be later still.
    if (late && usage) usage.quality = 'partial';
    if (late && measured) this.#engine.warn(TOO_LATE);
    const causeOfGapAt = (time: number) => this.#engine.causeOfGapAt(time) ?? (late ? TOO_LATE.code : undefined);
    writeFigures(node, this.#rules, causeOfGapAt, figures);
    if (!measured) return;
    const own: Subtree = {};
    addToSubtree(own, usage, this.#rules);
    this.#lineage.addTotal(kin, own);
  }

  #takeAncestor(span: ReceivedSpan, kin: Kin): void {
    this.#keep(span, kin, span.start + this.#offset);
    // More of its calls may come until then.
    const end = Math.min(span.end + this.#offset, now()) + SKEW_MILLIS;
    this.#feeder.after(end, () => this.#lineage.finish(kin));
  }

  /** Holds a span until `finish` is called for it and for all beneath it. It leaves with the result, and its totals. */
  #keep(span: ReceivedSpan, kin: Kin, start: number): Figures {
    const figures: Figures = {};
    const passOn = this.#hold(span);
    const tokens = outputTokensOf(span.attributes);
    const mayLackCalls = kin.waits > 0 && start + this.#holdMillis < this.#lineage.forgottenUntil;
    kin.stamp = stampOf(span);
    kin.release = () => {
      kin.release = undefined;
      if (kin.total)
        subtreeAttributes(mayLackCalls ? { ...kin.total, partial: true } : kin.total, tokens, this.#rules, figures);
      // The library may have said why it had no figures, on a machine with no GPU.
      if (hasFigures({ attributes: figures })) figures['gpu.skipped'] = undefined;
      passOn(figures);
    };
    this.#lineage.wait(kin);
    this.#deadlines.push({ time: now() + 2 * this.#holdMillis + GRACE_MILLIS, kin });
    return figures;
  }
}

function keyOf(traceId: string, spanId: string): string {
  return traceId && spanId && spanId !== '0000000000000000' ? traceId + spanId : '';
}

function stampOf({ start, end, bytes }: ReceivedSpan): number {
  return start + end / 3 + bytes.length;
}

export function hasFigures({ attributes }: { attributes: Attributes }): boolean {
  const figure = attributes['gpu.measurement.quality'] ?? attributes['gpu.energy.joules'];
  return (figure ?? attributes['gpu.energy.subtree_joules'] ?? attributes['gpu.cost.subtree_amount']) !== undefined;
}
