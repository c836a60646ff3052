// What the files' values must look like, so that a damaged or edited one is named and not misread.
import { ENERGY_SOURCES } from '../model/reading.ts';
import type { Note } from './format.ts';
import type { Stage } from './run.ts';

/** Gives the path to the first part that is wrong, `''` for the value itself, or `undefined` if all is well. */
export type Shape = (value: unknown) => string | undefined;

const is =
  (check: (value: unknown) => boolean): Shape =>
  (value) =>
    check(value) ? undefined : '';
const text = is((value) => typeof value === 'string');
const number = is(Number.isFinite);
const flag = is((value) => typeof value === 'boolean');
const oneOf = (...choices: unknown[]): Shape => is((value) => choices.includes(value));
const optional =
  (shape: Shape): Shape =>
  (value) =>
    value === undefined ? undefined : shape(value);

const fields =
  (shapes: Record<string, Shape>): Shape =>
  (value) => {
    if (typeof value !== 'object' || value === null) return '';
    for (const [key, shape] of Object.entries(shapes)) {
      const wrong = shape(Reflect.get(value, key));
      if (wrong !== undefined) return wrong ? `${key}.${wrong}` : key;
    }
    return undefined;
  };
const each =
  (shape: Shape): Shape =>
  (value) =>
    fields(Object.fromEntries(Object.keys(Object(value)).map((key) => [key, shape])))(value);
const list =
  (shape: Shape): Shape =>
  (value) =>
    Array.isArray(value) ? each(shape)(value) : '';

const DEVICE = { index: number, uuid: text, name: text };
const PROBLEM = fields({ code: text, message: text });
const ABOUT = { startedAt: text, command: list(text), label: optional(text), parameters: each(text), simulated: flag };
const SERVER = fields({
  address: optional(fields({ host: text, port: optional(number) })),
  model: optional(text),
  maxConcurrent: optional(number),
  local: optional(flag),
});
const WIRE = fields({
  bytes: optional(number),
  headersAt: optional(number),
  firstByteAt: optional(number),
  sized: optional(flag),
});
const SPAN = {
  id: text,
  role: optional(oneOf('inference', 'request', 'other')),
  attributes: optional(fields({})),
  wire: optional(WIRE),
};
const FIGURE_FIELDS: Record<Exclude<keyof Stage, 'name' | 'inference'>, Shape> = {
  seconds: number,
  count: optional(number),
  timeShare: optional(number),
  busySeconds: optional(number),
  joules: optional(number),
  subtreeJoules: optional(number),
  aboveIdleJoules: optional(number),
  prefillJoules: optional(number),
  decodeJoules: optional(number),
  meanWatts: optional(number),
  peakWatts: optional(number),
  smUtilization: optional(number),
  memoryUtilization: optional(number),
  peakMemoryBytes: optional(number),
  tokens: optional(number),
  tokensPerSecond: optional(number),
  joulesPerToken: optional(number),
  memoryBytesPerToken: optional(number),
  medianSeconds: optional(number),
  p95Seconds: optional(number),
  medianJoules: optional(number),
  p95Joules: optional(number),
};

export const headerShape = fields({ ...ABOUT, time: number, pollIntervalMillis: number });

const NOTES: Record<Note['type'], Shape> = {
  device: fields({ device: fields({ ...DEVICE, averageWindowMillis: number }) }),
  phase: fields({ phase: oneOf('baseline', 'command', 'cooldown', 'end'), exitCode: optional(number) }),
  warning: fields({ warning: PROBLEM }),
  mark: fields({ name: text, tokens: optional(number) }),
  span: fields({ ...SPAN, parent: optional(text), kind: optional(number), marked: optional(flag) }),
  servers: fields({ servers: list(SERVER) }),
  span_end: fields({ ...SPAN, tokens: optional(number) }),
};
const anyNote = fields({ type: oneOf(...Object.keys(NOTES)), time: number });

export const noteShape: Shape = (value) => anyNote(value) ?? NOTES[(value as Note).type](value);

export const runShape = fields({
  ...ABOUT,
  complete: flag,
  missingSeconds: optional(number),
  exitCode: optional(number),
  devices: list(fields(DEVICE)),
  energySource: optional(oneOf(...ENERGY_SOURCES)),
  baseline: optional(fields({ seconds: number, watts: optional(number) })),
  total: fields(FIGURE_FIELDS),
  outside: fields({ seconds: number, joules: optional(number) }),
  stages: list(fields({ ...FIGURE_FIELDS, name: text })),
  warnings: list(PROBLEM),
});
