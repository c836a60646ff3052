import { addToSubtree, type GpuUsage, subtreeAttributes, usageAttributes } from '../../calls/attributes.ts';
import { outputTokensOf } from '../../calls/conventions.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Claim, Terms } from '../../ledger/claims.ts';
import type { Usage } from '../../ledger/usage.ts';
import { messageOf, problem } from '../../model/problems.ts';
import type { Settings } from '../settings.ts';
import { addAttributes } from './internals.ts';
import type { SpanNode, Work } from './span-node.ts';

/** Opens and closes spans' claims, rolls their shares up to their ancestors, and writes the attributes. */
export class Settlement {
  readonly #engine: Engine;
  readonly #settings: Settings;
  readonly #onMeasured: (node: SpanNode, work: Work, usage: Usage) => void;

  constructor(engine: Engine, settings: Settings, onMeasured: (node: SpanNode, work: Work, usage: Usage) => void) {
    this.#engine = engine;
    this.#settings = settings;
    this.#onMeasured = onMeasured;
  }

  open(node: SpanNode, work: Work, terms: Terms): void {
    let parent: Claim | undefined;
    for (let above = node.parent; above; above = above.parent) {
      if (above.end !== undefined) continue;
      parent ??= above.work?.claim;
      above.below ??= new Set();
      above.below.add(node);
    }
    work.claim = this.#engine.claims.open(node.start, parent, terms, (usage) => this.#settle(node, work, usage));
  }

  /** The node is `done` once all that this asks of the ledger has been answered. */
  end(node: SpanNode, time: number): void {
    const { claims } = this.#engine;
    const { work, below } = node;
    node.awaited++;
    if (work?.claim && !work.settled) {
      work.heirs = this.#detach(node, work);
      if (work.local) node.awaited++;
      claims.close(work.claim, time, work.local ? 'close' : 'forfeit');
    }
    node.below = undefined;
    for (const descendant of below ?? []) {
      if (!descendant.work?.claim || !descendant.work.local) continue;
      if (work) work.outlived = true;
      node.awaited++;
      claims.look(descendant.work.claim, time, (usage) => this.#receive(node, usage));
    }
    if (work?.claim || below?.size) this.#engine.expectAnswers();
    this.#release(node);
  }

  /** What a measured node gets, as `measure()` returns it. */
  usageOf(node: SpanNode): GpuUsage | undefined {
    const usage = node.work?.usage;
    if (!usage) return undefined;
    const subtree = subtreeAttributes(node.subtree ?? {}, outputTokensOf(node.attributes), this.#settings);
    return Object.assign(usageAttributes(usage, this.#settings), subtree);
  }

  /** Takes a claim out of its open ancestors' care, and returns those that will await its share. */
  #detach(node: SpanNode, work: Work): SpanNode[] {
    const heirs: SpanNode[] = [];
    for (let above = node.parent; above; above = above.parent) {
      if (!above.below?.delete(node) || !work.local) continue;
      if (above.work) above.work.hasMeasuredBelow = true;
      above.awaited++;
      heirs.push(above);
    }
    return heirs;
  }

  #settle(node: SpanNode, work: Work, usage: Usage | undefined): void {
    const ended = work.heirs !== undefined;
    work.heirs ??= this.#detach(node, work);
    work.settled = true;
    if (!work.local) return;
    work.usage = usage;
    node.subtree ??= {};
    addToSubtree(node.subtree, usage, this.#settings);
    // A span that was cut short with no request to show for it has most likely leaked, and is billed to nobody.
    if (usage && (ended || work.openPosts !== undefined)) this.#guarded(() => this.#onMeasured(node, work, usage));
    for (const heir of work.heirs) this.#receive(heir, usage);
    work.heirs = [];
    if (ended) this.#release(node);
  }

  #receive(node: SpanNode, usage: Usage | undefined): void {
    node.subtree ??= {};
    addToSubtree(node.subtree, usage, this.#settings);
    this.#release(node);
  }

  #release(node: SpanNode): void {
    node.awaited--;
    if (!node.done) return;
    if (node.work || node.subtree) this.#guarded(() => this.#write(node));
    node.onDone?.();
    node.onDone = undefined;
  }

  #write(node: SpanNode): void {
    const { span, work, subtree, end = 0 } = node;
    if (!span) return;
    const skipped = work?.local && !work.usage ? this.#engine.causeOfGapAt(end) : work?.skipped;
    // A span that only wraps model calls repeats their tokens or sums them; either way they are its subtree's.
    const figures =
      this.usageOf(node) ?? (subtree && subtreeAttributes(subtree, outputTokensOf(span.attributes), this.#settings));
    if (figures && (work?.usage || subtree?.joules !== undefined || subtree?.cost !== undefined))
      addAttributes(span, figures);
    else if (skipped) addAttributes(span, { 'gpu.skipped': skipped });
  }

  /** A failure with one span must not strand those behind it. */
  #guarded(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.#engine.health.warn(problem('internal_error', `A span could not be given its figures: ${messageOf(error)}`));
    }
  }
}
