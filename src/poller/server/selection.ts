import { type Problem, problem } from '../../model/problems.ts';
import type { DeviceInfo } from '../../model/reading.ts';
import type { DeviceSelector, Interest, Inventory } from '../protocol/messages.ts';
import type { CardState } from './cards.ts';

interface Choice {
  card: CardState;
  /** Empty while the card cannot be opened. */
  devices: DeviceInfo[];
}

/** Works out which of the host's cards one process means. */
export function select(cards: readonly CardState[], interest: Interest): Inventory {
  const warnings: Problem[] = [];
  const named = (selectors: readonly DeviceSelector[]): Choice[] =>
    selectors.flatMap((selector) => {
      const choice = typeof selector === 'number' ? whole(cards[selector]) : byUuid(cards, selector);
      if (!choice && allKnown(cards)) warnings.push(problem('unknown_device', `No single GPU matches ${selector}`));
      return choice ?? [];
    });
  const own = interest.devices ? named(interest.devices) : visibleToCuda(cards, interest, warnings);
  const groups = [own, ...interest.serverDevices.map(named)];

  const chosen = groups.flat();
  const touched = cards.filter((card) => chosen.some((choice) => choice.card === card));
  // A MIG instance's board is read too, for the power and temperature that only it has.
  const read = (card: CardState): DeviceInfo[] =>
    card.devices.filter((device, at) => at === 0 || chosen.some(({ devices }) => devices.includes(device)));
  const faults = touched.flatMap(({ fault }) => fault ?? []);
  const nothingToRead =
    touched.every(({ fault }) => fault) && (touched.length > 0 || !cards.some(({ pending }) => pending));
  const reason = faults[0] ?? cards.find(({ fault }) => fault)?.fault ?? problem('no_devices', noneChosen(interest));
  return {
    devices: touched.flatMap(read),
    groups: groups.map((group) => [...new Set(group.flatMap(({ devices }) => devices.map(({ uuid }) => uuid)))]),
    failed: touched.flatMap((card) => (card.fault ? read(card).map(({ uuid }) => uuid) : [])),
    warnings: [...warnings, ...(nothingToRead ? [] : faults), ...touched.flatMap((card) => card.warnings)],
    reason: nothingToRead ? reason : undefined,
  };
}

const denied = (card: CardState): boolean => card.fault?.code === 'no_permission';
const allKnown = (cards: readonly CardState[]): boolean =>
  cards.every((card) => card.devices.length > 0 || denied(card));

function noneChosen({ devices, cudaVisibleDevices }: Interest): string {
  const setting = devices ? `devices [${devices.join(', ')}]` : `CUDA_VISIBLE_DEVICES="${cudaVisibleDevices}"`;
  return `No GPU is left by ${setting}`;
}

/** Work on a partitioned board runs on its instances, so the board's energy must not go to a span. */
function whole(card: CardState | undefined): Choice | undefined {
  return card && { card, devices: card.devices[0]?.migEnabled ? card.devices.slice(1) : card.devices };
}

function byUuid(cards: readonly CardState[], text: string): Choice | undefined {
  // Drivers before 470 named an instance by its board and its two ids.
  const [, boardPrefix, gpuInstanceId, computeInstanceId] = /^MIG-(GPU-[^/]+)\/(\d+)\/(\d+)$/i.exec(text) ?? [];
  const startsWith = (uuid: string, prefix: string): boolean => uuid.toLowerCase().startsWith(prefix.toLowerCase());
  const matches = ({ uuid, mig }: DeviceInfo): boolean =>
    boardPrefix === undefined
      ? startsWith(uuid, text)
      : mig !== undefined &&
        startsWith(mig.boardUuid, boardPrefix) &&
        mig.gpuInstanceId === Number(gpuInstanceId) &&
        (mig.computeInstanceId ?? 0) === Number(computeInstanceId);
  const found = cards.flatMap((card) => card.devices.filter(matches).map((device) => ({ card, device })));
  const [only] = found;
  if (!only || found.length > 1) return undefined;
  return only.device.mig ? { card: only.card, devices: [only.device] } : whole(only.card);
}

/** As CUDA reads the variable: unset is all, and the list ends at the first entry that names no GPU. */
function visibleToCuda(cards: readonly CardState[], interest: Interest, warnings: Problem[]): Choice[] {
  if (interest.cudaVisibleDevices === undefined) return cards.flatMap((card) => whole(card) ?? []);

  // CUDA does not number the cards that it may not open.
  const numbered = cards.filter((card) => !denied(card));
  const bus = (card: CardState): string => card.devices[0]?.pciBusId ?? '';
  if (numbered.every(bus)) numbered.sort((a, b) => bus(a).localeCompare(bus(b)));
  const mixed = new Set(numbered.flatMap(({ devices }) => devices[0]?.name ?? [])).size > 1;

  const choices: Choice[] = [];
  let byNumber = false;
  for (const entry of interest.cudaVisibleDevices.split(',').map((part) => part.trim())) {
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
  if (byNumber && mixed && choices.length < numbered.length && interest.cudaDeviceOrder !== 'PCI_BUS_ID') {
    const what = 'The GPUs differ, and CUDA numbers them fastest first, which NVML cannot tell; bus order is assumed';
    warnings.push(problem('device_order_uncertain', what));
  }
  return choices;
}
