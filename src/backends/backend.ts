// What the rest of the package knows of a vendor's sensors. A new backend implements `Backend`, and is listed in
// open.ts; its vendor is listed below and, if its runtime can hide cards from a process, its rule in visibility.ts.
import type { Problem } from '../model/problems.ts';
import type { Occupants } from '../model/processes.ts';
import type { DeviceInfo } from '../model/reading.ts';
import type { Sensors } from '../model/sensors.ts';

/** As `hw.vendor` gives them. The `vendors` option has them in lower case. */
export const [NVIDIA, AMD, INTEL] = ['NVIDIA', 'AMD', 'Intel'];
export const VENDORS = ['nvidia', 'amd', 'intel'] as const;
export type Vendors = readonly (typeof VENDORS)[number][];

export interface BackendOptions {
  libraryPath?: string;
  vendors?: Vendors;
  sysfsPath?: string;
}

export function backendOptionsOf({ libraryPath, vendors, sysfsPath }: BackendOptions): BackendOptions {
  return { libraryPath, vendors, sysfsPath };
}

export interface Unit {
  device: DeviceInfo;
  sensors: Sensors;
  /** Slow, and asked about once a second while a command shows them. */
  processes?: { list(): Occupants };
}

/** One physical card, opened. */
export interface Board {
  /** The board itself, then the instances that it is partitioned into. */
  units: Unit[];
  /** What holds for as long as it is open. */
  warnings?: Problem[];
  /**
   * Asked before each poll: whether it is asleep or should be let fall asleep, so that no sensor may be read.
   * @param working somebody is measuring work on it just now.
   */
  isDormant?(working: boolean): boolean;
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

/** A vendor whose driver did not open. */
export interface Absence {
  vendor: string;
  problem: Problem;
}

export function isAmong(vendors: readonly string[] | undefined, vendor: string): boolean {
  return vendors?.includes(vendor.toLowerCase()) ?? true;
}

/** Whether a poller that was started for some vendors has left a driver unloaded that the `wanted` ones need. */
export function lacksDriver(started: Vendors | undefined, wanted: Vendors | undefined): boolean {
  return isAmong(wanted, NVIDIA) && !isAmong(started, NVIDIA);
}

/** Release 0.1.0 named no vendor, and read only one. */
export function vendorOf({ vendor }: { vendor?: string }): string {
  return vendor ?? NVIDIA;
}
