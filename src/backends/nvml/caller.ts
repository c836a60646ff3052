import { CONSTANTS as C, type FunctionName } from './abi.ts';
import type { Argument, Call, Handle } from './library.ts';
import { isDenied, isFatal } from './status.ts';

/** Calls NVML about one device, and tells a sensor with nothing to say from a card that has failed. */
export class Caller {
  /** Holds the answer to the latest call. Larger than any struct that is passed through it. */
  readonly out: Buffer = Buffer.alloc(128);
  readonly call: Call;
  readonly handle: Handle;
  readonly #unsupported = new Set<FunctionName>();
  #answered = false;
  #error: number | undefined;

  constructor(call: Call, handle: Handle) {
    this.call = call;
    this.handle = handle;
  }

  /** Says whether the call succeeded. The handle goes before `args`. */
  ask(name: FunctionName, ...args: Argument[]): boolean {
    if (this.#unsupported.has(name)) return false;
    const status = this.call(name, this.handle, ...args);
    if (status === C.NVML_ERROR_FUNCTION_NOT_FOUND) this.#unsupported.add(name);
    return this.note(status);
  }

  note(status: number): boolean {
    if (status === C.NVML_SUCCESS) this.#answered = true;
    else if (isFatal(status)) this.#error = status;
    else if (status === C.NVML_ERROR_UNKNOWN || isDenied(status)) this.#error ??= status;
    return status === C.NVML_SUCCESS;
  }

  uint32(name: FunctionName, ...args: number[]): number | undefined {
    return this.ask(name, ...args, this.out) ? this.out.readUInt32LE() : undefined;
  }

  uint64(name: FunctionName, ...args: number[]): number | undefined {
    return this.ask(name, ...args, this.out) ? this.uint64At(0) : undefined;
  }

  uint64At(offset: number): number {
    return this.out.readUInt32LE(offset) + this.out.readUInt32LE(offset + 4) * 2 ** 32;
  }

  /** The status with which the card has failed since this was last asked. One failing sensor does not count. */
  takeFailure(): number | undefined {
    const error = this.#error;
    const failed = error !== undefined && (isFatal(error) || !this.#answered);
    this.#answered = false;
    this.#error = undefined;
    return failed ? error : undefined;
  }
}
