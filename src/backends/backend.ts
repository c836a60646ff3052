// What the rest of the package knows of a vendor's sensors. A new backend implements `Backend`, and is listed in
// open.ts; if its runtime can hide cards from a process, its rule is listed in visibility.ts.
import type { Problem } from '../model/problems.ts';
import type { DeviceInfo } from '../model/reading.ts';
import type { Sensors } from '../model/sensors.ts';

export const VENDORS = ['nvidia', 'amd', 'intel'] as const;

export interface BackendOptions {
  libraryPath?: string;
  vendors?: readonly (typeof VENDORS)[number][];
  sysfsPath?: string;
}

export function backendOptionsOf({ libraryPath, vendors, sysfsPath }: BackendOptions): BackendOptions {
  return { libraryPath, vendors, sysfsPath };
}

export interface Unit {
  device: DeviceInfo;
  sensors: Sensors;
}

/** One physical card, opened. */
export interface Board {
  /** The board itself, then the instances that it is partitioned into. */
  units: Unit[];
  /** How it has failed since this was last asked, if it has. */
  takeFault(): Problem | undefined;
  /** Looks for its instances again, and says whether `units` has changed. */
  relist?(): boolean;
  close(): void;
}

/** A card that has been counted, and may or may not open. */
export interface FoundCard {
  vendor: string;
  /** `index` is its place among all the host's cards. Throws a ProblemError if it is denied or has failed. */
  open(index: number): Board;
}

export interface Backend {
  cards: FoundCard[];
  /** The library that was loaded, if one was. */
  libraryPath?: string;
  close(): void;
}

/**
 * Throws a ProblemError if the vendor's driver is not there.
 * @param calls is raised before and after every call into a driver, so that another thread can tell when one hangs.
 */
export type OpenBackend = (options: BackendOptions, calls: Int32Array) => Backend;

export const NVIDIA = 'NVIDIA';

/** Release 0.1.0 named no vendor, and read only one. */
export function vendorOf({ vendor }: { vendor?: string }): string {
  return vendor ?? NVIDIA;
}
