import type { DeviceInfo } from '../../model/reading.ts';
import type { Sensors } from '../../model/sensors.ts';
import type { Folder } from './files.ts';

/** Where one card lies in sysfs. */
export interface Place {
  sys: Folder;
  /** `class/drm/cardN`, and its `device`. */
  card: Folder;
  device: Folder;
  /** It may not exist. */
  hwmon: Folder;
  driver: string;
  address: string;
  /** Vendor and device, such as `1002:73BF`. */
  pciId: string;
}

/** What one vendor's kernel driver offers. Only a sensor's getter may read a file that wakes the card. */
export interface SysfsDriver {
  vendor: string;
  isIntegrated(place: Place): boolean;
  /** For how long activity cannot be believed after the card has woken. */
  wakeMillis: number;
  open(
    place: Place,
    integrated: boolean,
    now: () => number,
  ): {
    sensors: Sensors;
    uniqueId?: string;
    powerIncludesCpu?: boolean;
    /** What each process holds, by its pid in the host's namespace. */
    computeMemory?(): Map<number, number>;
  } & Pick<DeviceInfo, 'runtimeIndices'>;
}

/** The input of the first of `labels` that a hwmon has, such as `temp2_input`. */
export function labelled(hwmon: Folder, kind: string, ...labels: string[]): string | undefined {
  const inputs = hwmon.list(new RegExp(`^${kind}\\d+_input$`));
  const own = inputs.map((input) => hwmon.text(input.replace('input', 'label')) ?? '');
  return labels.map((label) => inputs[own.indexOf(label)]).find(Boolean);
}
