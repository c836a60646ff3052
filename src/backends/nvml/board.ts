import { isDeepStrictEqual } from 'node:util';
import { type Problem, ProblemError } from '../../model/problems.ts';
import type { DeviceInfo } from '../../model/reading.ts';
import { type Board, NVIDIA, type Unit } from '../backend.ts';
import { CONSTANTS as C, type FunctionName, STRUCTS } from './abi.ts';
import { Caller } from './caller.ts';
import { Gpm } from './gpm.ts';
import { type Handle, type Library, readText } from './library.ts';
import { NvmlProcesses } from './processes.ts';
import { BoardSensors, instanceSensors, readMemory } from './sensors.ts';
import { isDenied, problemOfStatus } from './status.ts';

/** Throws a ProblemError if the card is denied or has failed. */
export function openBoard(library: Library, index: number): Board {
  const fault = (status: number): Problem => problemOfStatus(status, `GPU ${index}`);
  const handle = Buffer.alloc(8);
  const status = library.call('nvmlDeviceGetHandleByIndex_v2', index, handle);
  if (status !== C.NVML_SUCCESS) throw new ProblemError(fault(status));
  const caller = new Caller(library.call, handle.readBigUInt64LE());

  const uuid = text(caller, 'nvmlDeviceGetUUID', C.NVML_DEVICE_UUID_V2_BUFFER_SIZE);
  const failure = caller.takeFailure();
  if (failure !== undefined) throw new ProblemError(fault(failure));
  const device = describe(caller, index, uuid ?? `GPU-index-${index}`, library.driverVersion);

  const unified = /\bGB10\b/.test(device.name) || (!device.migEnabled && !readMemory(caller));
  const gpm = device.migEnabled ? undefined : Gpm.open(caller);
  // A partitioned board's processes are its instances'.
  const processes = device.migEnabled ? undefined : new NvmlProcesses(library.call, caller.handle, device);
  const whole: Unit = { device, sensors: new BoardSensors(caller, gpm, unified), processes };
  let instances = listInstances(caller, device, []);
  caller.takeFailure();

  const board: Board = {
    units: [whole, ...instances],
    takeFault() {
      let failed = caller.takeFailure();
      // Every sensor that a poll happened to ask may be denied, on a card that can still be read.
      if (
        failed !== undefined &&
        isDenied(failed) &&
        text(caller, 'nvmlDeviceGetUUID', C.NVML_DEVICE_UUID_V2_BUFFER_SIZE)
      )
        failed = undefined;
      caller.takeFailure();
      return failed === undefined ? undefined : fault(failed);
    },
    relist() {
      const before = instances;
      instances = listInstances(caller, device, before);
      for (const gone of before) if (!instances.includes(gone)) gone.gpm?.close();
      board.units = [whole, ...instances];
      return instances.length !== before.length || instances.some((instance, at) => instance !== before[at]);
    },
    close() {
      for (const each of [gpm, ...instances.map((instance) => instance.gpm)]) each?.close();
    },
  };
  return board;
}

interface Instance extends Unit {
  handle: Handle;
  gpm: Gpm | undefined;
}

/** Those of `known` that are still there are kept. A destroyed instance's handle may come to mean another. */
function listInstances(board: Caller, device: DeviceInfo, known: readonly Instance[]): Instance[] {
  const slots = device.migEnabled ? (board.uint32('nvmlDeviceGetMaxMigDeviceCount') ?? 0) : 0;
  return Array.from({ length: slots }, (_, slot) => slot).flatMap((slot) => {
    if (!board.ask('nvmlDeviceGetMigDeviceHandleByIndex', slot, board.out)) return [];
    const caller = new Caller(board.call, board.out.readBigUInt64LE());
    const { handle } = caller;
    const described = describeInstance(caller, device, slot);
    if (!described?.mig) return [];
    const same = known.find((one) => one.handle === handle && isDeepStrictEqual(one.device, described));
    if (same) return same;
    const gpm = Gpm.open(board, described.mig.gpuInstanceId);
    const processes = new NvmlProcesses(board.call, handle, described);
    return { device: described, sensors: instanceSensors(caller, gpm), processes, handle, gpm };
  });
}

function text(caller: Caller, name: FunctionName, bytes: number): string | undefined {
  return (caller.ask(name, caller.out, bytes) && readText(caller.out)) || undefined;
}

function describe(caller: Caller, index: number, uuid: string, driverVersion: string | undefined): DeviceInfo {
  const { out } = caller;
  const name = text(caller, 'nvmlDeviceGetName', C.NVML_DEVICE_NAME_V2_BUFFER_SIZE) ?? 'NVIDIA GPU';
  const busBits = caller.uint32('nvmlDeviceGetMemoryBusWidth') ?? 0;
  const memoryMegahertz = caller.uint32('nvmlDeviceGetMaxClockInfo', C.NVML_CLOCK_MEM) ?? 0;
  // Drivers before 450 lack the call, and came before Ampere. A wrong guess is corrected from the readings.
  const guessed = Number.parseInt(driverVersion ?? '', 10) < 450 ? 0 : C.NVML_DEVICE_ARCH_AMPERE;
  const architecture = caller.uint32('nvmlDeviceGetArchitecture') ?? guessed;
  // The A100's chip is also in the A30 and A800. Driver 530 alone averaged over 100 ms.
  const averages =
    architecture >= C.NVML_DEVICE_ARCH_AMPERE &&
    !/\bA(100|30|800)X?\b/.test(name) &&
    !driverVersion?.startsWith('530.');
  return {
    index,
    uuid,
    name,
    vendor: NVIDIA,
    driverVersion,
    pciBusId: caller.ask('nvmlDeviceGetPciInfo_v3', out) ? readText(out, STRUCTS.nvmlPciInfo_t.busId) : undefined,
    // Two transfers a clock.
    peakBytesPerSecond: (2 * memoryMegahertz * 1e6 * busBits) / 8 || undefined,
    averageWindowMillis: averages ? 1000 : 0,
    migEnabled:
      caller.ask('nvmlDeviceGetMigMode', out, out.subarray(8)) && out.readUInt32LE() === C.NVML_DEVICE_MIG_ENABLE,
  };
}

function describeInstance(caller: Caller, board: DeviceInfo, slot: number): DeviceInfo | undefined {
  const uuid = text(caller, 'nvmlDeviceGetUUID', C.NVML_DEVICE_UUID_V2_BUFFER_SIZE);
  const gpuInstanceId = caller.uint32('nvmlDeviceGetGpuInstanceId');
  if (uuid === undefined || gpuInstanceId === undefined) return undefined;
  return {
    index: board.index,
    uuid,
    name: text(caller, 'nvmlDeviceGetName', C.NVML_DEVICE_NAME_V2_BUFFER_SIZE) ?? board.name,
    vendor: NVIDIA,
    driverVersion: board.driverVersion,
    averageWindowMillis: 0,
    mig: {
      boardUuid: board.uuid,
      slot,
      gpuInstanceId,
      computeInstanceId: caller.uint32('nvmlDeviceGetComputeInstanceId'),
    },
  };
}
