import { type Problem, problem } from '../../model/problems.ts';
import { allKnown, byUuid, type Choice, type KnownCard, whole } from '../naming.ts';
import type { CudaVariables } from '../nvml/cuda-visibility.ts';

/** The variables by which ROCm hides cards from a process, and numbers the rest. */
export interface RocmVariables {
  rocrVisibleDevices?: string;
  hipVisibleDevices?: string;
}

/** In ROCm's order, if its kernel driver gives one. A partitioned card comes once for each part. */
function numbered(cards: readonly KnownCard[]): (KnownCard | undefined)[] | undefined {
  const list: KnownCard[] = [];
  for (const card of cards) for (const index of card.devices[0]?.runtimeIndices ?? []) list[index] = card;
  return list.length > 0 ? [...list] : undefined;
}

/** ROCr's variable picks first, and HIP's (or its alias, CUDA's) from what that leaves. */
export function visibleToRocm(
  cards: readonly KnownCard[],
  { rocrVisibleDevices, hipVisibleDevices, cudaVisibleDevices }: RocmVariables & CudaVariables,
  warnings: Problem[],
): Choice[] {
  const filters = [
    ['ROCR_VISIBLE_DEVICES', rocrVisibleDevices],
    [`${hipVisibleDevices === undefined ? 'CUDA' : 'HIP'}_VISIBLE_DEVICES`, hipVisibleDevices ?? cudaVisibleDevices],
  ].filter(([, value]) => value !== undefined);
  const bus = (card: KnownCard): string => card.devices[0]?.pciBusId ?? '';
  const ordered = filters.length > 0 ? numbered(cards) : cards;
  let left = ordered ?? cards.toSorted((a, b) => (bus(a) < bus(b) ? -1 : 1));
  let byNumber = false;
  for (const [name, value = ''] of filters) {
    const offered = left;
    const picked: KnownCard[] = [];
    for (const entry of value.split(',').map((part) => part.trim())) {
      const isNumber = /^\d+$/.test(entry);
      const named = /^GPU-/i.test(entry) ? byUuid(cards, entry)?.card : undefined;
      const card = isNumber ? offered[Number(entry)] : offered.find((one) => one === named);
      if (!card) {
        if (entry !== '' && entry !== '-1' && allKnown(cards)) {
          warnings.push(problem('unknown_device', `${name} ends at "${entry}", which names no single GPU`));
        }
        break;
      }
      byNumber ||= isNumber;
      picked.push(card);
    }
    left = picked;
  }
  const chosen = [...new Set(left)];
  if (!ordered && byNumber && chosen.length < cards.length) {
    warnings.push(problem('device_order_uncertain', "ROCm's order of the GPUs cannot be read; bus order is assumed"));
  }
  return chosen.flatMap((card) => whole(card) ?? []);
}
