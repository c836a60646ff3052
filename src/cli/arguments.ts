import { InvalidArgumentError, Option } from 'commander';
import { VENDORS, type Vendors } from '../backends/backend.ts';
import { devices, list, oneOf } from '../options/parsers.ts';
import type { DeviceSelector } from '../poller/protocol/messages.ts';

/** The flags of every command that reads GPUs. */
export interface GpuFlags {
  devices?: DeviceSelector[];
  vendors?: Vendors;
  simulate?: boolean;
  library?: string;
}

export function numberBetween(low: number, high: number, what: string, whole = false): (text: string) => number {
  return (text) => {
    const value = /^\s*(\d+\.?\d*|\.\d+)\s*$/.test(text) ? Number(text) : NaN;
    if (value >= low && value <= high && (!whole || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Give ${what} from ${low} to ${high}.`);
  };
}

export function httpUrl(text: string): string {
  const url = text.trim();
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return url;
  throw new InvalidArgumentError('Give an http or https URL, such as http://collector:4318.');
}

export function parameter(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const at = text.indexOf('=');
  const key = text.slice(0, Math.max(0, at)).trim();
  if (!key) throw new InvalidArgumentError('Write it as KEY=VALUE.');
  if (Object.hasOwn(earlier, key)) throw new InvalidArgumentError(`${key} is given twice.`);
  return { ...earlier, [key]: text.slice(at + 1) };
}

export function devicesOption(): Option {
  const description = 'GPUs by index, UUID or PCI address, such as 0,2 (default: what *_VISIBLE_DEVICES allow)';
  return new Option('--devices <list>', description).argParser((text) => {
    try {
      return devices(text.trim().split(/[\s,]+/), '--devices');
    } catch {
      throw new InvalidArgumentError('Give indices, UUIDs or PCI addresses, separated by commas.');
    }
  });
}

export function vendorsOption(): Option {
  const description = `whose GPUs to read, of ${VENDORS.join(',')} (default: NVIDIA's, else the other discrete cards)`;
  return new Option('--vendors <list>', description).argParser((text) => {
    try {
      return list(oneOf(VENDORS), 'vendors', 16)(text.trim().split(/[\s,]+/), '--vendors');
    } catch {
      throw new InvalidArgumentError(`Give any of ${VENDORS.join(', ')}, separated by commas.`);
    }
  });
}

export function simulateOption(): Option {
  return new Option('--simulate', 'use a simulated GPU, and label every figure so');
}

export function libraryOption(): Option {
  return new Option('--library <path>', "NVML's library file (default: searched for)");
}

export function modeOption(): Option {
  return new Option('--socket-mode <octal>', 'who may use --socket').default(0o660, '660').argParser((text) => {
    if (/^0?[0-7]{3}$/.test(text)) return Number.parseInt(text, 8);
    throw new InvalidArgumentError('Give three octal digits, such as 660.');
  });
}
