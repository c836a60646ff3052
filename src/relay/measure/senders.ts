import { addressOf, isPost, modelOf, modelOperation } from '../../calls/conventions.ts';
import { isOwnHost } from '../../calls/own-host.ts';
import type { Server } from '../../calls/router.ts';
import { Router } from '../../calls/router.ts';
import type { Attributes, SpanRecord } from '../../calls/span.ts';
import { parseAddress } from '../../model/address.ts';

/** The library's rules take `localhost`, or no address at all, for this machine. In a relayed span it is its sender's. */
export class Senders {
  readonly #listed: readonly Server[];
  readonly #router: Router;

  constructor(servers: readonly Server[]) {
    this.#listed = servers;
    this.#router = new Router(servers);
  }

  /** The sender's host, if that is not this one. A Collector in between hides its address, but not its name. */
  foreignHostOf(resource: Attributes, peer: string | undefined): string | undefined {
    for (const given of [resource['host.name'], peer?.replace(/^::ffff:/, '')]) {
      const host = typeof given === 'string' ? parseAddress(given)?.host : undefined;
      if (host && host !== 'localhost' && !isOwnHost(host)) return host;
    }
    return undefined;
  }

  /** Whether work that a foreign sender does in its own process may be on these GPUs. */
  isListed(host: string): boolean {
    return this.#router.route({ address: { host, port: undefined } }).where === 'local';
  }

  /**
   * The span as this machine must read it.
   * @param witnessed a request beneath it will say where it went.
   */
  translate(span: SpanRecord, host: string, witnessed: boolean): SpanRecord {
    const { kind, attributes } = span;
    if (!modelOperation(attributes) && !isPost(kind, attributes)) return span;
    const address = addressOf(attributes);
    if (address ? address.host !== 'localhost' : witnessed) return span;
    const model = modelOf(attributes)?.toLowerCase();
    const meansHere = this.#listed.some((server) =>
      server.address
        ? server.address.host === address?.host && (server.address.port ?? address.port) === address.port
        : server.model?.toLowerCase() === model,
    );
    if (meansHere) return span;
    const theirs = { 'server.address': host, 'server.port': address?.port, 'url.full': undefined };
    return { ...span, attributes: { ...attributes, ...theirs } };
  }
}
