// AMD's and Intel's cards, read from the files that their Linux drivers offer to any user.
import { release } from 'node:os';
import { now as systemNow } from '../../model/clock.ts';
import { type Problem, ProblemError, problem } from '../../model/problems.ts';
import type { Backend, BackendOptions, Board } from '../backend.ts';
import { whyPidsDiffer } from '../procfs.ts';
import { amd } from './amd.ts';
import type { Place, SysfsDriver } from './driver.ts';
import { DrmFiles } from './drm-files.ts';
import { Folder } from './files.ts';
import { intel } from './intel.ts';
import { nameOf } from './names.ts';
import { DrmProcesses } from './processes.ts';
import { Sleep } from './sleep.ts';

const DRIVERS = new Map<string, SysfsDriver>([
  ['amdgpu', amd],
  ['i915', intel],
  ['xe', intel],
]);
/** Nobody has measured these sensors' windows and lags. */
const SHORTEST_SPAN_MILLIS = 1000;

function findCards(sys: Folder): { place: Place; driver: SysfsDriver }[] {
  const drm = sys.in('class/drm');
  return drm.list(/^card\d+$/).flatMap((name) => {
    const card = drm.in(name);
    const device = card.in('device');
    const uevent = device.fields('uevent');
    const [driverName = '', address, pciId] = ['DRIVER', 'PCI_SLOT_NAME', 'PCI_ID'].map((key) => uevent.get(key));
    const driver = DRIVERS.get(driverName);
    if (!driver || !address) return [];
    const hwmons = device.in('hwmon');
    const names = hwmons.list(/^hwmon\d+$/);
    // i915 adds one for each tile.
    const own = names.find((one) => hwmons.text(`${one}/name`) === driverName) ?? names[0] ?? 'none';
    const id = pciId?.toUpperCase().match(/^[\dA-F]{4}:[\dA-F]{4}$/)?.[0] ?? 'unknown';
    const hwmon = hwmons.in(own);
    return {
      driver,
      place: { sys, card, device, hwmon, driver: driverName, address: address.toLowerCase(), pciId: id },
    };
  });
}

export function openSysfs({ sysfsPath }: BackendOptions, calls: Int32Array, now = systemNow, proc = '/proc'): Backend {
  const sys = new Folder(sysfsPath ?? '/sys', calls);
  if (sysfsPath !== undefined && sys.list(/^class$/).length === 0) {
    throw new ProblemError(problem('no_devices', `sysfsPath is ${sysfsPath}, where no sysfs is mounted`));
  }
  const files = new DrmFiles(new Folder(proc, calls), now);
  const owners = new Map<string, string>();

  function open(address: string, integrated: boolean, index: number): Board {
    const lost = (): Problem => problem('gpu_lost', `GPU ${index} has left ${address}`);
    // A card whose driver was bound again has new numbers.
    const found = findCards(sys).find(({ place }) => place.address === address);
    if (!found) throw new ProblemError(lost());
    const { place, driver } = found;
    const { sensors, uniqueId, powerIncludesCpu, runtimeIndices, computeMemory } = driver.open(place, integrated, now);
    const processes = new DrmProcesses(place, integrated, {
      files,
      now,
      computeMemory: () => (whyPidsDiffer(proc) ? undefined : computeMemory?.()) ?? new Map(),
    });
    // The virtual functions of one card have its id.
    if (uniqueId && !owners.has(uniqueId)) owners.set(uniqueId, address);
    const sleep = new Sleep(place, sensors, driver.wakeMillis, now);
    const [folder, file] = place.hwmon.text('name') ? [place.hwmon, 'name'] : [place.device, 'uevent'];
    const device = {
      index,
      uuid: `GPU-${uniqueId && owners.get(uniqueId) === address ? uniqueId : address}`,
      name: nameOf(place, driver.vendor, new Folder('/usr/share', calls)),
      vendor: driver.vendor,
      driverVersion: sys.text(`module/${place.driver}/version`) ?? release(),
      pciBusId: address,
      averageWindowMillis: 0,
      shortestSpanMillis: SHORTEST_SPAN_MILLIS,
      integrated: integrated || undefined,
      runtimeIndices,
    };
    return {
      units: [{ device, sensors: sleep.sensors, processes }],
      warnings: powerIncludesCpu
        ? [problem('power_includes_cpu', `${device.name} shares its power sensor with the CPU`)]
        : [],
      isDormant: (working) => sleep.isDormant(working),
      takeFault: () => (folder.bytes(file) ? undefined : lost()),
      close() {},
    };
  }

  const cards = findCards(sys)
    .map(({ place, driver }) => ({ address: place.address, driver, integrated: driver.isIntegrated(place) }))
    .sort((a, b) => Number(a.integrated) - Number(b.integrated) || (a.address < b.address ? -1 : 1));
  return {
    cards: cards.map(({ address, driver, integrated }) => ({
      vendor: driver.vendor,
      open: (index) => open(address, integrated, index),
    })),
    close() {},
  };
}
