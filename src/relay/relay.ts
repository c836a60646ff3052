import type { Meter } from '@opentelemetry/api';
import { Calls } from '../calls/calls.ts';
import { serverDevices } from '../calls/router.ts';
import { Engine } from '../engine/engine.ts';
import type { GpuStatus } from '../engine/health.ts';
import type { Surroundings } from '../engine/sources.ts';
import { now } from '../model/clock.ts';
import { type Problem, problem, problemOf } from '../model/problems.ts';
import { RUNNING } from '../model/ranks.ts';
import { InferenceMetrics } from '../otel/metrics/inference-metrics.ts';
import { ObservedMetrics } from '../otel/metrics/observed-metrics.ts';
import type { Settings } from '../otel/settings.ts';
import type { Source } from '../poller/client/source.ts';
import { type Counts, observeCounts } from './counters.ts';
import { NextHop } from './forward/next-hop.ts';
import type { Batch, Post } from './forward/post.ts';
import { batchesOf, SpanBuffer } from './forward/span-buffer.ts';
import { Enricher, type Figures, hasFigures } from './measure/enricher.ts';
import { skip } from './otlp/encoding.ts';
import { type ReceivedSpan, readSpans } from './otlp/read-spans.ts';
import { REQUESTS, SIGNALS, type Signal } from './otlp/shapes.ts';
import type { Export, Service } from './receive/intake.ts';
import { Refusal } from './refusal.ts';

/** Of each signal: the spans that are held, and all that waits for the next hop. */
export const MAX_BUFFERED_BYTES = 128 * 1024 * 1024;
export const MAX_HELD_SPANS = 200_000;
/** With the wait for the last readings, this is under the ten seconds that Docker allows. */
export const DRAIN_MILLIS = 6000;
/** The sensors describe a moment about this much later. */
const LAST_READINGS_MILLIS = 500;
/** Spans that become ready within this time leave together. */
const TICK_MILLIS = 200;

export interface RelayOptions {
  settings: Settings;
  holdMillis: number;
  /** A signal that has none is refused. */
  posts: Partial<Record<Signal, Post>>;
  onProblem(problem: Problem): void;
}

export interface RelayHealth {
  accepting: boolean;
  /** Why it is not. */
  reason?: string;
  spans: Counts & { held: number };
  gpu: GpuStatus;
}

/** OTLP in and OTLP out, with figures on the spans that used this host's GPUs. */
export class Relay implements Service {
  readonly engine: Engine;
  readonly #counts: Counts = { received: 0, enriched: 0, repeated: 0, refused: 0, dropped: 0 };
  readonly #settings: Settings;
  readonly #surroundings: Surroundings;
  readonly #calls: Calls;
  readonly #inference: InferenceMetrics;
  readonly #enricher: Enricher;
  readonly #buffer = new SpanBuffer();
  readonly #hops = new Map<Signal, NextHop>();
  #source: Source | undefined;
  #stopTicking: (() => void) | undefined;
  #stopping = false;

  constructor({ settings, holdMillis, posts, onProblem }: RelayOptions, surroundings: Surroundings) {
    const warn = (warning: Problem): void => this.engine.warn(warning);
    this.#settings = settings;
    this.#surroundings = surroundings;
    this.engine = new Engine(
      // The ledger stays just behind the spans that it has been told of.
      { ...settings, serverDevices: serverDevices(settings.servers), settleMillis: holdMillis + 1 },
      {
        onProblem,
        beforeAdvance: (time) => this.#enricher.keepUp(time),
        beforeGivingUp: (time) => this.#enricher.giveUp(time),
      },
      {
        clock: surroundings.clock,
        createSource: (interest, listener) => {
          this.#source = surroundings.createSource(interest, listener);
          return this.#source;
        },
      },
    );
    this.#inference = new InferenceMetrics(settings, warn);
    this.#calls = new Calls(this.engine, settings, { warn, onCall: (call) => this.#inference.record(call) });
    this.#enricher = new Enricher(this.engine, this.#calls, settings, holdMillis, (span) => this.#hold(span));
    for (const signal of SIGNALS) {
      const post = posts[signal];
      if (post) this.#hops.set(signal, this.#hopFor(signal, post));
    }
  }

  start(): void {
    this.engine.start();
    // Spans come too late to set a simulated GPU to work, so it works all the time.
    if (this.#settings.simulate) this.#source?.change(this, now(), { rank: RUNNING, group: 0 });
    this.#stopTicking = this.#surroundings.clock.every(TICK_MILLIS, () => this.#tick(), false);
  }

  useMeter(meter: Meter): void {
    new ObservedMetrics(this.engine, this.#settings, () => this.#calls.active).useMeter(meter);
    this.#inference.useMeter(meter);
    observeCounts(meter, this.#counts);
  }

  health(): RelayHealth {
    const reason = this.#reasonToRefuse('traces');
    const spans = { ...this.#counts, held: this.#buffer.count };
    return { accepting: !reason, reason, spans, gpu: this.engine.status() };
  }

  async accept({ signal, encoding, body, peer }: Export): Promise<void> {
    const hop = this.#hops.get(signal);
    if (!hop) throw new Refusal('unknown', `The relay has nowhere to send ${signal}`);
    if (body.length === 0) return;
    const spans = signal === 'traces' ? await readSpans(body, encoding) : undefined;
    if (!spans) skip(encoding.cursor(body), REQUESTS[signal]);
    const reason = this.#reasonToRefuse(signal);
    if (reason) {
      this.#counts.refused += spans?.length ?? 0;
      if (!this.#stopping) this.engine.warn(problem('relay_refusing', reason));
      throw new Refusal('unavailable', reason);
    }
    const whole: Batch = { body, encoding, spans: spans?.length ?? 0 };
    this.#counts.received += whole.spans;
    const passing = spans && this.engine.state !== 'unavailable' ? this.#sortOut(spans, peer) : undefined;
    for (const batch of passing && passing.length < whole.spans ? batchesOf(passing) : [whole]) hop.send(batch);
  }

  /** Takes nothing more, and settles what it holds with what it knows. */
  async settle(): Promise<void> {
    this.#stopping = true;
    if (this.#buffer.count > 0) await new Promise((resolve) => setTimeout(resolve, LAST_READINGS_MILLIS));
    this.#stopTicking?.();
    this.engine.exit();
    this.#enricher.enforceDeadlines(Infinity);
    this.#sendReady();
  }

  /** Passes on what is left, or drops it. */
  async drain(): Promise<void> {
    await Promise.all([...this.#hops.values()].map((hop) => hop.drain(DRAIN_MILLIS)));
  }

  #sortOut(spans: ReceivedSpan[], peer: string | undefined): ReceivedSpan[] {
    const { passing, repeated } = this.#enricher.take(spans, peer);
    this.#counts.repeated += repeated;
    return passing;
  }

  #hold(span: ReceivedSpan): (figures: Figures) => void {
    const ready = this.#buffer.hold(span);
    return (figures) => {
      if (hasFigures({ attributes: figures })) this.#counts.enriched++;
      ready(figures);
    };
  }

  #tick(): void {
    try {
      this.#enricher.keepUp(now());
      this.engine.expectAnswers();
      this.#enricher.enforceDeadlines(now());
    } catch (error) {
      this.engine.warn(problemOf(error, 'internal_error'));
    }
    this.#sendReady();
  }

  #sendReady(): void {
    for (const batch of this.#buffer.takeBatches()) this.#hops.get('traces')?.send(batch);
  }

  #reasonToRefuse(signal: Signal): string | undefined {
    const hop = this.#hops.get(signal);
    const held = signal === 'traces' ? this.#buffer : { count: 0, bytes: 0 };
    if (this.#stopping) return 'The relay is stopping';
    if (hop?.downBecause) return `The next hop is not taking ${signal}: ${hop.downBecause}`;
    const full = held.count >= MAX_HELD_SPANS || held.bytes + (hop?.bytes ?? 0) >= MAX_BUFFERED_BYTES;
    return full ? `The relay's buffer of ${signal} is full` : undefined;
  }

  #hopFor(signal: Signal, post: Post): NextHop {
    return new NextHop(post, {
      onDown: (why) => this.engine.warn(problem('relay_refusing', `The next hop is not taking ${signal}: ${why}`)),
      onDropped: (spans, why) => {
        this.#counts.dropped += spans;
        this.engine.warn(problem('otlp_failed', `Some ${signal} were dropped on the way to the next hop: ${why}`));
      },
    });
  }
}
