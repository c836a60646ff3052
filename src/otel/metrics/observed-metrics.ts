import {
  type Attributes,
  type BatchObservableResult,
  type Meter,
  type Observable,
  ValueType,
} from '@opentelemetry/api';
import { vendorOf } from '../../backends/backend.ts';
import { type Pricing, priceOf } from '../../calls/attributes.ts';
import type { Engine } from '../../engine/engine.ts';
import type { GpuView } from '../../engine/gpu-view.ts';
import { now } from '../../model/clock.ts';
import { type DeviceInfo, type Reading, THROTTLE_REASONS } from '../../model/reading.ts';
import { activitySourceOf, memoryActivityOf, smActivityOf, wattsOf } from '../../model/sensor-choice.ts';
import type { Settings } from '../settings.ts';

const gauge = 'createObservableGauge';
const counter = 'createObservableCounter';
const upDown = 'createObservableUpDownCounter';

/** Name: instrument, unit, description. */
export const OBSERVED = {
  'hw.gpu.utilization': [gauge, '1', 'Share of time that the GPU was busy'],
  'hw.gpu.memory.usage': [upDown, 'By', 'GPU memory in use'],
  'hw.gpu.memory.limit': [upDown, 'By', 'Size of the GPU memory'],
  'hw.gpu.memory.utilization': [gauge, '1', 'Share of the GPU memory in use'],
  'hw.gpu.io': [counter, 'By', 'Bytes over PCIe'],
  'hw.power': [gauge, 'W', 'Power drawn'],
  'hw.energy': [counter, 'J', 'Energy drawn since registration'],
  'hw.temperature': [gauge, 'Cel', 'Temperature'],
  'hw.fan.speed_ratio': [gauge, '1', 'Fan speed as a share of its maximum'],
  'hw.errors': [counter, '{error}', 'ECC errors'],
  'hw.status': [upDown, '1', 'Operational status: 1 for the state that holds'],
  'gpu.sm.utilization': [gauge, '1', 'SM activity, or share of time busy without GPM'],
  'gpu.memory.bandwidth.utilization': [gauge, '1', 'DRAM activity, or share of time busy without GPM'],
  'gpu.sm.occupancy': [gauge, '1', 'Resident warps as a share of the most possible'],
  'gpu.tensor.utilization': [gauge, '1', 'Tensor core activity'],
  'gpu.memory.bandwidth.usage': [gauge, 'By/s', 'DRAM traffic'],
  'gpu.memory.free': [upDown, 'By', 'GPU memory free'],
  'gpu.clock.frequency': [gauge, 'Hz', 'Clock frequency'],
  'gpu.power.limit': [gauge, 'W', 'Enforced power limit'],
  'gpu.power.idle': [gauge, 'W', 'Power drawn while idle'],
  'gpu.busy.time': [counter, 's', 'Time in which any kernel ran'],
  'gpu.throttle.time': [counter, 's', 'Time in which the clocks were held down'],
  'gpu.energy.unattributed': [counter, 'J', 'Energy that no span took'],
  'gpu.cost.unattributed': [counter, '{cost}', 'Price of the energy and GPU time that went to no call'],
  'gpu.inference.active': [upDown, '{request}', 'Measured calls that are running or queued in this process'],
  'gpu.poller.up': [gauge, '', '1 while GPUs are being read'],
  'gpu.poller.restarts': [counter, '{restart}', 'Times that the poller was replaced'],
} as const;

type Name = keyof typeof OBSERVED;
type Observe = (name: Name, value: number | undefined, further?: Attributes) => void;

/** The semantic conventions make these integers. */
const WHOLE: readonly string[] = [
  'hw.status',
  'hw.errors',
  'hw.gpu.io',
  'hw.gpu.memory.usage',
  'hw.gpu.memory.limit',
] satisfies Name[];
const STALE_MILLIS = 5000;
const STATES = ['ok', 'degraded', 'failed', 'predicted_failure'] as const;
const GPU: Attributes = { 'hw.type': 'gpu' };

/** The metrics that are read off the engine at each collection. */
export class ObservedMetrics {
  readonly #engine: Engine;
  readonly #settings: Pick<Settings, 'deviceMetrics'> & Pricing;
  /** What keeps a counter from stepping back, by UUID and name. */
  readonly #floors = new Map<string, { last: number; carried: number }>();
  readonly #activeCalls: () => number;
  /** The devices of the last collection. */
  #reported: DeviceInfo[] = [];
  #detach: (() => void) | undefined;

  constructor(engine: Engine, settings: Pick<Settings, 'deviceMetrics'> & Pricing, activeCalls = (): number => 0) {
    this.#activeCalls = activeCalls;
    this.#engine = engine;
    this.#settings = settings;
  }

  useMeter(meter: Meter | undefined): void {
    this.#detach?.();
    this.#detach = undefined;
    if (!meter) return;
    const instruments = new Map<string, Observable>(
      Object.entries(OBSERVED).map(([name, [create, unit, description]]) => [
        name,
        meter[create](name, { unit, description, valueType: WHOLE.includes(name) ? ValueType.INT : ValueType.DOUBLE }),
      ]),
    );
    const callback = (result: BatchObservableResult): void => {
      const marked = this.#settings.simulate ? { 'gpu.simulated': true } : {};
      this.#collect((name, value, further) => {
        const instrument = instruments.get(name);
        if (instrument && value !== undefined) result.observe(instrument, value, { ...further, ...marked });
      });
    };
    meter.addBatchObservableCallback(callback, [...instruments.values()]);
    this.#detach = () => meter.removeBatchObservableCallback(callback, [...instruments.values()]);
  }

  #collect(observe: Observe): void {
    const { state: phase, restarts } = this.#engine;
    observe('gpu.inference.active', this.#activeCalls());
    if (phase === 'starting') return;
    observe('gpu.poller.up', Number(phase === 'running'));
    observe('gpu.poller.restarts', restarts);
    if (!this.#settings.deviceMetrics) return;
    const gpus = this.#engine.gpus();
    // An application's SDK repeats a series for ever, so a device that is no more must end in no state.
    for (const device of this.#reported) {
      if (gpus.some((gpu) => gpu.device.uuid === device.uuid)) continue;
      for (const one of STATES) observe('hw.status', 0, { ...identityOf(device), ...GPU, 'hw.state': one });
    }
    this.#reported = gpus.map(({ device }) => device);
    for (const gpu of gpus) {
      const identity = identityOf(gpu.device);
      const ofDevice: Observe = (name, value, further) => observe(name, value, { ...identity, ...further });
      const { latest, readable } = gpu;
      const state = !readable ? 'failed' : latest?.uncorrectedErrors || latest?.recoveryAdvice ? 'degraded' : 'ok';
      for (const one of STATES) ofDevice('hw.status', Number(one === state), { ...GPU, 'hw.state': one });
      this.#observeCounters(gpu, ofDevice);
      if (latest && !latest.warmingUp && now() - latest.time < STALE_MILLIS) observeGauges(gpu, latest, ofDevice);
    }
  }

  #observeCounters(gpu: GpuView, observe: Observe): void {
    const { device, latest, busyMillis, transferredBytes, throttled } = gpu;
    const floor = (name: string): { last: number; carried: number } => {
      const key = `${device.uuid} ${name}`;
      const found = this.#floors.get(key) ?? { last: 0, carried: 0 };
      this.#floors.set(key, found);
      return found;
    };
    // A backdated span takes what had been unattributed.
    const observeHighest = (name: Name, value: number | undefined): void => {
      if (value === undefined) return;
      const highest = floor(name);
      highest.last = Math.max(highest.last, value);
      observe(name, highest.last);
    };
    const unattributedJoules = gpu.joules > 0 ? gpu.unattributedJoules : undefined;
    if (gpu.joules > 0) observe('hw.energy', gpu.joules, GPU);
    observeHighest('gpu.energy.unattributed', unattributedJoules);
    // The hours of a partitioned board are those of its instances.
    const unattributedSeconds = device.migEnabled ? 0 : gpu.unattributedMillis / 1000;
    observeHighest('gpu.cost.unattributed', priceOf(unattributedJoules, unattributedSeconds, this.#settings));
    if (busyMillis !== undefined) observe('gpu.busy.time', busyMillis / 1000);
    for (const [direction, bytes] of Object.entries(transferredBytes ?? {})) {
      observe('hw.gpu.io', bytes && Math.round(bytes), { 'network.io.direction': direction });
    }
    for (const reason of latest?.throttleReasons ? THROTTLE_REASONS : throttled.keys()) {
      observe('gpu.throttle.time', (throttled.get(reason)?.millis ?? 0) / 1000, {
        'gpu.throttle.reason': reason,
      });
    }
    for (const type of ['corrected', 'uncorrected'] as const) {
      const count = latest?.[`${type}Errors`];
      if (count === undefined) continue;
      // The driver's count starts again when it is reloaded.
      const errors = floor(type);
      if (count < errors.last) errors.carried += errors.last;
      errors.last = count;
      observe('hw.errors', errors.carried + count, { ...GPU, 'error.type': type });
    }
  }
}

function identityOf(device: DeviceInfo): Attributes {
  const { index, uuid, name, driverVersion, mig } = device;
  return {
    'hw.id': uuid,
    'hw.name': mig ? `gpu${index}-mig${mig.slot}` : `gpu${index}`,
    'hw.model': name,
    'hw.vendor': vendorOf(device),
    ...(driverVersion && { 'hw.driver_version': driverVersion }),
    ...(mig && { 'hw.parent': mig.boardUuid }),
  };
}

function observeGauges(gpu: GpuView, reading: Reading, observe: Observe): void {
  const { gpm, memoryUsedBytes: used, memoryTotalBytes: total } = reading;
  observe('hw.gpu.utilization', reading.utilization, { 'hw.gpu.task': 'general' });
  observe('hw.gpu.utilization', reading.encoderUtilization, { 'hw.gpu.task': 'encoder' });
  observe('hw.gpu.utilization', reading.decoderUtilization, { 'hw.gpu.task': 'decoder' });
  observe('hw.gpu.memory.usage', used);
  observe('hw.gpu.memory.limit', total);
  observe('hw.gpu.memory.utilization', used !== undefined && total ? used / total : undefined);
  observe('gpu.memory.free', reading.memoryFreeBytes);
  observe('hw.power', wattsOf(reading) ?? gpu.watts, GPU);
  observe('gpu.power.limit', reading.powerLimitWatts);
  observe('gpu.power.idle', gpu.joules > 0 ? gpu.idleWatts : undefined);
  observe('hw.temperature', reading.temperatureCelsius, { 'hw.sensor_location': 'gpu' });
  observe('hw.fan.speed_ratio', reading.fanSpeedRatio);
  observe('gpu.clock.frequency', reading.smClockHertz, { 'gpu.clock.domain': 'sm' });
  observe('gpu.clock.frequency', reading.memoryClockHertz, { 'gpu.clock.domain': 'memory' });

  const source = { 'gpu.activity.source': activitySourceOf(reading) };
  observe('gpu.sm.utilization', smActivityOf(reading), source);
  observe('gpu.memory.bandwidth.utilization', memoryActivityOf(reading), source);
  observe('gpu.sm.occupancy', gpm?.smOccupancy);
  observe('gpu.tensor.utilization', gpm?.tensorUtilization);
  const peak = gpu.device.peakBytesPerSecond;
  if (peak && gpm?.dramUtilization !== undefined) observe('gpu.memory.bandwidth.usage', gpm.dramUtilization * peak);
}
