import type { GpmValues, RingSamples, Sensors, SensorValues, ThrottleReason } from '../../model/sensors.ts';
import { CONSTANTS as C, type FunctionName, STRUCTS } from './abi.ts';
import type { Caller } from './caller.ts';
import type { Gpm } from './gpm.ts';
import { readValue } from './library.ts';
import { Rings } from './samples.ts';

const THERMAL = C.nvmlClocksEventReasonSwThermalSlowdown | C.nvmlClocksThrottleReasonHwThermalSlowdown;
const THROTTLE_BITS: readonly [ThrottleReason, number][] = [
  ['power_cap', C.nvmlClocksEventReasonSwPowerCap],
  ['thermal', THERMAL],
  ['power_brake', C.nvmlClocksThrottleReasonHwPowerBrakeSlowdown],
  ['hardware', C.nvmlClocksThrottleReasonHwSlowdown],
  ['sync_boost', C.nvmlClocksEventReasonSyncBoost],
  ['clock_setting', C.nvmlClocksEventReasonApplicationsClocksSetting | C.nvmlClocksEventReasonDisplayClockSetting],
];

const ADVICE = new Map<number, number>([
  [C.NVML_GPU_RECOVERY_ACTION_GPU_RESET, 1],
  [C.NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET, 1],
  [C.NVML_GPU_RECOVERY_ACTION_NODE_REBOOT, 2],
]);

const divided = (value: number | undefined, by: number): number | undefined =>
  value === undefined ? undefined : value / by;
const hertz = (megahertz: number | undefined): number | undefined =>
  megahertz === undefined ? undefined : megahertz * 1e6;

/** A board's sensors, in base units. */
export class BoardSensors implements Sensors {
  readonly #caller: Caller;
  readonly #gpm: Gpm | undefined;
  readonly #unifiedMemory: boolean;
  readonly #rings: Rings;

  constructor(caller: Caller, gpm: Gpm | undefined, unifiedMemory: boolean) {
    this.#caller = caller;
    this.#gpm = gpm;
    this.#rings = new Rings(caller);
    this.#unifiedMemory = unifiedMemory;
  }

  energyJoules(): number | undefined {
    return divided(this.#caller.uint64('nvmlDeviceGetTotalEnergyConsumption'), 1000);
  }

  instantWatts(): number | undefined {
    return divided(this.#field(C.NVML_FI_DEV_POWER_INSTANT), 1000);
  }

  powerSamples(): RingSamples | undefined {
    return this.#rings.read(C.NVML_TOTAL_POWER_SAMPLES, 1000);
  }

  utilizationSamples(): RingSamples | undefined {
    return this.#rings.read(C.NVML_GPU_UTILIZATION_SAMPLES, 100);
  }

  memorySamples(): RingSamples | undefined {
    return this.#rings.read(C.NVML_MEMORY_UTILIZATION_SAMPLES, 100);
  }

  health(): SensorValues {
    const action = this.#field(C.NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
    return { recoveryAdvice: action === undefined ? undefined : (ADVICE.get(action) ?? 0) };
  }

  averageWatts(): number | undefined {
    return divided(this.#caller.uint32('nvmlDeviceGetPowerUsage'), 1000);
  }

  utilization(): SensorValues | undefined {
    const { out } = this.#caller;
    if (!this.#caller.ask('nvmlDeviceGetUtilizationRates', out)) return undefined;
    const gpu = out.readUInt32LE(STRUCTS.nvmlUtilization_t.gpu);
    const memory = out.readUInt32LE(STRUCTS.nvmlUtilization_t.memory);
    // With unified memory NVML answers a constant 0 for memory.
    return {
      utilization: gpu / 100,
      memoryUtilization: this.#unifiedMemory ? undefined : memory / 100,
    };
  }

  memory(): SensorValues | undefined {
    return readMemory(this.#caller);
  }

  gpm(): GpmValues | undefined {
    return this.#gpm?.read();
  }

  conditions(): SensorValues {
    const caller = this.#caller;
    const bits =
      caller.uint32('nvmlDeviceGetCurrentClocksEventReasons') ??
      caller.uint32('nvmlDeviceGetCurrentClocksThrottleReasons');
    return {
      temperatureCelsius: this.#temperatureCelsius(),
      smClockHertz: hertz(caller.uint32('nvmlDeviceGetClockInfo', C.NVML_CLOCK_SM)),
      memoryClockHertz: hertz(caller.uint32('nvmlDeviceGetClockInfo', C.NVML_CLOCK_MEM)),
      throttleReasons:
        bits === undefined ? undefined : THROTTLE_BITS.filter(([, mask]) => bits & mask).map(([reason]) => reason),
    };
  }

  slow(): SensorValues {
    const caller = this.#caller;
    const errors = (type: number): number | undefined =>
      caller.uint64('nvmlDeviceGetTotalEccErrors', type, C.NVML_VOLATILE_ECC);
    const codec = (name: FunctionName): number | undefined =>
      caller.ask(name, caller.out, caller.out.subarray(8)) ? caller.out.readUInt32LE() / 100 : undefined;
    return {
      powerLimitWatts: divided(caller.uint32('nvmlDeviceGetEnforcedPowerLimit') || undefined, 1000),
      fanSpeedRatio: divided(caller.uint32('nvmlDeviceGetFanSpeed'), 100),
      correctedErrors: errors(C.NVML_MEMORY_ERROR_TYPE_CORRECTED),
      uncorrectedErrors: errors(C.NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
      encoderUtilization: codec('nvmlDeviceGetEncoderUtilization'),
      decoderUtilization: codec('nvmlDeviceGetDecoderUtilization'),
    };
  }

  #field(id: number): number | undefined {
    const { nvmlFieldValue_t: FIELD } = STRUCTS;
    const caller = this.#caller;
    const { out } = caller;
    out.fill(0, 0, FIELD.size).writeUInt32LE(id, FIELD.fieldId);
    out.writeUInt32LE(C.NVML_POWER_SCOPE_GPU, FIELD.scopeId);
    // The call succeeds even where the field does not, and the field's own status is the one that counts.
    const status = caller.call('nvmlDeviceGetFieldValues', caller.handle, 1, out) || out.readUInt32LE(FIELD.nvmlReturn);
    return caller.note(status) ? readValue(out, FIELD.value, out.readUInt32LE(FIELD.valueType)) : undefined;
  }

  #temperatureCelsius(): number | undefined {
    const { nvmlTemperature_t: TEMPERATURE } = STRUCTS;
    const { out } = this.#caller;
    out.writeUInt32LE(C.nvmlTemperature_v1, TEMPERATURE.version);
    out.writeUInt32LE(C.NVML_TEMPERATURE_GPU, TEMPERATURE.sensorType);
    return this.#caller.ask('nvmlDeviceGetTemperatureV', out)
      ? out.readInt32LE(TEMPERATURE.temperature)
      : this.#caller.uint32('nvmlDeviceGetTemperature', C.NVML_TEMPERATURE_GPU);
  }
}

/** NVML answers an instance's energy and power with the whole board's, so they are never asked. */
export function instanceSensors(caller: Caller, gpm: Gpm | undefined): Sensors {
  return { memory: () => readMemory(caller), gpm: () => gpm?.read() };
}

/** The newer call comes first, because the older counts what the driver reserves as used. */
export function readMemory(caller: Caller): SensorValues | undefined {
  caller.out.writeUInt32LE(C.nvmlMemory_v2, STRUCTS.nvmlMemory_v2_t.version);
  const layout = caller.ask('nvmlDeviceGetMemoryInfo_v2', caller.out)
    ? STRUCTS.nvmlMemory_v2_t
    : caller.ask('nvmlDeviceGetMemoryInfo', caller.out) && STRUCTS.nvmlMemory_t;
  if (!layout || caller.uint64At(layout.total) === 0) return undefined;
  return {
    memoryUsedBytes: caller.uint64At(layout.used),
    memoryFreeBytes: caller.uint64At(layout.free),
    memoryTotalBytes: caller.uint64At(layout.total),
  };
}
