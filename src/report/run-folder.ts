import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { checkFormat, FileError, parseJson } from '../recording/file-error.ts';
import { RECORDING_FILE } from '../recording/format.ts';
import { type Curves, RUN_FORMAT, RUN_VERSION, type Run } from '../recording/run.ts';
import { DERIVED_FILES } from '../recording/run-files.ts';
import { runShape } from '../recording/shapes.ts';
import { type Analysis, analyse } from './analysis.ts';
import { powerPng } from './charts/figures.ts';
import { reportHtml } from './pages/html.ts';

/** Writes the four files that derive from the folder's recording. */
export async function deriveFiles(folder: string): Promise<Analysis> {
  const analysis = analyse(join(folder, RECORDING_FILE), join(folder, DERIVED_FILES.samples));
  writeFileSync(join(folder, DERIVED_FILES.page), reportHtml(analysis.run, analysis.curves));
  writeFileSync(join(folder, DERIVED_FILES.picture), await powerPng(analysis.run, analysis.curves));
  // This comes last, so that its presence vouches for the others.
  writeFileSync(join(folder, DERIVED_FILES.run), `${JSON.stringify(analysis.run, null, 2)}\n`);
  return analysis;
}

export interface OpenedRun {
  name: string;
  run: Run;
  curves(): Curves;
  /** The folder's files were missing or out of date, and have been written. */
  rebuilt: boolean;
}

/** `undefined` if the file was cut short. */
function readSummary(path: string): Run | undefined {
  const value = parseJson(new TextDecoder().decode(readFileSync(path)));
  if (value === undefined) return undefined;
  checkFormat(path, value, RUN_FORMAT, RUN_VERSION);
  const wrong = runShape(value);
  if (wrong !== undefined) throw new FileError(`${path} is damaged: "${wrong}" is missing or wrong`);
  return value as Run;
}

/** Opens a run's folder, its run.json, or a recording. Throws a FileError that names whatever else it is given. */
export async function openRun(path: string): Promise<OpenedRun> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new FileError(`${path} does not exist`);
  const folder = stats.isDirectory() ? path : dirname(path);
  const ownName = stats.isDirectory() || [RECORDING_FILE, DERIVED_FILES.run].includes(basename(path));
  const name = basename(ownName ? resolve(folder) : path);
  const recording = join(folder, RECORDING_FILE);
  const fromAnalysis = ({ run, curves }: Analysis, rebuilt: boolean): OpenedRun => ({
    name,
    run,
    curves: () => curves,
    rebuilt,
  });
  if (!stats.isDirectory() && !/\.json$/i.test(path)) return fromAnalysis(analyse(path), false);

  const summary = stats.isDirectory() ? join(folder, DERIVED_FILES.run) : path;
  const run = existsSync(summary) ? readSummary(summary) : undefined;
  const whole = run?.complete && Object.values(DERIVED_FILES).every((file) => existsSync(join(folder, file)));
  if (stats.isDirectory() && !whole && existsSync(recording)) return fromAnalysis(await deriveFiles(folder), true);
  if (!run && !stats.isDirectory()) return fromAnalysis(analyse(path), false);
  if (!run) throw new FileError(`${path} is not a run of otel-gpu: it holds no ${RECORDING_FILE}`);
  const curves = (): Curves => {
    if (ownName && existsSync(recording)) return analyse(recording).curves;
    throw new FileError(`${path} has no ${RECORDING_FILE} beside it to draw from`);
  };
  return { name, run, curves, rebuilt: false };
}
