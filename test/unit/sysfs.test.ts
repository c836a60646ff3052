import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { openSysfs } from '../../src/backends/sysfs/backend.ts';
import { Folder } from '../../src/backends/sysfs/files.ts';
import { problem } from '../../src/model/problems.ts';
import { ENERGY_SOURCES } from '../../src/model/reading.ts';
import { parseOptions } from '../../src/options/settings.ts';
import { select } from '../../src/poller/server/selection.ts';
import { SensorReader } from '../../src/sensing/sensor-reader.ts';
import * as sysfs from '../support/sysfs.ts';

const { APU, ARC_I915, ARC_XE, INSTINCT, INTEL_INTEGRATED, RADEON, buildKfd, buildSysfs, gpuMetrics } = sysfs;

let root: string;
let time: number;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'sysfs-'));
  time = 100_000;
});
afterEach(() => {
  vi.restoreAllMocks();
  rmSync(root, { recursive: true });
});

const openAll = () =>
  openSysfs({ sysfsPath: root }, new Int32Array(1), () => time).cards.map((card, index) => card.open(index));

function open(model: sysfs.Model, files: sysfs.Files = {}) {
  const [card] = buildSysfs(root, [model]);
  card.set(files);
  const [board] = openAll();
  const [{ device, sensors }] = board.units;
  const reader = new SensorReader(device, sensors, () => time);
  return { ...card, board, device, sensors, reader, read: () => reader.sample(ENERGY_SOURCES) };
}

test("a Radeon's sensors go by their labels, and its accumulator is left alone", () => {
  const { read, device } = open(RADEON, { unique_id: 'ABCDEF0123456789' });
  expect(device).toMatchObject({ vendor: 'AMD', name: 'Radeon', uuid: 'GPU-abcdef0123456789', integrated: undefined });
  const reading = read();
  expect(reading).toMatchObject({
    averageWatts: 20,
    powerLimitWatts: 330,
    utilization: 0.01,
    memoryUtilization: 0,
    memoryUsedBytes: 2 ** 28,
    memoryTotalBytes: 24 * 2 ** 30,
    temperatureCelsius: 48,
    smClockHertz: 2.1e9,
    memoryClockHertz: 1.2e9,
  });
  expect(reading.energyJoules).toBeUndefined();
});

test.for([
  [gpuMetrics(1, 3, 120, { at: 24, joules: 90.5 }), 90.5],
  [gpuMetrics(1, 4, 288, { at: 24, joules: 7 }), 7],
  [gpuMetrics(1, 5, 360, { at: 88, joules: 8 }), 8],
  [gpuMetrics(1, 3, 120, { at: 24, joules: 0 }), undefined],
  [gpuMetrics(1, 5, 360), undefined],
  [gpuMetrics(1, 9, 360, { at: 88, joules: 8 }), undefined],
  [gpuMetrics(1, 5, 360, { at: 88, joules: 8 }).subarray(0, 60), undefined],
] as const)("an Instinct's accumulator is read only from a table that is known and whole (%#)", ([table, joules]) => {
  expect(open(INSTINCT, { gpu_metrics: table }).sensors.energyJoules()).toBe(joules);
});

test("an APU's memory includes the system's, and its power comes with a warning", () => {
  const { read, device, board } = open(APU);
  expect(device).toMatchObject({ integrated: true, uuid: 'GPU-0000:03:00.0' });
  expect(read()).toMatchObject({ instantWatts: 8, memoryUsedBytes: 1.25 * 2 ** 30, memoryTotalBytes: 16 * 2 ** 30 });
  expect(board.warnings.map(({ code }) => code)).toEqual(['power_includes_cpu']);
});

test.for([
  ['20000000\r\n', 20],
  ['20000000\n\0\0\0', 20],
  ['', undefined],
  ['N/A', undefined],
  ['0', undefined],
  [undefined, undefined],
] as const)('a power file of %j reads as %s', ([text, watts]) => {
  const { setHwmon, read } = open(RADEON);
  setHwmon({ power1_average: text });
  expect(read()).toMatchObject({ averageWatts: watts, temperatureCelsius: 48 });
});

test.for([
  [ARC_I915, 'energy1_input', '../gt/gt0/rc6_residency_ms', 100],
  [ARC_XE, 'energy2_input', 'tile0/gt0/gtidle/idle_residency_ms', 100],
  [ARC_I915, 'energy1_input', '../gt/gt0/rc6_residency_ms', 1000],
] as const)("an Arc's power and period are learned from its counter alone (%#)", ([model, counter, idle, period]) => {
  const { set, setHwmon, read, reader, device } = open(model);
  const start = time;
  let reading = read();
  for (let poll = 0; time - start < 12 * period; poll++) {
    time += period * (0.2 + (poll % 5) / 20);
    setHwmon({ [counter]: 7e9 + 120e3 * period * Math.floor((time - start) / period) });
    set({ [idle]: Math.round(1000 + (time - start) / 4) });
    reading = read();
  }
  expect(device.vendor).toBe('Intel');
  expect(reading.timing.counter.period / period).toBeCloseTo(1, 1);
  expect(reading.countedWatts / 120).toBeCloseTo(1, 1);
  expect(reading.utilization).toBeCloseTo(0.75, 1);
  expect(reading.memoryUsedBytes).toBeUndefined();
  expect(reader.warnings).toEqual([]);
});

test('a card that is gone has a fault', () => {
  const { board, folder } = open(RADEON);
  expect(board.takeFault()).toBeUndefined();
  rmSync(folder, { recursive: true });
  expect(board.takeFault()?.code).toBe('gpu_lost');
});

test('a sysfsPath with no sysfs is named', () => {
  expect(openAll).toThrow(`sysfsPath is ${root}`);
});

test.for([RADEON, APU, ARC_XE])('no file that wakes a suspended $driver card is read', (model) => {
  const reads = vi.spyOn(Folder.prototype, 'bytes');
  const { board } = open(model, { 'power/runtime_status': 'suspended', 'power/control': 'auto' });
  expect([board.isDormant(false), board.isDormant(true), board.takeFault()]).toEqual([true, true, undefined]);
  const names = reads.mock.calls.flat();
  expect(names).toContain('power/runtime_status');
  expect(names.filter((name) => /_(input|average|cap|max|percent|ms|freq)$|metrics|mem_info/.test(name))).toEqual([]);
});

/** The seconds, of the next ten, in which the card is read. */
function secondsRead({ board, read }: ReturnType<typeof open>, working = false) {
  return Array.from({ length: 10 }, (_, second) => second).filter(() => {
    time += 1000;
    return !board.isDormant(working) && read();
  });
}

test('an idle card that can suspend is left alone for longer than that takes', () => {
  const card = open(RADEON, { 'power/control': 'auto', 'power/autosuspend_delay_ms': 5000 });
  expect(secondsRead(card)).toEqual([0, 1, 9]);
  // It stayed awake, so something else holds it.
  expect(secondsRead(card)).toHaveLength(10);
});

test.for([
  ['work is measured', {}, true],
  ['it is busy', { gpu_busy_percent: 60 }, false],
  ['it never suspends', { 'power/control': 'on' }, false],
  ['it drives a display', { '../card1-DP-1/enabled': 'enabled', '../card1-DP-1/dpms': 'On' }, false],
] as const)('a card is read throughout while %s', ([, files, working]) => {
  expect(secondsRead(open(RADEON, { 'power/control': 'auto', ...files }), working)).toHaveLength(10);
});

test("an AMD card's activity is not believed just after it wakes", () => {
  const { board, set, sensors } = open(RADEON, { 'power/runtime_status': 'suspended', gpu_busy_percent: 99 });
  board.isDormant(true);
  set({ 'power/runtime_status': 'active' });
  time += 5000;
  expect([board.isDormant(true), sensors.utilization(), sensors.averageWatts()]).toEqual([false, undefined, 20]);
  time += 11_000;
  expect(sensors.utilization()?.utilization).toBe(0.99);
});

const NVIDIA = { index: 0, uuid: 'GPU-aa', name: 'RTX', vendor: 'NVIDIA', pciBusId: '00000000:0A:00.0' };

/** The buses of the chosen cards, and any problems. */
function choose(interest, { nvidia = false, failure = 'library_not_found' } = {}) {
  const devices = [...(nvidia ? [NVIDIA] : []), ...openAll().map(({ units }) => units[0].device)];
  const cards = devices.map((one, index) => ({
    index,
    vendor: one.vendor,
    devices: [{ ...one, index }],
    warnings: [],
  }));
  const absent = nvidia ? [] : [{ vendor: 'NVIDIA', problem: problem(failure, 'NVML failed') }];
  const { groups, warnings, reason } = select(cards, { serverDevices: [], ...interest }, absent);
  const buses = groups[0].map((id) => devices.find(({ uuid }) => uuid === id).pciBusId.at(-6));
  return [...buses, ...[...warnings, reason].flatMap((found) => found?.code ?? [])].join(' ');
}

test.for([
  [{}, '4 5 6'],
  [{ vendors: ['amd'] }, '4 5 3'],
  [{ vendors: ['intel'] }, '6 7'],
  [{ vendors: ['nvidia'] }, 'library_not_found'],
  [{ vendors: ['nvidia', 'intel'] }, '6 7 library_not_found'],
  [{ devices: [3] }, '3'],
  [{ vendors: ['intel'], devices: [0] }, '6'],
  [{ devices: ['03:00.0', '0000:06:00.0', 'GPU-0000:07'] }, '3 6 7'],
  [{ rocrVisibleDevices: '0' }, '5 6'],
  [{ rocrVisibleDevices: '1' }, '6'],
  [{ rocrVisibleDevices: 'GPU-00000000000000f4' }, '4 6'],
  [{ rocrVisibleDevices: '2, 0', hipVisibleDevices: '1' }, '5 6'],
  [{ hipVisibleDevices: '2', cudaVisibleDevices: '0' }, '4 6'],
  [{ cudaVisibleDevices: '2' }, '4 6'],
  [{ hipVisibleDevices: '0,9,2' }, '5 6 unknown_device'],
  [{ vendors: ['amd'], hipVisibleDevices: '-1' }, 'no_devices'],
] as const)('among an APU, two Radeons and two Intel GPUs, %j chooses "%s"', ([interest, chosen]) => {
  buildSysfs(root, [APU, RADEON, RADEON, ARC_XE, INTEL_INTEGRATED])[1].set({ unique_id: 'f4' });
  buildKfd(root, [5, 3, 4]);
  expect(choose(interest)).toBe(chosen);
});

test("NVIDIA's cards come first, even while their driver is broken", () => {
  buildSysfs(root, [RADEON]);
  expect(choose({}, { nvidia: true })).toBe('A');
  expect(choose({ devices: ['0a:00.0', 1] }, { nvidia: true })).toBe('A 3');
  expect(choose({ vendors: ['amd', 'nvidia'] }, { nvidia: true })).toBe('A 3');
  expect(choose({ vendors: ['amd'], devices: [0] }, { nvidia: true })).toBe('3');
  expect(choose({}, { failure: 'driver_mismatch' })).toBe('driver_mismatch');
  expect(choose({ hipVisibleDevices: '' })).toBe('no_devices');
});

test('devices takes a PCI address as lspci, the kernel and nvidia-smi write it', () => {
  const devices = ['0c:00.0', '0000:0c:00.0', '00000000:0C:00.0', 'GPU-0000:0c:00.0'];
  expect(parseOptions({ devices })).toEqual({ devices });
  expect(() => parseOptions({ devices: ['0c:00'] })).toThrow('PCI address');
});
