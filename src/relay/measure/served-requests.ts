import {
  addressOf,
  cachedTokensOf,
  inputTokensOf,
  modelOf,
  modelOperation,
  outputTokensOf,
} from '../../calls/conventions.ts';
import { Router } from '../../calls/router.ts';
import type { Rules } from '../../calls/rules.ts';
import type { SpanRecord } from '../../calls/span.ts';
import type { SpanNode } from '../../calls/span-node.ts';
import { clamp } from '../../model/numbers.ts';
import { type Kin, type Pending, SKEW_MILLIS } from './kin.ts';
import type { Lineage } from './lineage.ts';
import { PromptReading } from './prompt-reading.ts';

/** How many of one trace's requests are compared with a client's span. */
const COMPARED = 100;
/** A client's span ends within this time of its server's. */
const REPLY_MILLIS = 1000;

/** Ties the requests that servers report to their clients' spans, and puts them in the terms of `calls/`. */
export class ServedRequests {
  readonly #router: Router;
  readonly #lineage: Lineage;
  readonly #reading = new PromptReading();
  /** By trace: the requests that have a parent, until they end. */
  readonly #byTrace = new Map<string, Set<Pending>>();

  constructor(rules: Rules, lineage: Lineage) {
    this.#router = new Router(rules.servers);
    this.#lineage = lineage;
  }

  add(served: Pending): void {
    const { kin, traceId, request, record } = served;
    const { runsFrom = Infinity, firstTokenAt = -Infinity } = kin.facts ?? {};
    if (request) this.#reading.learn(request.batch, inputTokensOf(record.attributes) ?? 0, firstTokenAt - runsFrom);
    if (kin.parentKey ?? kin.parent) this.#byTrace.set(traceId, (this.#byTrace.get(traceId) ?? new Set()).add(served));
  }

  /**
   * A gateway that sends its spans elsewhere leaves a gap between a client's span and its server's. The client's is
   * then the request of its trace that lies inside it and ends with it.
   */
  findFor(client: Pending, ancestors: Kin[]): void {
    const apart = ({ start, end }: Pending): number => Math.abs(start - client.start) + Math.abs(end - client.end);
    let best: Pending | undefined;
    let compared = 0;
    for (const served of this.#byTrace.get(client.traceId) ?? []) {
      if (++compared > COMPARED) break;
      const taken = served.request?.client && !ancestors.includes(served.request.client.kin);
      if (taken || !fits(served, client) || (best && apart(best) <= apart(served))) continue;
      const above = this.#lineage.ancestorsOf(served.kin);
      if (!above.at(-1)?.arrived && !above.some(({ pending }) => pending?.role === 'call')) best = served;
    }
    if (!best?.request) return;
    best.request.client = client;
    client.kin.covered = true;
  }

  end(served: Pending): void {
    const { kin, traceId, request } = served;
    const inTrace = this.#byTrace.get(traceId);
    if (inTrace?.delete(served) && inTrace.size === 0) this.#byTrace.delete(traceId);
    const top = request?.client && this.#lineage.ancestorsOf(kin).at(-1);
    if (top && request.client) this.#lineage.adopt(top, request.client.kin);
  }

  /** @param parent an open call around it is the one that is counted, and this is then only a step of that. */
  recordOf(served: Pending, ancestors: Kin[], parent: SpanNode | undefined): SpanRecord {
    const { record, resource, kin, start, end, request = { batch: '', offset: 0 } } = served;
    const callers = [...ancestors.map(({ pending }) => pending), request.client];
    const clients = callers.flatMap((caller) => (caller?.role === 'call' ? [caller.record.attributes] : []));
    const first = <T>(read: (attributes: SpanRecord['attributes']) => T | undefined): T | undefined =>
      [record.attributes, resource, ...clients].map(read).find((value) => value !== undefined);
    const model = kin.facts?.model ?? first(modelOf);
    const isStep = parent?.work?.kind === 'model';
    const within = (time: number | undefined, from: number): number | undefined =>
      time === undefined ? undefined : clamp(time + request.offset, from, end);
    const runsFrom = within(kin.facts?.runsFrom, start) ?? start;
    const until = within(kin.facts?.firstTokenAt, runsFrom);
    const uncached = Math.max(0, (first(inputTokensOf) ?? 0) - (first(cachedTokensOf) ?? 0));
    const weight = this.#reading.weightOf(request.batch, uncached, (until ?? runsFrom) - runsFrom);
    const addresses = [...clients.map(addressOf), undefined];
    return {
      name: record.name,
      kind: record.kind,
      status: record.status,
      attributes: {
        ...record.attributes,
        'gen_ai.request.model': model,
        'gen_ai.operation.name': isStep ? undefined : first(modelOperation),
      },
      served: {
        server: request.batch,
        group: addresses.map((address) => this.#router.route({ address, model }).group).find(Boolean),
        runsFrom,
        prefill: until === undefined ? undefined : { until, weight },
      },
    };
  }
}

function fits(served: Pending, client: Pending): boolean {
  const [given, got] = [outputTokensOf(served.record.attributes), outputTokensOf(client.record.attributes)];
  const inside = served.start > client.start - SKEW_MILLIS && served.end < client.end + SKEW_MILLIS;
  return inside && client.end - served.end < REPLY_MILLIS && (given ?? got) === (got ?? given);
}
