// Which cards a process has when it names none. Applications load this, so it imports no driver.
import type { Problem } from '../model/problems.ts';
import { type Absence, AMD, NVIDIA, type Vendors, vendorOf } from './backend.ts';
import { type Choice, type KnownCard, whole } from './naming.ts';
import { type CudaVariables, deniedNvidiaCards, visibleToCuda } from './nvml/cuda-visibility.ts';
import { type RocmVariables, visibleToRocm } from './sysfs/rocm-visibility.ts';

/** What a process tells the poller of its environment. */
export type Visibility = CudaVariables & RocmVariables;

const VARIABLES: Record<keyof Visibility, string> = {
  cudaVisibleDevices: 'CUDA_VISIBLE_DEVICES',
  cudaDeviceOrder: 'CUDA_DEVICE_ORDER',
  rocrVisibleDevices: 'ROCR_VISIBLE_DEVICES',
  hipVisibleDevices: 'HIP_VISIBLE_DEVICES',
};
export const VISIBILITY_FIELDS = Object.keys(VARIABLES) as (keyof Visibility)[];

export function visibilityOf(env: NodeJS.ProcessEnv): Visibility {
  const unquoted = (name: string): string | undefined => env[name]?.replace(/^\s*(['"])(.*)\1\s*$/, '$2');
  return {
    ...Object.fromEntries(VISIBILITY_FIELDS.map((field) => [field, unquoted(VARIABLES[field])])),
    cudaDeviceOrder: env.CUDA_DEVICE_ORDER?.trim().toUpperCase(),
  };
}

/** Differs between processes that see different cards under one index, and so must not share a poller. */
export const viewOfCards: () => string = deniedNvidiaCards;

type Rule = (cards: readonly KnownCard[], visibility: Visibility, warnings: Problem[]) => Choice[];

/** By vendor. Each is given that vendor's cards alone; without one, all are visible. */
const RULES: Record<string, Rule> = { [NVIDIA]: visibleToCuda, [AMD]: visibleToRocm };
/** Any other failure comes from a driver that has cards, and another vendor's are then the wrong ones to measure. */
const NO_SIGN_OF_CARDS = ['library_not_found', 'koffi_unavailable', 'driver_not_loaded', 'no_devices'];

/** Without `vendors`: NVIDIA's if there are any, else the discrete ones. */
export function visibleCards(
  cards: readonly KnownCard[],
  absent: readonly Absence[],
  wish: Visibility & { vendors?: Vendors },
  warnings: Problem[],
): Choice[] {
  const present = new Set(cards.map(vendorOf));
  for (const { vendor, problem } of absent) if (!NO_SIGN_OF_CARDS.includes(problem.code)) present.add(vendor);
  return (!wish.vendors && present.has(NVIDIA) ? [NVIDIA] : [...present])
    .flatMap((vendor) => {
      const own = cards.filter((card) => vendorOf(card) === vendor);
      return RULES[vendor]?.(own, wish, warnings) ?? own.flatMap((card) => whole(card) ?? []);
    })
    .filter(({ card }) => wish.vendors || !card.devices[0]?.integrated);
}

/** The settings to blame when they leave no card. Empty if none is set. */
export function visibilityText(visibility: Visibility): string {
  return VISIBILITY_FIELDS.filter((field) => field.endsWith('Devices') && visibility[field] !== undefined)
    .map((field) => `${VARIABLES[field]}="${visibility[field]}"`)
    .join(' and ');
}
