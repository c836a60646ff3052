export type Point = [seconds: number, value: number];

/** Interpolated. Nothing beyond the ends of the curve. */
function valueAt(points: readonly Point[], time: number): number | undefined {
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
