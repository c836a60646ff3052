import { hostname, networkInterfaces } from 'node:os';
import type { Address } from '../model/address.ts';

let ownNames: Set<string> | undefined;

function addresses(): string[] {
  try {
    return Object.values(networkInterfaces()).flatMap((found = []) => found.map(({ address }) => address));
  } catch {
    // Some sandboxes do not let them be listed.
    return [];
  }
}

/** Whether a host is this machine's name, or one of its addresses. */
export function isOwnHost(host: string): boolean {
  if (!ownNames) {
    const name = hostname().toLowerCase();
    ownNames = new Set([name, `${name}.local`, name.replace(/\..*/, ''), ...addresses()]);
  }
  return ownNames.has(host);
}

/** The address as another machine must read it to know that it was this one's. */
export function portable(address: Address): Address {
  return isOwnHost(address.host) ? { ...address, host: 'localhost' } : address;
}
