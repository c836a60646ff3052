import type { QueueRule } from '../ledger/terms.ts';
import type { Address } from '../model/address.ts';
import type { DeviceSelector } from '../poller/protocol/messages.ts';
import { isOllama, mayRunInProcess, plainModel } from './conventions.ts';
import { isOwnHost } from './own-host.ts';

/** An entry of the `servers` option. */
export interface Server {
  address?: Address;
  model?: string;
  devices?: DeviceSelector[];
  maxConcurrent?: number;
  local?: boolean;
}

/** What is known of a call to a model. */
export interface Call {
  address?: Address;
  provider?: string;
  model?: string;
  ollamaPath?: boolean;
}

export interface Route {
  /** `unknown`: the provider's name is also used for local servers, and no address has been seen. */
  where: 'local' | 'remote' | 'unknown';
  group: number;
  /** Opaque. */
  server?: string;
  queue?: QueueRule;
  /** The name of its queue, if that queue's limit is only assumed. */
  presumed?: string;
  /** It is remote, but looks as if it might be a container on this machine. */
  nearby?: boolean;
  /** It is local, and in `servers`. */
  listed?: boolean;
}

const MAX_PROVEN_LIMITS = 1000;
const OLLAMA_PORT = 11434;
/** Ollama reads only the tag, after the last colon. */
const CLOUD_MODEL = /:([^:/]*-)?cloud$/;
const PRIVATE_IPV4 =
  /^(10|192\.168|172\.(1[6-9]|2\d|3[01])|169\.254|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7]))(\.\d+){2,3}$/;
const PRIVATE_NAME = /^(f[cd][\da-f]{2}:|fe80:|[^.:]+$)|\.(local|internal|lan|svc|home\.arpa)$/;

/** The GPUs of claim groups 1 and up. */
export function serverDevices(servers: readonly Server[]): DeviceSelector[][] {
  return servers.flatMap(({ devices }) => (devices ? [devices] : []));
}

/** Decides whether a call runs on this machine and, if so, on which GPUs and in which queue. */
export class Router {
  readonly #servers: readonly (Server & { group: number })[];
  readonly #isThisHost: (host: string) => boolean;
  /** By the name of a queue: how many calls it has been seen to run at once. */
  readonly #provenLimits = new Map<string, number>();
  #last: { call: Call; route: Route } | undefined;

  constructor(servers: readonly Server[], isThisHost = isOwnHost) {
    this.#isThisHost = (host) => host === 'localhost' || isThisHost(host);
    let groups = 0;
    const listed = servers.map((server) => ({
      ...server,
      model: server.model && plainModel(server.model).toLowerCase(),
      group: server.devices ? ++groups : 0,
    }));
    const detail = ({ address, model }: Server): number =>
      (model ? 4 : 0) + (address ? 2 : 0) + (address?.port ? 1 : 0);
    this.#servers = listed.sort((a, b) => detail(b) - detail(a));
  }

  raiseLimit(queue: string, limit: number): void {
    if (this.#provenLimits.size >= MAX_PROVEN_LIMITS) this.#provenLimits.clear();
    this.#provenLimits.set(queue, Math.max(limit, this.#provenLimits.get(queue) ?? 1));
    this.#last = undefined;
  }

  /** One call is routed several times, and the next is often its like. */
  route(call: Call): Route {
    if (!this.#last || !sameCall(call, this.#last.call)) this.#last = { call, route: this.#find(call) };
    return this.#last.route;
  }

  #find(call: Call): Route {
    const { address, provider } = call;
    const model = call.model?.toLowerCase();
    if (model && CLOUD_MODEL.test(model)) return { where: 'remote', group: 0 };
    const atAddress = (server: Server): boolean => this.#isAt(server, address);
    if (address && !this.#isThisHost(address.host) && !this.#servers.some(atAddress)) {
      return { where: 'remote', group: 0, nearby: PRIVATE_IPV4.test(address.host) || PRIVATE_NAME.test(address.host) };
    }
    const matching = this.#servers.filter((server) =>
      server.model ? server.model === model && (!address || !server.address || atAddress(server)) : atAddress(server),
    );
    if (matching[0]?.local === false) return { where: 'remote', group: 0 };
    if (!address && provider && !isOllama(provider) && !mayRunInProcess(provider) && matching.length === 0)
      return { where: 'unknown', group: 0 };
    return {
      where: 'local',
      listed: matching.length > 0 || this.#servers.some((server) => server.local !== false && atAddress(server)),
      group: matching.find(({ group }) => group > 0)?.group ?? 0,
      server: address && opaque(`${address.host}:${address.port}`),
      ...this.#queueOf(call, model, matching),
    };
  }

  #isAt({ address: listed }: Server, address: Address | undefined): boolean {
    if (!listed || !address || (listed.port !== undefined && listed.port !== (address.port ?? listed.port)))
      return false;
    return listed.host === address.host || (this.#isThisHost(listed.host) && this.#isThisHost(address.host));
  }

  #queueOf({ address, provider, ollamaPath }: Call, model: string | undefined, matching: Server[]): Partial<Route> {
    const listed = matching.find(({ maxConcurrent }) => maxConcurrent !== undefined);
    if ((listed?.maxConcurrent ?? 0) >= Number.MAX_SAFE_INTEGER) return {};
    if (listed?.maxConcurrent)
      return { queue: queueRule(queueName(listed.address, listed.model), listed.maxConcurrent) };
    if (!ollamaPath && address?.port !== OLLAMA_PORT && !isOllama(provider)) return {};
    const presumed = queueName(address ?? { host: 'localhost', port: OLLAMA_PORT }, model);
    return { presumed, queue: queueRule(presumed, this.#provenLimits.get(presumed) ?? 1) };
  }
}

function sameCall(a: Call, b: Call): boolean {
  const sameAddress = a.address?.host === b.address?.host && a.address?.port === b.address?.port;
  return sameAddress && a.model === b.model && a.provider === b.provider && a.ollamaPath === b.ollamaPath;
}

function queueName(address: Address | undefined, model: string | undefined): string {
  return `${address?.host}:${address?.port}/${model}`;
}

/** Processes of every release must arrive at the same key. */
function queueRule(name: string, limit: number): QueueRule {
  return { key: opaque(`${name}/${limit}`), limit };
}

/** What goes to other processes is a hash (two lanes of FNV-1a), and names neither server nor model. */
function opaque(name: string): string {
  let first = 0x811c9dc5;
  let second = 0x9e3779b9;
  for (let at = 0; at < name.length; at++) {
    first = Math.imul(first ^ name.charCodeAt(at), 0x01000193);
    second = Math.imul(second ^ name.charCodeAt(name.length - 1 - at), 0x01000193);
  }
  return `${(first >>> 0).toString(36)}-${(second >>> 0).toString(36)}`;
}
