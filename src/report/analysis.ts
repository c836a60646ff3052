import { gapMillisFor } from '../engine/engine.ts';
import type { Input } from '../recording/input.ts';
import { openRecording, type Progress } from '../recording/reader.ts';
import type { Run } from '../recording/run.ts';
import type { Curves } from './charts/plot.ts';
import { CurveCollector } from './curves/collector.ts';
import { phasesOf } from './occurrences.ts';
import { replay } from './replay.ts';
import { SampleWriter } from './samples.ts';
import { summarize } from './summary.ts';
import { RunWarnings } from './warnings.ts';

export interface Analysis {
  run: Run;
  curves: Curves;
}

export interface AnalysisOptions {
  /** Where to write samples.csv. */
  samplesPath?: string;
  onProgress?: Progress;
}

/** Derives everything from a recording, in memory that does not grow with its readings. */
export function analyse(source: Input | string, { samplesPath, onProgress }: AnalysisOptions = {}): Analysis {
  const recording = openRecording(source, onProgress);
  const { header, devices, notes } = recording;
  const phases = phasesOf(notes);
  const origin = phases.command ?? header.time;
  const curves = new CurveCollector(devices, origin, gapMillisFor(header.pollIntervalMillis));
  const warnings = new RunWarnings(recording, origin);
  const samples = samplesPath && new SampleWriter(samplesPath, devices, origin, header.simulated);
  const replayed = replay(recording, (reading, gpu, stage) => {
    curves.add(reading, gpu);
    warnings.add(reading, gpu);
    if (samples) samples.add(reading, gpu, stage);
  });
  if (samples) samples.close();
  const summary = summarize(recording, replayed);
  return { run: { ...summary, warnings: warnings.list(summary, replayed) }, curves: curves.finish(replayed) };
}
