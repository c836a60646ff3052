import { accessSync, constants, existsSync, readdirSync } from 'node:fs';
import { type Problem, problem } from '../../model/problems.ts';
import { allKnown, byUuid, type Choice, denied, type KnownCard, whole } from '../naming.ts';

/** The variables by which CUDA hides cards from a process, and numbers the rest. */
export interface CudaVariables {
  cudaVisibleDevices?: string;
  cudaDeviceOrder?: string;
}

/** Under a device cgroup, one user's jobs may see different cards under the same index. */
export function deniedNvidiaCards(): string {
  const nodes = existsSync('/dev/nvidiactl') ? readdirSync('/dev').filter((name) => /^nvidia\d+$/.test(name)) : [];
  let mask = 0n;
  for (const name of nodes) {
    try {
      // This asks the cgroup without opening the device, which would wake it.
      accessSync(`/dev/${name}`, constants.R_OK | constants.W_OK);
    } catch {
      mask |= 1n << BigInt(name.slice('nvidia'.length));
    }
  }
  return mask === 0n ? '' : `-${mask.toString(36)}`;
}

/** As CUDA reads the variable: unset is all, and the list ends at the first entry that names no GPU. */
export function visibleToCuda(cards: readonly KnownCard[], variables: CudaVariables, warnings: Problem[]): Choice[] {
  if (variables.cudaVisibleDevices === undefined) return cards.flatMap((card) => whole(card) ?? []);

  // CUDA does not number the cards that it may not open.
  const numbered = cards.filter((card) => !denied(card));
  const bus = (card: KnownCard): string => card.devices[0]?.pciBusId ?? '';
  if (numbered.every(bus)) numbered.sort((a, b) => bus(a).localeCompare(bus(b)));
  const mixed = new Set(numbered.flatMap(({ devices }) => devices[0]?.name ?? [])).size > 1;

  const choices: Choice[] = [];
  let byNumber = false;
  for (const entry of variables.cudaVisibleDevices.split(',').map((part) => part.trim())) {
    // CUDA reads a number as strtoul does, and ignores what follows the digits.
    const number = Number.parseInt(entry, 10);
    const isUuid = /^(GPU|MIG)-/i.test(entry);
    const choice = isUuid ? byUuid(numbered, entry) : whole(numbered[number]);
    if (!choice) {
      if (isUuid && !allKnown(cards)) continue;
      if (entry !== '' && entry !== '-1') {
        warnings.push(problem('unknown_device', `CUDA_VISIBLE_DEVICES ends at "${entry}", which names no single GPU`));
      }
      break;
    }
    if (!isUuid && choices.some(({ card }) => card === choice.card)) {
      warnings.push(problem('unknown_device', `CUDA_VISIBLE_DEVICES repeats ${entry}, so CUDA sees no GPU`));
      return [];
    }
    byNumber ||= !isUuid;
    choices.push(choice);
  }
  if (byNumber && mixed && choices.length < numbered.length && variables.cudaDeviceOrder !== 'PCI_BUS_ID') {
    const what = 'The GPUs differ, and CUDA numbers them fastest first, which NVML cannot tell; bus order is assumed';
    warnings.push(problem('device_order_uncertain', what));
  }
  return choices;
}
