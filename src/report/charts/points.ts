export type Point = [seconds: number, value: number];

/** Interpolated. Nothing beyond the ends of the curve. */
export function valueAt(points: readonly Point[], time: number): number | undefined {
  let [low, high] = [0, points.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if ((points[middle]?.[0] ?? 0) <= time) low = middle;
    else high = middle;
  }
  const [before, after] = [points[low], points[high]];
  if (!before || !after || time < before[0] || time > after[0]) return undefined;
  const share = after[0] === before[0] ? 0 : (time - before[0]) / (after[0] - before[0]);
  return before[1] + share * (after[1] - before[1]);
}

/** The sum at every time that any curve has, from when the last of them starts. A curve that has ended adds nothing. */
export function sumCurves(curves: readonly Point[][]): Point[] {
  const known = curves.filter((curve) => curve.length > 0);
  const ends = known.map((curve) => curve.at(-1)?.[0] ?? 0);
  const [from, to] = [Math.max(...known.map((curve) => curve[0]?.[0] ?? 0)), Math.max(...ends)];
  // Cards are read in turn, so their curves end moments apart: that must not be drawn as a fall in power.
  const last = Math.min(...ends.filter((end) => end >= to - 1));
  const times = [...new Set(known.flat().map(([time]) => time))].filter((time) => time >= from && time <= last);
  return times
    .sort((a, b) => a - b)
    .map((time) => [time, known.reduce((sum, curve) => sum + (valueAt(curve, time) ?? 0), 0)]);
}

/** Keeps the ends, and the peak and trough of each stretch. */
export function thinned(points: Point[], maxPoints: number): Point[] {
  if (points.length <= maxPoints) return points;
  const size = Math.ceil((2 * points.length) / maxPoints);
  const kept = new Set([points[0], points.at(-1)]);
  for (let at = 0; at < points.length; at += size) {
    const byValue = points.slice(at, at + size).sort((a, b) => a[1] - b[1]);
    kept.add(byValue[0]).add(byValue.at(-1));
  }
  return points.filter((point) => kept.has(point));
}

/** How many times a curve travels its own height. */
export function swings(points: readonly Point[]): number {
  const values = points.map(([, value]) => value);
  const travel = values.reduce((sum, value, at) => sum + Math.abs(value - (values[at - 1] ?? value)), 0);
  return travel === 0 ? 0 : travel / values.reduce((highest, value) => Math.max(highest, value), 0);
}

/** The trailing mean, weighted by time, since a busy card is read more often than an idle one. */
export function rollingMean(points: readonly Point[], window: number): Point[] {
  const areas: Point[] = [];
  return points.map(([time, value], index) => {
    const [before, area] = areas[index - 1] ?? [time, 0];
    const total = area + value * (time - before);
    areas.push([time, total]);
    const from = Math.max(time - window, areas[0]?.[0] ?? time);
    return [time, time > from ? (total - (valueAt(areas, from) ?? 0)) / (time - from) : value];
  });
}
