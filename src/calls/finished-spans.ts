/** Spans are stamped at different places, so one that ended inside another may seem to outlast it by this much. */
const SLACK_MILLIS = 5;

export interface FinishedSpan {
  start: number;
  end: number;
  parent?: FinishedSpan;
}

export interface Step<Span> {
  time: number;
  span: Span;
  starts: boolean;
}

/**
 * The starts and ends of spans that are already over, in the order in which they would have been seen live.
 * @param spans in order of start, with parents first. Each must have some length.
 */
export function stepsOf<Span extends FinishedSpan>(spans: readonly Span[]): Step<Span>[] {
  const ends = new Map<FinishedSpan, number>();
  const steps = spans.toReversed().map((span): Step<Span> => {
    const { start, parent } = span;
    const time = ends.get(span) ?? span.end;
    if (parent && time > parent.end && time - parent.end < Math.min(SLACK_MILLIS, parent.end - start)) {
      ends.set(parent, Math.max(time, ends.get(parent) ?? time));
    }
    return { time, span, starts: false };
  });
  for (const span of spans) steps.push({ time: span.start, span, starts: true });
  // The sort is stable: at one moment the inner spans end first, and then others start.
  return steps.sort((a, b) => a.time - b.time);
}
