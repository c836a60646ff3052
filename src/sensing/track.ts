import { Fifo } from '../model/fifo.ts';
import { firstIndex } from '../model/numbers.ts';

/** A stretch of time and what one sensor said of it. */
export interface Segment<T> {
  from: number;
  to: number;
  value: T;
  /** It is the mean over one of the sensor's intervals, so what it holds may have happened anywhere inside. */
  whole: boolean;
}

/** A stretch of which a sensor will never say anything. */
export interface Gap {
  to: number;
  value?: undefined;
}

/** One sensor's segments, in order, from the moment that the ledger has reached. */
export class Track<T> {
  /** Everything up to here has been filed or given up on. */
  frontier = -Infinity;
  readonly #segments = new Fifo<Segment<T>>();

  push(from: number, to: number, value: T, whole: boolean): void {
    if (!(to > from && to > this.frontier)) return;
    this.#segments.push({ from: Math.max(from, this.frontier), to, value, whole });
    this.frontier = to;
  }

  skipTo(time: number): void {
    this.frontier = Math.max(this.frontier, time);
  }

  /** Takes back what the ledger has not yet used. */
  withdraw(): void {
    this.#segments.clear();
  }

  forgetBefore(time: number): void {
    while ((this.#segments.at(0)?.to ?? Infinity) <= time) this.#segments.shift();
  }

  /** The first segment that ends after `time`, which may lie ahead of the ledger. */
  endingAfter(time: number): Segment<T> | undefined {
    const segments = this.#segments;
    return segments.at(firstIndex(segments.length, (at) => (segments.at(at)?.to ?? Infinity) > time));
  }

  /** What follows `time`, or `undefined` if that is not known yet. Time must not go back between calls. */
  after(time: number): Segment<T> | Gap | undefined {
    this.forgetBefore(time);
    const next = this.#segments.at(0);
    if (next) return next.from <= time ? next : { to: next.from };
    return this.frontier > time ? { to: this.frontier } : undefined;
  }
}
