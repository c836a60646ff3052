import type * as Koffi from 'koffi';
import { messageOf, ProblemError, problem } from '../../model/problems.ts';
import { CONSTANTS as C, FUNCTIONS, type FunctionName, HANDLE_TYPES } from './abi.ts';
import { libraryCandidates } from './search.ts';
import { problemOfStatus } from './status.ts';

export type Handle = bigint;
export type Argument = Buffer | Handle | number;
/** Returns NVML's status, which is "function not found" for a symbol that this driver lacks. */
export type Call = (name: FunctionName, ...args: Argument[]) => number;

export interface Library {
  path: string;
  driverVersion: string | undefined;
  deviceCount: number;
  call: Call;
  close(): void;
}

export function readText(buffer: Buffer, offset = 0): string {
  const end = buffer.indexOf(0, offset);
  return buffer.toString('utf8', offset, end < 0 ? buffer.length : end);
}

/** Reads the driver's union of numbers. All that we ask for fits in the low 32 bits of the wider integers. */
export function readValue(buffer: Buffer, offset: number, type: number): number {
  if (type === C.NVML_VALUE_TYPE_DOUBLE) return buffer.readDoubleLE(offset);
  return type === C.NVML_VALUE_TYPE_UNSIGNED_SHORT ? buffer.readUInt16LE(offset) : buffer.readUInt32LE(offset);
}

/**
 * Finds NVML and initialises it, or throws a ProblemError.
 * @param calls is raised before and after every call, so that another thread can tell when one hangs.
 */
export function openLibrary(libraryPath: string | undefined, calls: Int32Array): Library {
  const koffi = loadKoffi();
  const candidates = libraryPath ? [libraryPath] : libraryCandidates(process.platform, process.env);
  let failure: ProblemError | undefined;
  let loadError: unknown;
  for (const path of candidates) {
    try {
      return initialise(path, bind(koffi.load(path), calls));
    } catch (error) {
      // A stub on the loader's path must not hide a working library further on.
      if (error instanceof ProblemError) failure ??= error;
      else loadError ??= error;
    }
  }
  const what = `NVML could not be loaded from ${candidates.join(', ')} (${messageOf(loadError)})`;
  throw failure ?? new ProblemError(problem('library_not_found', what));
}

function loadKoffi(): typeof Koffi {
  try {
    // This file is built only as CommonJS, and a plain require is what file tracers follow.
    return require('koffi');
  } catch (error) {
    const [cause] = messageOf(error).split('\n');
    throw new ProblemError(problem('koffi_unavailable', `koffi could not be loaded (${cause})`));
  }
}

/**
 * Never called. koffi picks its binary in a way that file tracers cannot follow, so Next.js's standalone output
 * would leave it behind. Hanging this on a function in use keeps it in the build.
 */
loadKoffi.tracedFiles = (): string[] => [
  require.resolve('@koromix/koffi-linux-x64/linux_x64/koffi.node'),
  require.resolve('@koromix/koffi-linux-x64/musl_x64/koffi.node'),
  require.resolve('@koromix/koffi-linux-arm64/linux_arm64/koffi.node'),
  require.resolve('@koromix/koffi-win32-x64/win32_x64/koffi.node'),
];

function bind(library: Koffi.LibraryHandle, calls: Int32Array): Call {
  const functions = new Map<string, (...args: Argument[]) => number>();
  for (const [name, parameters] of Object.entries<readonly string[]>(FUNCTIONS)) {
    const types = parameters.map((type) =>
      type.endsWith('*') ? 'void *' : HANDLE_TYPES.includes(type) ? 'uintptr_t' : 'uint32_t',
    );
    try {
      functions.set(name, library.func(name, 'int', types));
    } catch (error) {
      // Older drivers lack many symbols, but none lacks this one.
      if (name === 'nvmlInit_v2') throw error;
    }
  }
  return (name, ...args) => {
    Atomics.add(calls, 0, 1);
    try {
      return functions.get(name)?.(...args) ?? C.NVML_ERROR_FUNCTION_NOT_FOUND;
    } finally {
      Atomics.add(calls, 0, 1);
    }
  };
}

function initialise(path: string, call: Call): Library {
  const count = Buffer.alloc(4);
  const status = call('nvmlInit_v2') || call('nvmlDeviceGetCount_v2', count);
  if (status !== C.NVML_SUCCESS) throw new ProblemError(problemOfStatus(status, 'the GPUs'));
  const version = Buffer.alloc(C.NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);
  call('nvmlSystemGetDriverVersion', version, version.length);
  return {
    path,
    driverVersion: readText(version) || undefined,
    deviceCount: count.readUInt32LE(),
    call,
    close: () => void call('nvmlShutdown'),
  };
}
