import { clamp } from '../../../model/numbers.ts';
import type { Interval } from '../../charts/curve.ts';
import type { Plot } from '../../charts/plot.ts';

export const SHORTEST_VIEW_SECONDS = 0.02;
const STEPS_IN_VIEW = 100;

/** What is shown, and the time that is read out. */
export interface Place {
  view: Interval;
  seconds: number;
}

/** Where a key leads. The view follows the cursor. `undefined` for a key that is not the chart's. */
export function afterKey(key: string, shift: boolean, { view, seconds }: Place, plot: Plot): Place | undefined {
  const { range, bands } = plot;
  const length = view.to - view.from;
  const viewing = (from: number, wanted: number): Interval => {
    const start = clamp(from, range.from, range.to - wanted);
    return { from: start, to: Math.min(range.to, start + wanted) };
  };
  const moved = (to: number): Place => {
    const at = clamp(to, range.from, range.to);
    return { seconds: at, view: at >= view.from && at <= view.to ? view : viewing(at - length / 2, length) };
  };
  const zoomed = (factor: number): Place => {
    const wanted = Math.min(Math.max(length * factor, SHORTEST_VIEW_SECONDS), range.to - range.from);
    return { seconds, view: viewing(seconds - wanted / 2, wanted) };
  };
  const toStage = (direction: number): Place => {
    const ahead = bands.map(({ from, to }) => (from + to) / 2).filter((middle) => direction * (middle - seconds) > 0);
    return moved(
      ahead.reduce((best, middle) => (direction * (middle - best) < 0 ? middle : best), ahead[0] ?? seconds),
    );
  };
  const step = ((shift ? 10 : 1) * length) / STEPS_IN_VIEW;
  const actions: Record<string, () => Place> = {
    ArrowLeft: () => moved(seconds - step),
    ArrowRight: () => moved(seconds + step),
    Home: () => moved(range.from),
    End: () => moved(range.to),
    PageUp: () => toStage(-1),
    PageDown: () => toStage(1),
    ArrowUp: () => zoomed(0.5),
    '+': () => zoomed(0.5),
    '=': () => zoomed(0.5),
    ArrowDown: () => zoomed(2),
    '-': () => zoomed(2),
    '0': () => zoomed(Infinity),
  };
  return actions[key]?.();
}
