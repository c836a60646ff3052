import { resolve } from 'node:path';
import { types } from 'node:util';
import type { TracerProvider } from '@opentelemetry/api';
import { VENDORS } from '../backends/backend.ts';
import type { Server } from '../calls/router.ts';
import { parseAddress } from '../model/address.ts';
import { ENERGY_SOURCES } from '../model/reading.ts';
import type { OtlpOptions, Settings, SpanPredicate } from '../otel/settings.ts';
import { MAX_SOCKET_PATH_BYTES } from '../poller/client/user-socket.ts';
import { POLL_INTERVAL_LIMITS } from '../poller/protocol/messages.ts';
import * as parse from './parsers.ts';

export const DEFAULTS: Settings = {
  spans: 'inference',
  servers: [],
  allocation: 'work',
  awaitStreamsMillis: 0,
  deviceMetrics: true,
  metricAttributes: [],
  energySource: 'auto',
  otlp: false,
  simulate: false,
};

/** Work that is open for longer is taken to have leaked. */
const MAX_AWAIT_MILLIS = 600_000;
const tracerProvider = parse.withMethod<TracerProvider>('getTracer', 'a TracerProvider, or an array of them');
const amount = parse.number(0, Number.MAX_SAFE_INTEGER, 'a number, 0 or more');
const { low, high } = POLL_INTERVAL_LIMITS;

/** A bare port or a mistyped scheme would pass for a host name, and then match no call. */
const NOT_A_HOST = /^(\d+|https?)$/;

const serverFields = parse.fields<Server>({
  address: (value, name) => {
    const address = parseAddress(parse.text(value, name));
    const usable = address && !NOT_A_HOST.test(address.host) && address.port !== 0;
    return usable ? address : parse.reject(name, "'host', 'host:port' or a URL", value);
  },
  model: parse.text,
  devices: (value, name) => {
    const devices = parse.devices(value, name);
    return devices.length > 0 ? devices : parse.reject(name, 'one GPU or more', value);
  },
  maxConcurrent: (value, name) =>
    value === Infinity || (Number.isSafeInteger(value) && Number(value) >= 1)
      ? Number(value)
      : parse.reject(name, 'a whole number, 1 or more', value),
  local: parse.boolean,
});

const server: parse.Parser<Server> = (value, name) => {
  const parsed = serverFields(value, name);
  return parsed.address || parsed.model ? parsed : parse.reject(name, 'an object with an address or a model', value);
};

const otlpFields = parse.fields<OtlpOptions>({
  endpoint: (value, name) => {
    const url = parse.text(value, name);
    return /^https?:\/\//i.test(url) && URL.canParse(url) ? url : parse.reject(name, 'an http or https URL', value);
  },
  headers: (value, name) => {
    // A Map or Headers has no entries that the exporter would see.
    const plain = typeof value === 'object' && value !== null && !(Symbol.iterator in value);
    // Headers hold secrets, so the error does not repeat them.
    if (!plain || !Object.values(value).every((one) => typeof one === 'string')) {
      throw new TypeError(`${name} must be a plain object of strings`);
    }
    return value as Record<string, string>;
  },
  protocol: parse.oneOf(['http/protobuf', 'http/json']),
});

const socketPath: parse.Parser<string | false> = (value, name) => {
  if (value === false) return false;
  if (typeof value !== 'string' || !value.trim()) parse.reject(name, 'a path or false', value);
  const path = resolve(value.trim());
  const fits = Buffer.byteLength(path) <= MAX_SOCKET_PATH_BYTES;
  return fits ? path : parse.reject(name, `a path of at most ${MAX_SOCKET_PATH_BYTES} bytes`, path);
};

export const PARSERS: parse.Parsers<Settings> = {
  spans: (value, name) => {
    if (typeof value !== 'function') return parse.oneOf(['inference', 'all'], ' or a function')(value, name);
    // Its promise would count as a yes for every span, and its errors would be unhandled rejections.
    return types.isAsyncFunction(value) ? parse.reject(name, 'synchronous', value) : (value as SpanPredicate);
  },
  devices: parse.devices,
  servers: parse.list(server, '{ address, model, devices, maxConcurrent, local }', 256),
  allocation: parse.oneOf(['work', 'time']),
  awaitStreamsMillis: parse.number(0, MAX_AWAIT_MILLIS, `a number from 0 to ${MAX_AWAIT_MILLIS}`),
  deviceMetrics: parse.boolean,
  metricAttributes: parse.list(parse.text, 'attribute keys', 16),
  pollIntervalMillis: parse.number(low, high, `a number from ${low} to ${high}`),
  energySource: parse.oneOf(['auto', ...ENERGY_SOURCES]),
  idleWatts: amount,
  pricePerKwh: amount,
  pricePerGpuHour: amount,
  gramsCo2PerKwh: amount,
  otlp: (value, name) => {
    if (typeof value === 'boolean') return value && {};
    if (typeof value !== 'object') parse.reject(name, 'true, false or { endpoint, headers, protocol }', value);
    return otlpFields(value, name);
  },
  simulate: parse.boolean,
  socketPath,
  libraryPath: parse.path,
  vendors: (value, name) => {
    const vendors = parse.list(parse.oneOf(VENDORS), 'vendors', 16)(value, name);
    return vendors.length > 0 ? vendors : parse.reject(name, 'one vendor or more', value);
  },
  sysfsPath: (value, name) => resolve(parse.text(value, name)),
  tracerProvider: (value, name) => {
    if (!Array.isArray(value)) return tracerProvider(value, name);
    const providers = parse.list(tracerProvider, 'tracer providers', 16)(value, name);
    return providers.length > 0 ? providers : parse.reject(name, 'one TracerProvider or more', value);
  },
  meterProvider: parse.withMethod('getMeter', 'a MeterProvider'),
};

/** Throws a TypeError that names the first wrong option and what it accepts. */
export function parseOptions(options: unknown): Partial<Settings> {
  return parse.fields(PARSERS)(options, '');
}
