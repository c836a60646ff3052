import { VISIBILITY_FIELDS } from '../../backends/visibility.ts';
import { RANKS } from '../../model/ranks.ts';
import { ENERGY_SOURCES, PACES } from '../../model/reading.ts';
import { type ClientMessage, MAX_OPEN_CLAIMS, POLL_INTERVAL_LIMITS, type PollerMessage } from './messages.ts';

// Whoever can open the socket can send anything, so the poller checks every field before it uses one.

type Check = (value: unknown) => boolean;

const isRecord = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;
const optional =
  (check: Check): Check =>
  (value) =>
    value === undefined || check(value);
const between =
  (low: number, high: number): Check =>
  (value) =>
    typeof value === 'number' && value >= low && value <= high;
const text =
  (longest: number): Check =>
  (value) =>
    typeof value === 'string' && value.length <= longest;
const oneOf =
  (values: readonly unknown[]): Check =>
  (value) =>
    values.includes(value);
const list =
  (longest: number, check: Check): Check =>
  (value) =>
    Array.isArray(value) && value.length <= longest && value.every(check);

function shape(fields: Record<string, Check>): Check {
  const entries = Object.entries(fields);
  return (value) => isRecord(value) && entries.every(([key, check]) => check(value[key]));
}

const tuple =
  (...checks: Check[]): Check =>
  (value) =>
    Array.isArray(value) && checks.every((check, at) => check(value[at]));

const whole: Check = (value) => Number.isSafeInteger(value) && between(0, Infinity)(value);
const selectors = list(256, (value) => whole(value) || text(128)(value));

const hello = shape({
  type: oneOf(['hello']),
  speaks: optional(whole),
  devices: optional(selectors),
  ...Object.fromEntries(VISIBILITY_FIELDS.map((key) => [key, optional(text(8192))])),
  vendors: optional(list(16, text(64))),
  serverDevices: list(256, selectors),
  pollIntervalMillis: between(POLL_INTERVAL_LIMITS.low, POLL_INTERVAL_LIMITS.high),
  sources: list(ENERGY_SOURCES.length, oneOf(ENERGY_SOURCES)),
});

const pace = shape({ type: oneOf(['pace']), pace: oneOf(PACES) });

const queue = shape({ key: text(64), limit: between(1, Number.MAX_SAFE_INTEGER) });
const rank = oneOf(RANKS);
const time = Number.isFinite;
const weight = between(1e-6, 1e6);
const length = between(0, 1e7);
const prefill = shape({ id: whole, weight, millis: length, longestMillis: optional(length) });
const seat = shape({
  rank,
  group: whole,
  server: optional(text(64)),
  weight: optional(weight),
  queue: optional(queue),
  prefill: optional(prefill),
});
const count: Check = (value) => Number.isInteger(value) && between(-MAX_OPEN_CLAIMS, MAX_OPEN_CLAIMS)(value);
const late = shape({ time, uuid: text(128), late: list(10_000, tuple(time, time)) });
const figure = between(-1e10, 1e10);
const byUuid =
  (check: Check): Check =>
  (value) =>
    isRecord(value) && Object.values(value).every(check);
const claims = shape({
  type: oneOf(['claims']),
  changes: list(Infinity, shape({ id: whole, time, seat: optional(seat) })),
  sums: optional(list(Infinity, tuple(time, whole, rank, text(64), count, between(-1e11, 1e11)))),
  late: optional(list(256, late)),
  returned: optional(byUuid(figure)),
  returnedMillis: optional(byUuid(figure)),
  outstanding: optional(byUuid(shape({ joules: figure, millis: figure }))),
});

export function isClientMessage(value: unknown): value is ClientMessage {
  return claims(value) || pace(value) || hello(value);
}

const records = (fields: Record<string, Check>): Check => list(Infinity, shape(fields));
const texts = list(Infinity, text(Infinity));
const problem = shape({ code: text(Infinity), message: text(Infinity) });

/** The poller is believed, but whatever else writes to its stream must not pass for it. */
const FROM_POLLER: Record<PollerMessage['type'], Check> = {
  welcome: isRecord,
  inventory: shape({
    devices: records({ uuid: text(Infinity) }),
    groups: list(Infinity, texts),
    failed: texts,
    unopened: optional(records({ uuid: text(Infinity) })),
    warnings: list(Infinity, problem),
  }),
  tick: shape({ time, readings: records({ time, timing: isRecord }), elsewhere: optional(records({ time })) }),
  processes: shape({ lists: records({ uuid: text(Infinity), time, processes: optional(records({ pid: whole })) }) }),
  fatal: shape({ problem }),
};

export function isPollerMessage(value: unknown): value is PollerMessage {
  const type = isRecord(value) ? String(value.type) : '';
  return Object.hasOwn(FROM_POLLER, type) && FROM_POLLER[type as PollerMessage['type']](value);
}
