import { Fifo } from '../model/fifo.ts';
import { firstIndex } from '../model/numbers.ts';

const KEPT_MILLIS = 5000;

/** The last few seconds of one sensor's running sum of energy, unbroken, for others to be compared with. */
export class EnergyHistory {
  /** Raised at every break, since sums from either side of one cannot be compared. */
  breaks = 0;
  readonly #points = new Fifo<{ time: number; joules: number }>();

  get until(): number {
    return this.#points.at(this.#points.length - 1)?.time ?? -Infinity;
  }

  add(from: number, to: number, watts: number): void {
    const points = this.#points;
    if (to <= this.until) return;
    if (from > this.until + 1) {
      this.breaks++;
      points.clear();
      points.push({ time: from, joules: 0 });
    }
    const last = points.at(points.length - 1) ?? { time: from, joules: 0 };
    points.push({ time: to, joules: last.joules + (watts * (to - last.time)) / 1000 });
    while ((points.at(1)?.time ?? Infinity) < to - KEPT_MILLIS) points.shift();
  }

  /** NaN outside what is kept. */
  joulesAt(time: number): number {
    const points = this.#points;
    const index = firstIndex(points.length, (at) => (points.at(at)?.time ?? Infinity) >= time);
    const [before, after] = [index > 0 ? points.at(index - 1) : undefined, points.at(index)];
    if (!before || !after) return NaN;
    return before.joules + ((after.joules - before.joules) * (time - before.time)) / (after.time - before.time);
  }

  meanWatts(from: number, to: number): number {
    return ((this.joulesAt(to) - this.joulesAt(from)) * 1000) / (to - from);
  }
}
