import { resolve } from 'node:path';
import { inspect } from 'node:util';
import { PCI_ADDRESS } from '../backends/naming.ts';
import type { DeviceSelector } from '../poller/protocol/messages.ts';

/** Checks one option's value and gives its clean form. `name` is for the error. */
export type Parser<T> = (value: unknown, name: string) => T;

export function reject(name: string, accepts: string, value: unknown): never {
  // The message is logged, and a URL may hold a password.
  const shown = inspect(value, { depth: 1, breakLength: Infinity }).replace(/[^\s'"`]+@/g, '***@');
  throw new TypeError(`${name} must be ${accepts}, not ${shown}`);
}

export const boolean: Parser<boolean> = (value, name) =>
  typeof value === 'boolean' ? value : reject(name, 'true or false', value);

export const text: Parser<string> = (value, name) =>
  (typeof value === 'string' && value.trim()) || reject(name, 'a non-empty string', value);

export const path: Parser<string> = (value, name) => {
  const given = text(value, name);
  // A bare file name is left for the system's loader to search for.
  return /[\\/]/.test(given) ? resolve(given) : given;
};

export function number(low: number, high: number, accepts: string): Parser<number> {
  return (value, name) =>
    typeof value === 'number' && value >= low && value <= high ? value : reject(name, accepts, value);
}

export function oneOf<T extends string>(choices: readonly T[], orElse = ''): Parser<T> {
  return (value, name) =>
    choices.find((choice) => typeof value === 'string' && choice === value.trim().toLowerCase()) ??
    reject(name, `one of ${choices.map((choice) => `'${choice}'`).join(', ')}${orElse}`, value);
}

export function list<T>(item: Parser<T>, accepts: string, longest: number): Parser<T[]> {
  return (value, name) => {
    if (!Array.isArray(value)) reject(name, `an array of ${accepts}`, value);
    if (value.length > longest) reject(name, `at most ${longest} long`, value.length);
    return Array.from(value, (entry, index) => item(entry, `${name}[${index}]`));
  };
}

export function withMethod<T>(method: string, accepts: string): Parser<T> {
  return (value, name) => (typeof Object(value)[method] === 'function' ? (value as T) : reject(name, accepts, value));
}

export type Parsers<T> = { [K in keyof T]-?: Parser<Exclude<T[K], undefined>> };

/** An object whose fields are all optional. A field that it does not know is most likely a typing error. */
export function fields<T>(parsers: Parsers<T>): Parser<Partial<T>> {
  const known = Object.keys(parsers) as (keyof T & string)[];
  return (value, name) => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) {
      reject(name || 'the options', `an object with any of ${known.join(', ')}`, value);
    }
    const parsed: Partial<T> = {};
    for (const [key, given] of Object.entries(value)) {
      const field = known.find((candidate) => candidate === key);
      const full = name ? `${name}.${key}` : key;
      if (!field) throw new TypeError(`${full} is not an option; the options are ${known.join(', ')}`);
      if (given !== undefined) parsed[field] = parsers[field](given, full);
    }
    return parsed;
  };
}

const device: Parser<DeviceSelector> = (value, name) => {
  const given = typeof value === 'string' ? value.trim() : value;
  if ((typeof given === 'number' || typeof given === 'string') && /^\d{1,4}$/.test(String(given))) return Number(given);
  if (typeof given === 'string' && (/^(GPU|MIG)-[\w/:.-]{1,120}$/i.test(given) || PCI_ADDRESS.test(given)))
    return given;
  return reject(name, "an index, a UUID such as 'GPU-5d3c' or a PCI address", value);
};

export const devices: Parser<DeviceSelector[]> = list(device, 'indices, UUIDs or PCI addresses', 256);
