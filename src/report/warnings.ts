import type { Problem } from '../model/problems.ts';
import type { Reading } from '../model/reading.ts';
import type { Recording } from '../recording/reader.ts';
import type { Figures, Run } from '../recording/run.ts';
import type { Replay } from './replay.ts';

const FULL_MEMORY = 0.9;
const BUSY_BASELINE = 0.1;
const MOSTLY_IDLE = 0.2;
const ON_CPU = 'the work may have run on the CPU, which is not counted';

/** Finds what a reader should know before trusting a run. */
export class RunWarnings {
  readonly #memory = new Map<number, number>();
  readonly #baseline = new Map<number, { busy: number; readings: number }>();
  readonly #recording: Recording;
  readonly #commandAt: number;

  constructor(recording: Recording, commandAt: number) {
    this.#recording = recording;
    this.#commandAt = commandAt;
  }

  add({ time, memoryUsedBytes = 0, memoryTotalBytes = Infinity, utilization = 0 }: Reading, gpu: number): void {
    const share = memoryUsedBytes / memoryTotalBytes;
    if (share > (this.#memory.get(gpu) ?? FULL_MEMORY)) this.#memory.set(gpu, share);
    if (time > this.#commandAt) return;
    const { busy, readings } = this.#baseline.get(gpu) ?? { busy: 0, readings: 0 };
    this.#baseline.set(gpu, { busy: busy + utilization, readings: readings + 1 });
  }

  list(run: Omit<Run, 'warnings'>, { whole }: Replay): Problem[] {
    const { devices, notes } = this.#recording;
    const warnings = notes.flatMap((note) => (note.type === 'warning' ? [note.warning] : []));
    const warn = (code: string, message: string): void => void warnings.push({ code, message });
    const percent = (share: number): string => `${Math.round(share * 100)} %`;
    if (!run.complete) warn('incomplete', 'The recording stops short, so the figures cover only what was written.');
    else if (whole.usage?.quality === 'partial')
      warn('partial', 'Readings are missing for part of the run, and the figures leave that part out.');
    const reasons = whole.usage?.throttleReasons ?? [];
    if (reasons.length > 0)
      warn('throttled', `The GPU was throttled (${reasons.join(', ')}), so it ran below its full speed.`);
    for (const [gpu, share] of this.#memory) {
      warn('memory_high', `GPU ${devices[gpu]?.index} had ${percent(share)} of its memory in use, which is over 90 %.`);
    }
    for (const [gpu, { busy, readings }] of this.#baseline) {
      if (busy / readings <= BUSY_BASELINE) continue;
      const what = `GPU ${devices[gpu]?.index} was not idle at the start (${percent(busy / readings)} busy)`;
      warn('not_idle', `${what}, so other work is in the baseline and in the figures.`);
    }
    for (const { name, inference, busySeconds, seconds } of run.stages) {
      if (!inference || busySeconds === undefined || busySeconds >= MOSTLY_IDLE * seconds) continue;
      const what = `The GPU was mostly idle (${percent(busySeconds / seconds)} busy) in the model stage "${name}"`;
      warn('stage_idle', `${what}: ${ON_CPU}.`);
    }
    // Marks do not say which stage is the model, so all that can be told is that none used the GPU.
    const idle = ({ inference, busySeconds, seconds }: Figures & { inference?: boolean }): boolean =>
      !inference && busySeconds !== undefined && busySeconds < MOSTLY_IDLE * seconds;
    if (run.complete && [run.total, ...run.stages].every(idle))
      warn('run_idle', `The GPU was mostly idle throughout: ${ON_CPU}.`);
    return warnings;
  }
}
