import type { GpmValues } from '../../model/reading.ts';
import { CONSTANTS as C, STRUCTS } from './abi.ts';
import type { Caller } from './caller.ts';
import type { Handle } from './library.ts';

const { nvmlGpmMetricsGet_t: QUERY, nvmlGpmMetric_t: METRIC, nvmlGpmSupport_t: SUPPORT } = STRUCTS;
const MEBIBYTE = 2 ** 20;
const METRICS: readonly { id: number; field: keyof GpmValues; scale: number; most: number }[] = [
  { id: C.NVML_GPM_METRIC_SM_UTIL, field: 'smUtilization', scale: 0.01, most: 100 },
  { id: C.NVML_GPM_METRIC_DRAM_BW_UTIL, field: 'dramUtilization', scale: 0.01, most: 100 },
  { id: C.NVML_GPM_METRIC_SM_OCCUPANCY, field: 'smOccupancy', scale: 0.01, most: 100 },
  { id: C.NVML_GPM_METRIC_ANY_TENSOR_UTIL, field: 'tensorUtilization', scale: 0.01, most: 100 },
  { id: C.NVML_GPM_METRIC_PCIE_TX_PER_SEC, field: 'transmitBytesPerSecond', scale: MEBIBYTE, most: 1e7 },
  { id: C.NVML_GPM_METRIC_PCIE_RX_PER_SEC, field: 'receiveBytesPerSecond', scale: MEBIBYTE, most: 1e7 },
];

/** The struct has grown twice under one version number, so a newer driver may write past the size we know. */
const query = Buffer.alloc(4 * QUERY.size);

/** GPU performance monitoring: true SM and DRAM activity between two samples, on Hopper and later. */
export class Gpm {
  readonly #board: Caller;
  readonly #gpuInstanceId: number | undefined;
  #samples: [Handle, Handle];
  #primed = false;

  static open(board: Caller, gpuInstanceId?: number): Gpm | undefined {
    board.out.fill(0).writeUInt32LE(C.NVML_GPM_SUPPORT_VERSION, SUPPORT.version);
    if (!board.ask('nvmlGpmQueryDeviceSupport', board.out)) return undefined;
    if (board.out.readUInt32LE(SUPPORT.isSupportedDevice) === 0) return undefined;
    const allocate = (): Handle | undefined =>
      board.call('nvmlGpmSampleAlloc', board.out) === C.NVML_SUCCESS ? board.out.readBigUInt64LE() : undefined;
    const [first, second] = [allocate(), allocate()];
    return first === undefined || second === undefined ? undefined : new Gpm(board, gpuInstanceId, [first, second]);
  }

  private constructor(board: Caller, gpuInstanceId: number | undefined, samples: [Handle, Handle]) {
    this.#board = board;
    this.#gpuInstanceId = gpuInstanceId;
    this.#samples = samples;
  }

  read(): GpmValues | undefined {
    const [older, newer] = this.#samples;
    const hadSample = this.#primed;
    this.#primed =
      this.#gpuInstanceId === undefined
        ? this.#board.ask('nvmlGpmSampleGet', newer)
        : this.#board.ask('nvmlGpmMigSampleGet', this.#gpuInstanceId, newer);
    this.#samples = [newer, older];
    if (!hadSample || !this.#primed) return undefined;

    query.fill(0, 0, QUERY.metrics + METRICS.length * METRIC.size);
    query.writeUInt32LE(C.NVML_GPM_METRICS_GET_VERSION, QUERY.version);
    query.writeUInt32LE(METRICS.length, QUERY.numMetrics);
    query.writeBigUInt64LE(older, QUERY.sample1);
    query.writeBigUInt64LE(newer, QUERY.sample2);
    for (const [slot, { id }] of METRICS.entries()) {
      query.writeUInt32LE(id, QUERY.metrics + slot * METRIC.size + METRIC.metricId);
    }
    if (this.#board.call('nvmlGpmMetricsGet', query) !== C.NVML_SUCCESS) return undefined;

    const values: Partial<GpmValues> = {};
    for (const [slot, { field, scale, most }] of METRICS.entries()) {
      const at = QUERY.metrics + slot * METRIC.size;
      const value = query.readDoubleLE(at + METRIC.value);
      if (query.readUInt32LE(at + METRIC.nvmlReturn) === C.NVML_SUCCESS && value >= 0 && value <= 1.05 * most) {
        values[field] = Math.round(Math.min(value, most) * scale * 1e4) / 1e4;
      }
    }
    return values.smUtilization === undefined ? undefined : { ...values, smUtilization: values.smUtilization };
  }

  close(): void {
    for (const sample of this.#samples) this.#board.call('nvmlGpmSampleFree', sample);
  }
}
