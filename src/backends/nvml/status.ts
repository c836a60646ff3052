import { type Problem, problem } from '../../model/problems.ts';
import { CONSTANTS as C } from './abi.ts';

export function isDenied(status: number): boolean {
  return status === C.NVML_ERROR_NO_PERMISSION || status === C.NVML_ERROR_OPERATING_SYSTEM;
}

/** From any one call, these mean that the whole card is out of reach. */
export function isFatal(status: number): boolean {
  return (
    status === C.NVML_ERROR_GPU_IS_LOST ||
    status === C.NVML_ERROR_RESET_REQUIRED ||
    status === C.NVML_ERROR_UNINITIALIZED ||
    status === C.NVML_ERROR_DRIVER_NOT_LOADED ||
    status === C.NVML_ERROR_LIB_RM_VERSION_MISMATCH
  );
}

/** `subject` is what failed, such as "GPU 1". */
export function problemOfStatus(status: number, subject: string): Problem {
  const suffix = `(NVML status ${status})`;
  if (isDenied(status)) return problem('no_permission', `Access to ${subject} is denied ${suffix}`);
  switch (status) {
    case C.NVML_ERROR_DRIVER_NOT_LOADED:
      return problem('driver_not_loaded', `The NVIDIA driver is not loaded ${suffix}`);
    case C.NVML_ERROR_LIB_RM_VERSION_MISMATCH:
      return problem('driver_mismatch', `The NVIDIA driver and its library differ in version ${suffix}`);
    case C.NVML_ERROR_GPU_IS_LOST:
    case C.NVML_ERROR_RESET_REQUIRED:
      return problem('gpu_lost', `The driver has lost ${subject} ${suffix}`);
    case C.NVML_ERROR_GPU_NOT_FOUND:
      return problem('no_devices', `The driver finds no GPU ${suffix}`);
    default:
      return problem('driver_error', `The driver cannot read ${subject} ${suffix}`);
  }
}
