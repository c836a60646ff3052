import type { Subtree } from '../../calls/attributes.ts';
import type { Attributes, SpanRecord } from '../../calls/span.ts';
import type { SpanNode } from '../../calls/span-node.ts';
import type { Facts } from './model-servers.ts';

/** How far apart two machines' clocks are taken to be, at most. */
export const SKEW_MILLIS = 250;

/** A span's place in its trace. It exists from the moment that it or a child of it arrives. */
export class Kin {
  /** Empty for a span with no id, which nothing can refer to. */
  readonly key: string;
  arrived = false;
  parentKey: string | undefined;
  /** Set only once something at or beneath it matters, so that a span which passes through costs little. */
  parent: Kin | undefined;
  /** Its values of `metricAttributes`. */
  labels: Attributes | undefined;
  isTool = false;
  /** A span beneath it stands for the same request. */
  covered = false;
  /** When the last HTTP request at or beneath it was made. */
  lastRequestAt: number | undefined;
  facts: Facts | undefined;
  /** Of the calls at or beneath it. */
  total: Subtree | undefined;
  /** How many things at or beneath it are still to be done. */
  waits = 0;
  /** While it is on its way through `calls/`. */
  pending: Pending | undefined;
  /** While it is held. */
  release: (() => void) | undefined;
  /** Once it has been held: tells the same span from another that reuses its id. */
  stamp: number | undefined;

  constructor(key: string) {
    this.key = key;
  }
}

/** A span that `calls/` is to hear of. Times are on the monotonic clock. */
export interface Pending {
  kin: Kin;
  traceId: string;
  record: SpanRecord;
  resource: Attributes;
  start: number;
  end: number;
  /**
   * - `served`: a model server's span for a whole request.
   * - `call`: a client's span for a model call, or its request.
   * - `marked`: other work, by its name or the `spans` option.
   * - `witness`: any other POST, which only says where the work above it runs.
   */
  role: 'served' | 'call' | 'marked' | 'witness';
  /** For a server's request: its batch, what to add to a time since the epoch, and its client if only times say so. */
  request?: { batch: string; offset: number; client?: Pending };
  foreignHost?: string;
  started?: boolean;
  node?: SpanNode;
  /** Called once, with no node if another span stands for its work. */
  onDone(node: SpanNode | undefined): void;
}
