import { GIB } from './scenario.ts';

/** Name, attributes, instrument, unit, and the value while the default card is busy and has corrected 7 errors. */
export const DEVICE_METRICS = [
  ['hw.gpu.utilization', { 'hw.gpu.task': 'general' }, 'gauge', '1', 1],
  ['hw.gpu.utilization', { 'hw.gpu.task': 'encoder' }, 'gauge', '1', 0.02],
  ['hw.gpu.utilization', { 'hw.gpu.task': 'decoder' }, 'gauge', '1', 0.03],
  ['hw.gpu.memory.usage', {}, 'up-down counter', 'By', 8 * GIB],
  ['hw.gpu.memory.limit', {}, 'up-down counter', 'By', 24 * GIB],
  ['hw.gpu.memory.utilization', {}, 'gauge', '1', 1 / 3],
  ['hw.power', { 'hw.type': 'gpu' }, 'gauge', 'W', 400],
  ['hw.temperature', {}, 'gauge', 'Cel', 55],
  ['hw.fan.speed_ratio', {}, 'gauge', '1', 0.4],
  ['hw.errors', { 'hw.type': 'gpu', 'error.type': 'corrected' }, 'counter', '{error}', 7],
  ['hw.errors', { 'hw.type': 'gpu', 'error.type': 'uncorrected' }, 'counter', '{error}', 0],
  ['hw.status', { 'hw.type': 'gpu', 'hw.state': 'failed' }, 'up-down counter', '1', 0],
  ['gpu.sm.utilization', { 'gpu.activity.source': 'busy_time' }, 'gauge', '1', 1],
  ['gpu.memory.bandwidth.utilization', { 'gpu.activity.source': 'busy_time' }, 'gauge', '1', 0.6],
  ['gpu.memory.free', {}, 'up-down counter', 'By', 15.75 * GIB],
  ['gpu.clock.frequency', { 'gpu.clock.domain': 'sm' }, 'gauge', 'Hz', 2520e6],
  ['gpu.clock.frequency', { 'gpu.clock.domain': 'memory' }, 'gauge', 'Hz', 10501e6],
  ['gpu.power.limit', {}, 'gauge', 'W', 450],
];
