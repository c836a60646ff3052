import type { Curves, Run } from '../../recording/run.ts';
import type { Comparison } from '../comparison.ts';

/** What a page embeds for its script. */
export type PageData =
  { page: 'report'; run: Run; curves: Curves } | { page: 'comparison'; comparison: Comparison } | { page: 'live' };
