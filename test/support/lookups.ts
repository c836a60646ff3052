/** Finds spans and metric points in two lists that grow as they are exported. */
export function lookups<Span extends { name: string }, Point extends { name: string; attributes: object }>(
  spans: Span[],
  points: Point[],
) {
  /** Every exported point of a metric that has these attributes, oldest first. */
  const series = (name: string, attributes = {}) =>
    points.filter(
      (point) =>
        point.name === name && Object.entries(attributes).every(([key, value]) => point.attributes[key] === value),
    );

  return {
    spans,
    points,
    series,
    /** The latest such point. */
    metric: (name: string, attributes = {}) => series(name, attributes).at(-1),
    /** Throws unless exactly one span of this name has arrived. */
    span(name: string) {
      const found = spans.filter((span) => span.name === name);
      if (found.length === 1) return found[0];
      const names = [...new Set(spans.map((span) => span.name))].join(', ');
      throw new Error(`Expected one span named "${name}", but got ${found.length}. Names received: ${names}`);
    },
  };
}
