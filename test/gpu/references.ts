// Two views of the card that share no code with the package.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import koffi from 'koffi';
import { expect } from 'vitest';

/** A figure that the card does not give is absent. */
export interface SmiRow {
  index: number;
  uuid: string;
  name: string;
  totalBytes: number | undefined;
  usedBytes: number | undefined;
  watts: number | undefined;
}

export const MEBIBYTE = 2 ** 20;

function figure(text: string | undefined, scale = 1): number | undefined {
  const value = Number.parseFloat(text ?? '');
  return Number.isNaN(value) ? undefined : value * scale;
}

export async function querySmi(): Promise<SmiRow[]> {
  const { stdout } = await promisify(execFile)(
    'nvidia-smi',
    ['--query-gpu=index,uuid,memory.total,memory.used,power.draw,name', '--format=csv,noheader,nounits'],
    { timeout: 20_000 },
  );
  return stdout
    .split(/\r?\n/)
    .filter((line) => line.includes(', '))
    .map((line) => {
      const [index, uuid = '', total, used, watts, ...name] = line.split(', ');
      return {
        index: Number(index),
        uuid,
        name: name.join(', '),
        totalBytes: figure(total, MEBIBYTE),
        usedBytes: figure(used, MEBIBYTE),
        watts: figure(watts),
      };
    });
}

/** Asks nvidia-smi and not the package, so that a package that misses a card fails instead of skipping. */
export async function whyNoCard(): Promise<string | undefined> {
  try {
    return (await querySmi()).length > 0 ? undefined : 'nvidia-smi lists no GPU';
  } catch (error) {
    const { code, stdout, stderr, message } = error as Error & { code?: unknown; stdout?: string; stderr?: string };
    if (code === 'ENOENT') return 'nvidia-smi is not on the PATH';
    return `nvidia-smi failed: ${(stdout || stderr || message).trim().split('\n')[0]}`;
  }
}

export function openEnergyCounters() {
  const defaultName = process.platform === 'win32' ? 'nvml.dll' : 'libnvidia-ml.so.1';
  const library = koffi.load(process.env.OTEL_INSTRUMENTATION_GPU_LIBRARY_PATH || defaultName);
  const getHandle = library.func('int nvmlDeviceGetHandleByIndex_v2(unsigned int index, _Out_ void **device)');
  const getEnergy = library.func('int nvmlDeviceGetTotalEnergyConsumption(void *device, _Out_ uint64_t *millijoules)');
  const status = library.func('int nvmlInit_v2()')();
  if (status !== 0) throw new Error(`nvmlInit_v2 returned ${status}, though nvidia-smi works`);

  return {
    joules(index: number): number | undefined {
      const device = [null];
      const millijoules = [0];
      const ok = getHandle(index, device) === 0 && getEnergy(device[0], millijoules) === 0;
      return ok ? Number(millijoules[0]) / 1000 : undefined;
    },
    close: (): void => void library.func('int nvmlShutdown()')(),
  };
}

export function expectWithin(label: string, ours: number | undefined, reference: number, tolerance: number): void {
  console.log(`${label}: ${ours?.toFixed(1)} against ${reference.toFixed(1)} (allowed: ±${tolerance.toFixed(1)})`);
  expect(Math.abs((ours ?? Number.NaN) - reference), label).toBeLessThanOrEqual(tolerance);
}
