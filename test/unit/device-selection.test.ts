import { expect, test } from 'vitest';
import { problem } from '../../src/model/problems.ts';
import { select } from '../../src/poller/server/selection.ts';

function card(index: number, uuid: string, { name = 'RTX', bus = index, instances = 0 } = {}) {
  const board = { index, uuid, name, pciBusId: `00000000:0${bus}:00.0`, migEnabled: instances > 0 };
  const parts = Array.from({ length: instances }, (_, slot) => ({
    index,
    name,
    uuid: `MIG-${slot}${index}`,
    mig: { boardUuid: uuid, slot, gpuInstanceId: slot + 1, computeInstanceId: 0 },
  }));
  return { index, devices: [board, ...parts], warnings: [] };
}

const denied = (index: number) => ({ index, devices: [], warnings: [], fault: problem('no_permission', 'Denied') });
const ALIKE = [card(0, 'GPU-aa'), card(1, 'GPU-ab'), card(2, 'GPU-cc')];
const MIXED = [card(0, 'GPU-aa'), card(1, 'GPU-ab', { name: 'H100' })];
const SPLIT = [card(0, 'GPU-aa', { instances: 2 }), card(1, 'GPU-ab')];

function choose(cards, interest) {
  const { groups, warnings, reason } = select(cards, { serverDevices: [], ...interest });
  return { uuids: groups[0].join(' '), codes: [...warnings, reason].flatMap((found) => found?.code ?? []).join(' ') };
}

test.for([
  [undefined, 'GPU-aa GPU-ab GPU-cc', ''],
  ['2,0', 'GPU-cc GPU-aa', ''],
  [' 1 , 2,', 'GPU-ab GPU-cc', ''],
  ['GPU-c,gpu-AB', 'GPU-cc GPU-ab', ''],
  ['0,2,-1,1', 'GPU-aa GPU-cc', ''],
  ['0,7,1', 'GPU-aa', 'unknown_device'],
  ['1,second,2', 'GPU-ab', 'unknown_device'],
  ['', '', 'no_devices'],
  ['-1', '', 'no_devices'],
  ['all', '', 'unknown_device no_devices'],
  ['GPU-a', '', 'unknown_device no_devices'],
  ['0,0', '', 'unknown_device no_devices'],
])('CUDA_VISIBLE_DEVICES=%j leaves "%s"', ([cudaVisibleDevices, uuids, codes]) => {
  expect(choose(ALIKE, { cudaVisibleDevices })).toEqual({ uuids, codes });
});

test.for([
  [undefined, 'MIG-00 MIG-10 GPU-ab'],
  ['MIG-10', 'MIG-10'],
  ['MIG-GPU-aa/2/0', 'MIG-10'],
  ['0', 'MIG-00 MIG-10'],
  ['GPU-aa', 'MIG-00 MIG-10'],
])('on a MIG board, %j claims instances and never the board', ([cudaVisibleDevices, uuids]) => {
  expect(choose(SPLIT, { cudaVisibleDevices })).toEqual({ uuids, codes: '' });
});

test.for([
  [{ cudaVisibleDevices: '0' }, 'device_order_uncertain'],
  [{ cudaVisibleDevices: '0', cudaDeviceOrder: 'PCI_BUS_ID' }, ''],
  [{ cudaVisibleDevices: '1,0' }, ''],
  [{ cudaVisibleDevices: 'GPU-ab' }, ''],
  [{ devices: [0] }, ''],
] as const)('with mixed cards, %j warns of "%s"', ([interest, codes]) => {
  expect(choose(MIXED, interest).codes).toBe(codes);
});

test("CUDA's numbers follow the bus and skip denied cards, while the devices option keeps NVML's", () => {
  const cards = [denied(0), card(1, 'GPU-aa', { bus: 9 }), card(2, 'GPU-ab', { bus: 3 })];
  expect(choose(cards, { cudaVisibleDevices: '0' })).toEqual({ uuids: 'GPU-ab', codes: '' });
  expect(choose(cards, { cudaVisibleDevices: '0', devices: [1] })).toEqual({ uuids: 'GPU-aa', codes: '' });
  expect(choose(cards, { devices: [0] })).toEqual({ uuids: '', codes: 'no_permission' });
});

test('an unknown entry of the devices option is skipped, and the rest stay', () => {
  expect(choose(ALIKE, { devices: [7, 'GPU-cc', 2] })).toEqual({ uuids: 'GPU-cc', codes: 'unknown_device' });
});
