import { hostname } from 'node:os';
import { type Absence, isAmong, vendorOf } from '../../backends/backend.ts';
import { allKnown, byName, type Choice, denied } from '../../backends/naming.ts';
import { visibilityText, visibleCards } from '../../backends/visibility.ts';
import { type Problem, problem } from '../../model/problems.ts';
import type { DeviceInfo } from '../../model/reading.ts';
import type { DeviceSelector, Interest, Inventory } from '../protocol/messages.ts';
import type { CardState } from './cards.ts';

/** Works out which of the host's cards one process means. */
export function select(all: readonly CardState[], interest: Interest, allAbsent: readonly Absence[] = []): Inventory {
  const { vendors } = interest;
  const cards = all.filter((card) => isAmong(vendors, vendorOf(card))).map(numbered);
  const absent = allAbsent.filter(({ vendor }) => isAmong(vendors, vendor));
  const warnings: Problem[] = [];
  const named = (selectors: readonly DeviceSelector[]): Choice[] =>
    selectors.flatMap((selector) => {
      const choice = byName(cards, selector);
      if (!choice && allKnown(cards)) warnings.push(problem('unknown_device', `No single GPU matches ${selector}`));
      return choice ?? [];
    });
  const own = interest.devices ? named(interest.devices) : visibleCards(cards, absent, interest, warnings);
  const groups = [own, ...interest.serverDevices.map(named)];

  const chosen = groups.flat();
  const touched = cards.filter((card) => chosen.some((choice) => choice.card === card));
  // A MIG instance's board is read too, for the power and temperature that only it has.
  const read = (card: CardState): DeviceInfo[] =>
    card.devices.filter((device, at) => at === 0 || chosen.some(({ devices }) => devices.includes(device)));
  const faults = touched.flatMap(({ fault }) => fault ?? []);
  for (const { index, devices } of touched) {
    if (devices.length > 1 || !devices[0]?.migEnabled) continue;
    warnings.push(
      problem('no_mig_instances', `GPU ${index} is in MIG mode and shows no instance, so its spans get no figures`),
    );
  }
  const unopened = touched.filter((card) => card.fault && card.devices.length === 0 && !denied(card));
  const nothingToRead =
    touched.every(({ fault }) => fault) && (touched.length > 0 || !cards.some(({ pending }) => pending));
  const reason = faults[0] ?? cards.find(({ fault }) => fault)?.fault ?? noneChosen(cards, absent, interest);
  if (vendors && !nothingToRead) warnings.push(...absent.map((one) => one.problem));
  return {
    devices: touched.flatMap(read),
    groups: groups.map((group) => [...new Set(group.flatMap(({ devices }) => devices.map(({ uuid }) => uuid)))]),
    failed: touched.flatMap((card) => (card.fault ? read(card).map(({ uuid }) => uuid) : [])),
    unopened: unopened.length > 0 ? unopened.map(placeholderOf) : undefined,
    warnings: [...warnings, ...(nothingToRead ? [] : faults), ...touched.flatMap((card) => card.warnings)],
    reason: nothingToRead ? reason : undefined,
  };
}

/** A process counts only the cards of its `vendors`, whatever others the poller has opened. */
function numbered(card: CardState, index: number): CardState {
  return card.index === index
    ? card
    : { ...card, index, devices: card.devices.map((device) => ({ ...device, index })) };
}

/** All that is known of a card that has never opened. Like a UUID, its id must tell it from other hosts' cards. */
function placeholderOf({ index, vendor }: CardState): DeviceInfo {
  return { index, uuid: `GPU-index-${index}@${hostname()}`, name: 'unknown', vendor, averageWindowMillis: 0 };
}

function noneChosen(cards: readonly CardState[], absent: readonly Absence[], interest: Interest): Problem {
  const { devices, vendors } = interest;
  const setting =
    cards.length === 0
      ? `vendors [${vendors?.join(', ')}]`
      : devices
        ? `devices [${devices.join(', ')}]`
        : visibilityText(interest);
  const none = problem('no_devices', setting ? `No GPU is left by ${setting}` : 'There is no discrete GPU');
  const unasked = devices || vendors ? undefined : cards.find((card) => card.devices[0]?.integrated);
  const hint = unasked
    ? ` The integrated ${unasked.devices[0]?.name} is measured only if vendors or devices asks for it.`
    : '';
  // A driver that did not open is to blame, unless there are cards that would have done without it.
  const others = !devices && visibleCards(cards, absent, { vendors }, []).length > 0;
  const { code, message } = (others ? undefined : absent[0]?.problem) ?? none;
  return { code, message: message + hint };
}
