import type { Run } from '../../recording/run.ts';
import type { Curves } from '../charts/plot.ts';
import type { Comparison } from '../comparison.ts';

/** What a page embeds for its script. */
export type PageData =
  { page: 'report'; run: Run; curves: Curves } | { page: 'comparison'; comparison: Comparison } | { page: 'live' };
