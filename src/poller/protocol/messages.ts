import type { Readable } from 'node:stream';
import type { BackendOptions, Vendors } from '../../backends/backend.ts';
import type { Visibility } from '../../backends/visibility.ts';
import type { Elsewhere } from '../../ledger/terms.ts';
import type { Problem } from '../../model/problems.ts';
import type { ProcessList } from '../../model/processes.ts';
import type { DeviceInfo, EnergySource, Pace, Reading } from '../../model/reading.ts';
import type { ClaimsMessage, Returned } from './claims.ts';

// The messages between an application and the poller: one JSON object a line, over any stream.

/** What every peer must speak. Raising it shuts out 0.1.0, so an addition goes under `speaks` instead. */
export const PROTOCOL_VERSION = 1;
/** The latest that this release speaks. Two peers use the lower of theirs. 2 added sums, weights, late claims and paces. */
export const LATEST_PROTOCOL = 2;
/** Of one process. */
export const MAX_OPEN_CLAIMS = 50_000;
/** The poller speaks at least this often. */
export const HEARTBEAT_MILLIS = 250;
/** The descriptor on which a poller meets the process that started it. The CUDA stub prints to stdout. */
export const STREAM_FD = 3;
export const DEFAULT_POLL_MILLIS = 50;
export const POLL_INTERVAL_LIMITS = { low: 5, high: 1000 };

/** An index, a PCI address, or a UUID or the start of one. */
export type DeviceSelector = number | string;

/** What one process wants read. */
export interface Interest extends Visibility {
  /** Group 0. Without it, what its environment allows. */
  devices?: DeviceSelector[];
  /** It sees no other vendor's cards, and counts only these. */
  vendors?: Vendors;
  /** Groups 1 and up. */
  serverDevices: DeviceSelector[][];
  pollIntervalMillis: number;
  sources: readonly EnergySource[];
  /** It shows who is on its GPUs. */
  processes?: boolean;
  /** It is a relay, which settles too late for others to be told of its claims. */
  settlesLate?: boolean;
}

/** Protocol 1 refuses a source that it does not know, so the power ring is asked for apart. */
export type Hello = { type: 'hello'; protocol: number; speaks?: number; powerSamples?: boolean } & Interest;

export function helloOf({ sources, ...interest }: Interest): Hello {
  return {
    type: 'hello',
    protocol: PROTOCOL_VERSION,
    speaks: LATEST_PROTOCOL,
    ...interest,
    sources: sources.filter((source) => source !== 'power_samples'),
    powerSamples: sources.includes('power_samples'),
  };
}

export function interestOf(hello: Hello): Interest {
  return hello.powerSamples ? { ...hello, sources: [...hello.sources, 'power_samples'] } : hello;
}

export interface Inventory {
  /** All that will be read for this process. */
  devices: DeviceInfo[];
  /** By group, the UUIDs that a claim takes. */
  groups: string[][];
  /** Those of `devices` that cannot be read just now. */
  failed: string[];
  /** Cards that are counted and have never opened, so that little is known of them. */
  unopened?: DeviceInfo[];
  /** Each holds until an inventory comes without it. */
  warnings: Problem[];
  /** Why there is nothing to read, if there is not. */
  reason?: Problem;
  libraryPath?: string;
}

export interface Tick extends Returned {
  /** Other processes' claims are complete up to here. */
  time: number;
  readings: Reading[];
  elsewhere?: Elsewhere[];
  /** Other processes are on these GPUs. `silent`: some may not report their late claims. */
  company?: 'reporting' | 'silent';
  /** A relay is on these GPUs. */
  relayed?: boolean;
}

export type ClientMessage = Hello | ClaimsMessage | { type: 'pace'; pace: Pace; working?: boolean };

export type PollerMessage =
  | { type: 'welcome'; protocol: number; speaks?: number; pid: number; token: string; time: number }
  | ({ type: 'inventory' } & Inventory)
  | ({ type: 'tick' } & Tick)
  /** Only to those who asked. */
  | { type: 'processes'; lists: ProcessList[] }
  /** The poller is about to exit. */
  | { type: 'fatal'; problem: Problem };

/** How a poller is started. It is the process's only argument. */
export interface PollerConfig extends BackendOptions {
  /** Tells this poller from whatever else may come to have its pid. */
  token: string;
  socketPath?: string;
  /** Removed once the socket is up. */
  lockPath?: string;
  /** Given for `otel-gpu serve`, whose poller ends with it whoever else is connected. */
  hostSocketMode?: number;
  /** The last poller died, so each card is first tried in a process of its own. */
  careful?: boolean;
  /** Makes this such a trial. */
  onlyIndex?: number;
  /** How long one call may take while the driver and the cards are being opened. */
  patienceMillis: number;
  /** And the very first call, which wakes every card, if that may take longer. */
  startMillis?: number;
}

export function encode(message: ClientMessage | PollerMessage): string {
  return `${JSON.stringify(message)}\n`;
}

/** The peer sent what no release would. Any other error from a handler is a bug of our own. */
export class GarbageError extends Error {}

function parse(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    throw new GarbageError('not JSON');
  }
}

/** Reads until the stream is destroyed. `onError` hears of garbage, and of whatever else `onMessage` throws. */
export function readMessages(
  stream: Readable,
  maxLength: number,
  onMessage: (message: unknown, length: number) => void,
  onError: (error: unknown) => void,
): void {
  let rest = '';
  stream.setEncoding('utf8').on('data', (chunk: string) => {
    const lines = chunk.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    if (rest.length > maxLength) onError(new GarbageError('line too long'));
    for (const line of lines) {
      try {
        if (!stream.destroyed) onMessage(parse(line), line.length);
      } catch (error) {
        onError(error);
      }
    }
  });
}
