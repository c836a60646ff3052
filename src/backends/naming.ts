// Finds cards by the names that people give them.
import type { Problem } from '../model/problems.ts';
import type { DeviceInfo } from '../model/reading.ts';

/** A card as it is known outside the thread that reads it. */
export interface KnownCard {
  index: number;
  vendor?: string;
  /** The board, then its instances. Empty until it has been opened. */
  devices: DeviceInfo[];
  fault?: Problem;
}

export interface Choice {
  card: KnownCard;
  /** Empty while the card cannot be opened. */
  devices: DeviceInfo[];
}

export const denied = (card: KnownCard): boolean => card.fault?.code === 'no_permission';
export const allKnown = (cards: readonly KnownCard[]): boolean =>
  cards.every((card) => card.devices.length > 0 || denied(card));

/** Work on a partitioned board runs on its instances, so the board's energy must not go to a span. */
export function whole(card: KnownCard | undefined): Choice | undefined {
  return card && { card, devices: card.devices[0]?.migEnabled ? card.devices.slice(1) : card.devices };
}

export function byUuid(cards: readonly KnownCard[], text: string): Choice | undefined {
  // Drivers before 470 named an instance by its board and its two ids.
  const [, boardPrefix, gpuInstanceId, computeInstanceId] = /^MIG-(GPU-[^/]+)\/(\d+)\/(\d+)$/i.exec(text) ?? [];
  const startsWith = (uuid: string, prefix: string): boolean => uuid.toLowerCase().startsWith(prefix.toLowerCase());
  const matches = ({ uuid, mig }: DeviceInfo): boolean =>
    boardPrefix === undefined
      ? startsWith(uuid, text)
      : mig !== undefined &&
        startsWith(mig.boardUuid, boardPrefix) &&
        mig.gpuInstanceId === Number(gpuInstanceId) &&
        (mig.computeInstanceId ?? 0) === Number(computeInstanceId);
  const found = cards.flatMap((card) => card.devices.filter(matches).map((device) => ({ card, device })));
  const [only] = found;
  if (!only || found.length > 1) return undefined;
  return only.device.mig ? { card: only.card, devices: [only.device] } : whole(only.card);
}

/** Domain, bus, device and function. NVML writes the domain with eight digits, the kernel with four, lspci with none. */
export const PCI_ADDRESS = /^(?:([\da-f]{4,8}):)?([\da-f]{2}):([\da-f]{2})\.([0-7])$/i;

function addressOf(text = ''): string | undefined {
  const [, ...parts] = PCI_ADDRESS.exec(text) ?? [];
  return parts.map((part = '0') => Number.parseInt(part, 16)).join() || undefined;
}

/** By a place in `cards`, a PCI address, or a UUID or the start of one. */
export function byName(cards: readonly KnownCard[], name: number | string): Choice | undefined {
  if (typeof name === 'number') return whole(cards[name]);
  const address = addressOf(name);
  return address
    ? whole(cards.find(({ devices }) => addressOf(devices[0]?.pciBusId) === address))
    : byUuid(cards, name);
}
