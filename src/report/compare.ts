import type { Figures, Run } from '../recording/run.ts';
import { COMPARED, type Comparison, type ComparisonRow, type Sweep } from './comparison.ts';
import { checkLimits, type Limit } from './limits.ts';
import { against, estimate } from './statistics.ts';
import { caveatsOf, type Group, groupRuns, isNumeric, type NamedRun, variantOf } from './variants.ts';

type Cells = ComparisonRow['cells'];

/** @param found each variant's runs' figures. */
function cellsOf(found: readonly Figures[][]): Cells {
  const cells: Cells = [];
  for (const runs of found) {
    const cell: Cells[number] = {};
    for (const figure of COMPARED) {
      const [first, own] = [cells[0]?.[figure], estimate(runs.flatMap((figures) => figures[figure] ?? []))];
      if (own) cell[figure] = first ? against(first, own) : own;
    }
    cells.push(cell);
  }
  return cells;
}

function stageRows(variants: readonly Run[][]): ComparisonRow[] {
  const byName = new Map<string, Figures[][]>();
  for (const [at, runs] of variants.entries()) {
    for (const stage of runs.flatMap(({ stages }) => stages)) {
      const found = byName.get(stage.name) ?? variants.map(() => []);
      byName.set(stage.name, found);
      found[at]?.push(stage);
    }
  }
  return [...byName].map(([stage, found]) => ({ stage, cells: cellsOf(found) }));
}

function sweepOf(parameter: string, groups: readonly Group[], totals: Cells): Sweep {
  const points = groups.flatMap(({ point }) => point ?? []);
  const energy = totals.every((cell) => cell.joulesPerToken) ? 'joulesPerToken' : 'joules';
  const [best, next] = totals
    .flatMap(({ [energy]: cost }, variant) => (cost ? { cost, variant } : []))
    .sort((a, b) => a.cost.mean - b.cost.mean);
  return {
    parameter,
    numeric: points.every(({ value }) => isNumeric(value)),
    points,
    energy,
    speed: totals.every((cell) => cell.tokensPerSecond) ? 'tokensPerSecond' : 'seconds',
    cheapest: best && {
      variant: best.variant,
      next: next?.variant,
      verdict: next && against(next.cost, best.cost).verdict,
    },
  };
}

export interface CompareOptions {
  /** The parameter to group by, in place of the label. */
  by?: string;
  limits?: readonly Limit[];
}

/** Throws if no run counts, or the options cannot apply. */
export function compare(all: readonly NamedRun[], { by, limits = [] }: CompareOptions = {}): Comparison {
  const { groups, leftOut } = groupRuns(all, by);
  const kept = groups.filter(({ runs }) => runs.length > 0);
  if (kept.length === 0)
    throw new Error(`no run can be compared: ${leftOut.map(({ path, reason }) => `${path} (${reason})`).join(', ')}`);
  const totals = cellsOf(kept.map(({ runs }) => runs.map(({ total }) => total)));
  return {
    variants: kept.map(variantOf),
    rows: [...stageRows(kept.map(({ runs }) => runs)), { cells: totals }],
    leftOut,
    caveats: caveatsOf(groups),
    by: by === undefined ? undefined : sweepOf(by, kept, totals),
    checks: limits.length > 0 ? checkLimits(limits, groups) : undefined,
  };
}
