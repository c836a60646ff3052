// When a span started and ended, on the monotonic clock. Its own times are the caller's to choose, and come from the
// wall clock or, through hrTime(), from one that stands still while the machine sleeps.
import type { HrTime } from '@opentelemetry/api';
import type { RecordedSpan } from './internals.ts';

/** A span's own times are whole milliseconds apart from ours, or a few on a busy thread. */
const BACKDATED_MILLIS = 5;

const millisOf = (time: HrTime): number => time[0] * 1000 + time[1] / 1e6;
const hrNow = (): number => performance.timeOrigin + performance.now();

/** How long ago a stamp was taken, by the clock that puts it nearest before the present. */
function ageOf(stamp: HrTime): number {
  const millis = millisOf(stamp);
  const byWall = Date.now() - millis;
  if (Math.abs(byWall) <= BACKDATED_MILLIS) return 0;
  // Only the wall clock gives whole milliseconds.
  const byHrTime = stamp[1] % 1e6 === 0 ? byWall : hrNow() - millis;
  const age = byHrTime >= -BACKDATED_MILLIS && (byHrTime < byWall || byWall < 0) ? byHrTime : byWall;
  return age > BACKDATED_MILLIS ? age : 0;
}

export function startOf(span: RecordedSpan, now: number): number {
  return now - ageOf(span.startTime);
}

/** Either clock may have jumped meanwhile, so the end is backdated only if its stamp and its duration both say so. */
export function endOf({ startTime, endTime }: RecordedSpan, start: number, now: number): number {
  const millis = millisOf(endTime) - millisOf(startTime);
  const given = start + Math.max(0, millis);
  if (now - given <= BACKDATED_MILLIS) return now;
  // An SDK moves an end that lies before the start up to it, which is what becomes of hrTime() after a sleep.
  if (millis <= 0 && hrNow() < millisOf(startTime)) return now;
  return Math.max(given, now - ageOf(endTime));
}
