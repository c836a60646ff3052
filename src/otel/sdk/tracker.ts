import { type Attributes, type Context, createContextKey, SpanKind, trace } from '@opentelemetry/api';
import { isPost, isTool, modelOperation, readPost } from '../../calls/conventions.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Terms } from '../../ledger/claims.ts';
import type { Settings } from '../settings.ts';
import type { RecordedSpan } from './internals.ts';
import { createPrivateField } from './private-field.ts';
import { Selector } from './selector.ts';
import type { Settlement } from './settlement.ts';
import { SpanNode, Work } from './span-node.ts';

/** Holds the node of a `measure()` call, which has no span to be found by. */
export const MEASUREMENT = createContextKey('opentelemetry-instrumentation-gpu measurement');

export interface Measurement {
  node: SpanNode;
  /** The span that was active when it began. */
  under: object | undefined;
}

/** Spans beyond this many in one poll are looked at again only when they end. */
const MAX_YOUNG = 20_000;
const MAX_DROPPED_ROOTS = 10_000;
/** These are looked at on every poll, so only the newest are followed. */
const MAX_UNPLACED = 100;

/** Follows spans from start to end, and keeps their claims in step with what becomes known of them. */
export class Tracker {
  readonly #engine: Engine;
  readonly #settlement: Settlement;
  readonly #selector: Selector;
  readonly #inheritedKeys: readonly string[];
  readonly #nodes = createPrivateField<SpanNode>();
  /** By trace: the open roots of dropped traces, in which the spans between may not be recorded. */
  readonly #droppedRoots = new Map<string, SpanNode>();
  /** Open model calls that have named no server. */
  readonly #unplaced = new Set<SpanNode>();
  #young: SpanNode[] = [];
  #lookedAtOnce: SpanNode[] = [];

  constructor(engine: Engine, settings: Settings, settlement: Settlement) {
    this.#engine = engine;
    this.#settlement = settlement;
    this.#selector = new Selector(settings, (warning) => engine.health.warn(warning));
    this.#inheritedKeys = settings.metricAttributes;
  }

  /** Whether a span that head sampling drops must be recorded all the same, for the split to be right. */
  needs(context: Context, name: string, kind: SpanKind, attributes: Attributes): boolean {
    // Any span may turn out to be the ancestor that names the tenant.
    if (this.#inheritedKeys.length > 0) return true;
    const parent = this.#parentIn(context);
    // A request's end is what shows that a span in it has leaked.
    if (!parent && (kind === SpanKind.SERVER || kind === SpanKind.CONSUMER)) return true;
    for (let above = parent; above; above = above.parent) if (above.work) return true;
    return this.#selector.kindOf(name, kind, attributes, false) !== undefined;
  }

  /** Safe to call once for each of the application's processors. */
  start(span: RecordedSpan, context: Context, explicit: boolean): void {
    if (this.#nodes.get(span)) return;
    const parent = this.#parentIn(context);
    const node = new SpanNode(span, this.#strayedFrom(span, parent) ?? parent, explicit);
    this.#nodes.set(span, node);
    if (!node.parent && (span.spanContext().traceFlags & 1) === 0) {
      if (this.#droppedRoots.size >= MAX_DROPPED_ROOTS) this.#droppedRoots.clear();
      this.#droppedRoots.set(span.spanContext().traceId, node);
    }
    if (this.#young.length < MAX_YOUNG && this.#engine.health.state !== 'unavailable') this.#young.push(node);
    this.#review(node, node.start, false);
  }

  startMeasurement(context: Context): Measurement {
    const node = new SpanNode(undefined, this.#parentIn(context), true);
    this.#review(node, node.start, false);
    return { node, under: trace.getSpan(context) };
  }

  /** Safe to call more than once. */
  end(span: RecordedSpan): SpanNode {
    let node = this.#nodes.get(span);
    if (!node) {
      // It started before we were attached.
      node = new SpanNode(span, undefined, false);
      this.#nodes.set(span, node);
    }
    if (node.end === undefined) this.endNode(node);
    return node;
  }

  endNode(node: SpanNode): void {
    const time = node.endTime();
    const { below, owners } = node;
    try {
      this.#review(node, time, true);
    } finally {
      node.end = time;
      node.owners = undefined;
      this.#settlement.end(node, time);
    }
    for (const owner of owners ?? []) {
      if (!owner.work?.openPosts || owner.end !== undefined) continue;
      owner.work.openPosts--;
      this.#review(owner, time, false);
    }
    if (node.span && node.root === node && this.#droppedRoots.size > 0) {
      this.#droppedRoots.delete(node.span.spanContext().traceId);
    }
    if (below && node.root === node) for (const orphan of below) this.#review(orphan, time, false);
    node.skipEndedAncestors(this.#inheritedKeys);
  }

  /** Attributes are often set just after the start, so each span is looked at again at the next two polls. */
  reviewYoung(): void {
    const young = this.#young.filter((node) => node.end === undefined);
    const older = this.#lookedAtOnce;
    this.#young = [];
    this.#lookedAtOnce = young;
    for (const node of [...this.#unplaced, ...older, ...young])
      if (node.end === undefined) this.#review(node, node.start, false);
  }

  #parentIn(context: Context): SpanNode | undefined {
    const span = trace.getSpan(context);
    const measurement = context.getValue(MEASUREMENT) as Measurement | undefined;
    if (measurement && measurement.under === span) return measurement.node;
    const recorded = span && this.#nodes.get(span);
    if (recorded || !span || span.spanContext().isRemote) return recorded ?? measurement?.node;
    return measurement?.node ?? this.#droppedRoots.get(span.spanContext().traceId);
  }

  /**
   * The AI SDK 7 opens two nested spans for an embedding and makes neither active, so its POST starts beside them.
   * Left there, it would be a second call, and theirs would never learn its address.
   */
  #strayedFrom({ kind, attributes }: RecordedSpan, parent: SpanNode | undefined): SpanNode | undefined {
    if (this.#unplaced.size === 0 || !isPost(kind, attributes)) return undefined;
    if (readPost(attributes).operation !== 'embeddings') return undefined;
    const embeds = (node: SpanNode | undefined): boolean => !!node && modelOperation(node.attributes) === 'embeddings';
    return [...this.#unplaced].find((call) => embeds(call) && embeds(call.parent) && call.parent?.parent === parent);
  }

  #review(node: SpanNode, time: number, ending: boolean): void {
    const { span } = node;
    if (span && !node.owners && isPost(span.kind, span.attributes)) this.#adoptPost(node);
    const kind =
      node.explicit || !span ? 'marked' : this.#selector.kindOf(span.name, span.kind, span.attributes, node.covered);
    if (kind) {
      node.work ??= new Work(kind);
      node.work.kind = kind;
    }
    const { work } = node;
    if (!work || work.claim?.closed) return;

    const terms = this.#selector.termsOf(node, work, ending);
    if (work.claim) this.#engine.claims.update(work.claim, time, terms);
    else if (work.local || (terms.state !== 'paused' && !ending)) this.#claim(node, work, terms);
    if (ending || work.addressed || work.kind !== 'model') this.#unplaced.delete(node);
    else if (this.#unplaced.add(node).size > MAX_UNPLACED)
      this.#unplaced.delete(this.#unplaced.values().next().value ?? node);
  }

  #claim(node: SpanNode, work: Work, terms: Terms): void {
    // An ancestor may have become GPU work since it started, and must know to give way.
    for (let above = node.parent; above && !above.work; above = above.parent) {
      if (above.end === undefined) this.#review(above, above.start, false);
    }
    this.#settlement.open(node, work, terms);
  }

  /** A POST tells the work above it where that runs, and for how long. */
  #adoptPost(node: SpanNode): void {
    const post = readPost(node.attributes);
    node.owners = [];
    for (let above = node.parent; above && !isTool(above.attributes); above = above.parent) {
      if (above.end !== undefined) continue;
      if (!above.work && above.span && !above.owners) this.#review(above, above.start, false);
      const { work } = above;
      if (!work || work.kind === 'request') continue;
      // Only an inference request says anything about work that was marked by hand.
      if (work.kind === 'marked' && (node.covered || !this.#selector.isLocalInference(post))) break;
      // A call that has reached a local server stays local, whatever else it posts.
      if (work.post && work.local && !post.operation) continue;
      work.post = post;
      if (!post.endsEarly) {
        work.openPosts = (work.openPosts ?? 0) + 1;
        node.owners.push(above);
      }
      this.#review(above, node.start, false);
      node.covered ||= work.local || work.kind === 'model';
      if (work.kind === 'marked') break;
    }
  }
}
