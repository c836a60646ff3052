import { RANKS } from '../../ledger/terms.ts';
import { ENERGY_SOURCES } from '../../model/reading.ts';
import { type ClientMessage, POLL_INTERVAL_LIMITS } from './messages.ts';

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

const whole: Check = (value) => Number.isSafeInteger(value) && between(0, Infinity)(value);
const selectors = list(256, (value) => whole(value) || text(128)(value));

const hello = shape({
  type: oneOf(['hello']),
  devices: optional(selectors),
  cudaVisibleDevices: optional(text(8192)),
  cudaDeviceOrder: optional(text(64)),
  serverDevices: list(256, selectors),
  pollIntervalMillis: between(POLL_INTERVAL_LIMITS.low, POLL_INTERVAL_LIMITS.high),
  sources: list(ENERGY_SOURCES.length, oneOf(ENERGY_SOURCES)),
});

const queue = shape({ key: text(64), limit: between(1, Number.MAX_SAFE_INTEGER) });
const seat = shape({ rank: oneOf(RANKS), group: whole, queue: optional(queue) });
const claims = shape({
  type: oneOf(['claims']),
  changes: list(Infinity, shape({ id: whole, time: Number.isFinite, seat: optional(seat) })),
  returned: optional((value) => isRecord(value) && Object.values(value).every(between(-1e10, 1e10))),
});

export function isClientMessage(value: unknown): value is ClientMessage {
  return claims(value) || hello(value);
}
