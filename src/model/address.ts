export interface Address {
  /** Lower case, and without brackets. Every name for loopback becomes `localhost`. */
  host: string;
  port: number | undefined;
}

const LOOPBACK = /^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|::1?|::ffff:7f[\da-f]{2}:[\da-f]+)$/;
const DEFAULT_PORTS: Record<string, number> = { 'http:': 80, 'https:': 443 };

/** Reads `host`, `host:port`, a bare IPv6 address or a URL. */
export function parseAddress(text: string): Address | undefined {
  const trimmed = text.trim();
  const bareIpv6 = /^[\da-f.]*:[\da-f.]*:[\da-f:.]*$/i.test(trimmed);
  // The made-up scheme has no default port, which the parser would swallow.
  const url = trimmed.includes('://') ? trimmed : `host://${bareIpv6 ? `[${trimmed}]` : trimmed}`;
  if (!URL.canParse(url)) return undefined;
  const { hostname, port, protocol } = new URL(url);
  const host = hostname.toLowerCase().replace(/^\[|\]$|\.$/g, '');
  if (!/^[\w.:-]+$/.test(host)) return undefined;
  return { host: LOOPBACK.test(host) ? 'localhost' : host, port: port ? Number(port) : DEFAULT_PORTS[protocol] };
}

/** Whether `address` is the one that was named, perhaps without its port. */
export function isAt(address: Address | undefined, named: Address): boolean {
  return named.host === address?.host && (named.port ?? address.port) === address.port;
}
