// Which cards a process's environment leaves it. Applications load this, so it imports no driver.
import type { Problem } from '../model/problems.ts';
import { NVIDIA, vendorOf } from './backend.ts';
import { type Choice, type KnownCard, whole } from './naming.ts';
import { type CudaVariables, cudaVariablesOf, visibleToCuda } from './nvml/cuda-visibility.ts';

/** What a process tells the poller of its environment. */
export type Visibility = CudaVariables;

/** The longest text that the poller accepts in each field. */
export const VISIBILITY_LENGTHS: Record<keyof Visibility, number> = { cudaVisibleDevices: 8192, cudaDeviceOrder: 64 };

export const visibilityOf: (env: NodeJS.ProcessEnv) => Visibility = cudaVariablesOf;

type Rule = (cards: readonly KnownCard[], visibility: Visibility, warnings: Problem[]) => Choice[];

/** By vendor. Each is given that vendor's cards alone; without one, all are visible. */
const RULES: Record<string, Rule> = { [NVIDIA]: visibleToCuda };

export const visibleCards: Rule = (cards, visibility, warnings) =>
  [...new Set(cards.map(vendorOf))].flatMap((vendor) => {
    const own = cards.filter((card) => vendorOf(card) === vendor);
    return RULES[vendor]?.(own, visibility, warnings) ?? own.flatMap((card) => whole(card) ?? []);
  });

/** The setting to blame when it leaves no card. */
export function visibilityText({ cudaVisibleDevices }: Visibility): string {
  return `CUDA_VISIBLE_DEVICES="${cudaVisibleDevices}"`;
}
