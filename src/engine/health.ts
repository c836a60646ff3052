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
  /** Every GPU ever seen, so that one which vanishes is known to have failed. */
  readonly devices = new Map<string, DeviceInfo>();
  /** By group, the UUIDs that a claim takes. */
  groups: string[][] = [];
  #hasRun = false;
  #readable = new Set<string>();
  readonly #warnings: Problem[] = [];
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
      warnings: this.#warnings.map((warning) => ({ ...warning })),
      devices: devices.map(({ index, uuid, name }) => ({ index, uuid, name })).sort((a, b) => a.index - b.index),
    };
  }

  isReadable(uuid: string): boolean {
    return this.#readable.has(uuid);
  }

  setInventory({ devices, groups, failed, warnings, libraryPath }: Inventory): void {
    for (const device of devices) this.devices.set(device.uuid, device);
    const listed = new Set(devices.map(({ uuid }) => uuid));
    this.groups = groups.map((uuids, at) => [...uuids, ...(this.groups[at] ?? []).filter((uuid) => !listed.has(uuid))]);
    this.#readable = new Set([...listed].filter((uuid) => !failed.includes(uuid)));
    this.libraryPath = libraryPath;
    for (const warning of warnings) this.warn(warning);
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
