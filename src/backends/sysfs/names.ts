import type { Place } from './driver.ts';
import type { Folder } from './files.ts';

/** A card's name from its own memory, or else from whichever list of PCI ids the system has. */
export function nameOf({ device, pciId }: Place, vendor: string, share: Folder): string {
  const [vendorId, deviceId] = pciId.toLowerCase().split(':');
  const revision = device.text('revision')?.match(/^0x([\da-f]{2})$/)?.[1];
  // One chip is sold under several names, which only libdrm's list tells apart.
  const marketed = (): string | undefined =>
    vendorId === '1002' && revision
      ? share.text('libdrm/amdgpu.ids')?.match(new RegExp(`^${deviceId},\\s*${revision},\\s*(.+)`, 'im'))?.[1]
      : undefined;
  const listed = (): string | undefined => {
    const ids = share.text('hwdata/pci.ids') ?? share.text('misc/pci.ids');
    const devices = ids?.match(new RegExp(`^${vendorId} .*\\n((?:[\\t#].*\\n?)*)`, 'm'))?.[1];
    const name = devices?.match(new RegExp(`^\\t${deviceId} +(.+)`, 'm'))?.[1];
    return name && `${vendor} ${/\[(.+)\]/.exec(name)?.[1] ?? name}`;
  };
  return device.text('product_name') ?? marketed() ?? listed() ?? `${vendor} GPU ${pciId}`;
}
