import { type Problem, problem } from '../model/problems.ts';
import type { Device, DeviceInfo } from '../model/reading.ts';
import type { Inventory } from '../poller/protocol/messages.ts';

export interface GpuStatus {
  state: 'starting' | 'running' | 'unavailable' | 'stopped';
  /** Why nothing is being measured. */
  reason?: Problem;
  warnings: Problem[];
  /** The GPUs that spans can claim. */
  devices: Device[];
}

export const MAX_WARNINGS_PER_CODE = 20;

/** What the engine knows of its own state, its GPUs and its troubles. Each trouble is reported once. */
export class Health {
  state: GpuStatus['state'] = 'starting';
  reason: Problem | undefined;
  libraryPath: string | undefined;
  /** A card that vanishes stays here, and so is known to have failed. */
  readonly devices = new Map<string, DeviceInfo>();
  /** By group, the UUIDs that a claim takes. */
  groups: string[][] = [];
  #hasRun = false;
  #readable = new Set<string>();
  /** Those that have failed while others were read. */
  readonly #failed = new Set<string>();
  /** Those that stand in for a card until it opens. */
  readonly #unopened = new Set<string>();
  readonly #warnings: Problem[] = [];
  /** The poller's, which end with their cause. */
  #current: Problem[] = [];
  readonly #reported = new Map<string, Set<string>>();
  readonly #report: (problem: Problem) => void;

  constructor(report: (problem: Problem) => void) {
    this.#report = report;
  }

  get status(): GpuStatus {
    const claimable = new Set(this.groups.flat());
    const devices = [...this.devices.values()].filter(({ uuid }) => claimable.has(uuid));
    return {
      state: this.state,
      ...(this.reason && { reason: { ...this.reason } }),
      warnings: [...this.#current, ...this.#warnings].map((warning) => ({ ...warning })),
      devices: devices.map(({ index, uuid, name }) => ({ index, uuid, name })).sort((a, b) => a.index - b.index),
    };
  }

  isReadable(uuid: string): boolean {
    return this.#readable.has(uuid);
  }

  setInventory({ devices, groups, failed, unopened = [], warnings, libraryPath, reason }: Inventory): void {
    const listed = new Set(devices.map(({ uuid }) => uuid));
    this.#readable = new Set([...listed].filter((uuid) => !failed.includes(uuid)));
    this.#updateDevices(devices, unopened);
    const missing = (uuid: string): boolean => !listed.has(uuid) && this.devices.has(uuid);
    this.groups = groups.map((uuids, at) => [...uuids, ...(this.groups[at] ?? []).filter(missing)]);
    this.libraryPath = libraryPath;
    this.#current = warnings;
    for (const warning of warnings) this.reportOnce(warning);
    for (const { uuid, index } of devices) {
      if (!this.#failed.has(uuid) || !this.isReadable(uuid)) continue;
      this.#failed.delete(uuid);
      this.#keep(problem('outage', `Readings of GPU ${index} stopped for a time`));
    }
    if (!reason) for (const uuid of failed) this.#failed.add(uuid);
  }

  #updateDevices(listed: readonly DeviceInfo[], unopened: readonly DeviceInfo[]): void {
    for (const device of listed) this.devices.set(device.uuid, device);
    for (const { uuid, index, mig } of this.devices.values()) {
      if (listed.some((device) => device.uuid === uuid)) continue;
      const replaced = mig
        ? this.isReadable(mig.boardUuid)
        : this.#unopened.has(uuid) && listed.some((device) => device.index === index);
      if (replaced) this.devices.delete(uuid);
    }
    for (const device of unopened) {
      if ([...this.devices.values()].some(({ index }) => index === device.index)) continue;
      this.devices.set(device.uuid, device);
      this.#unopened.add(device.uuid);
    }
  }

  /** An outage was logged as it began, and stays among the warnings. */
  setRunning(): void {
    if (this.#hasRun && this.reason) this.#keep(problem('outage', `Readings stopped for a time (${this.reason.code})`));
    this.#hasRun = true;
    this.state = 'running';
    this.reason = undefined;
  }

  setDown(reason: Problem): void {
    this.state = 'unavailable';
    this.reason = reason;
    this.#readable.clear();
    this.reportOnce(reason);
  }

  warn(warning: Problem): void {
    if (this.#keep(warning)) this.reportOnce(warning);
  }

  /** Says whether it is new. */
  #keep(warning: Problem): boolean {
    const same = this.#warnings.filter(({ code }) => code === warning.code);
    if (same.length >= MAX_WARNINGS_PER_CODE || same.some(({ message }) => message === warning.message)) return false;
    this.#warnings.push(warning);
    return true;
  }

  reportOnce(problem: Problem): void {
    const messages = this.#reported.get(problem.code) ?? new Set();
    if (messages.has(problem.message) || messages.size >= MAX_WARNINGS_PER_CODE) return;
    this.#reported.set(problem.code, messages.add(problem.message));
    this.#report(problem);
  }
}
