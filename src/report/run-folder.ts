// Opens runs, and keeps the files of a run's folder in step with its recording.
import { existsSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf } from '../model/problems.ts';
import { FileError, notARun } from '../recording/file-error.ts';
import { RECORDING_FILE } from '../recording/format.ts';
import { Input } from '../recording/input.ts';
import type { Progress } from '../recording/reader.ts';
import type { Run } from '../recording/run.ts';
import { DERIVED_FILES } from '../recording/run-files.ts';
import { isRecording, readRun } from '../recording/run-reader.ts';
import { type Analysis, analyse } from './analysis.ts';
import { powerPng } from './charts/figures.ts';
import type { Curves } from './charts/plot.ts';
import { Drafts } from './drafts.ts';
import { reportHtml } from './pages/html.ts';

/** Whoever waits for the work. */
export interface Watcher {
  say(text: string): void;
  onProgress?: Progress;
  /** A file that must not outlive the work. */
  onDraft?(path: string): void;
}

/** Far more than rounding, and than the difference that a release makes to the time that readings cover. */
const SLACK_SECONDS = 0.5;

/** Throws unless the recording still holds all that the summary was made from. */
function checkCovers(path: string, derived: Run, kept: Run): void {
  const missingBefore = kept.missingSeconds ?? (kept.warnings.some(({ code }) => code === 'partial') ? Infinity : 0);
  const counts = new Map(derived.stages.map(({ name, count }) => [name, count]));
  const lacks = [
    derived.startedAt !== kept.startedAt && 'is of another run than',
    kept.complete && !derived.complete && 'stops short of',
    derived.total.seconds < kept.total.seconds - SLACK_SECONDS && 'stops short of',
    (derived.missingSeconds ?? 0) > missingBefore + SLACK_SECONDS && 'lacks readings that are in',
    kept.stages.some(({ name, count }) => (counts.get(name) ?? 0) < count) && 'lacks stages that are in',
  ].find(Boolean);
  if (lacks) throw new FileError(`${path} ${lacks} its ${DERIVED_FILES.run}`);
}

/**
 * Writes the files that derive from the folder's recording, all or none.
 * @param kept the summary that is there. If that is of a complete run, only missing files are written.
 */
export async function deriveFiles(
  folder: string,
  { say, onProgress, onDraft }: Watcher,
  kept?: Run,
): Promise<Analysis & { written: string[] }> {
  const recording = join(folder, RECORDING_FILE);
  const { samples, page, picture, run: summary } = DERIVED_FILES;
  const due = (name: string): boolean => !kept?.complete || !existsSync(join(folder, name));
  const drafts = new Drafts(folder, onDraft);
  const save = (name: string, content: string | Uint8Array): void =>
    drafts.write(name, (path) => writeFileSync(path, content));
  try {
    const derive = (samplesPath?: string): Analysis => analyse(recording, { samplesPath, onProgress });
    const { run: derived, curves } = due(samples) ? drafts.write(samples, derive) : derive();
    if (kept) checkCovers(recording, derived, kept);
    const run = kept?.complete ? kept : derived;
    if (due(page)) save(page, reportHtml(run, curves));
    const png = due(picture) && (await powerPng(run, curves).catch((error) => say(notDrawn(error))));
    if (png) save(picture, png);
    // This comes last, so that its presence vouches for the others.
    if (due(summary)) save(summary, `${JSON.stringify(run, null, 2)}\n`);
    return { run, curves, written: drafts.publish() };
  } finally {
    drafts.discard();
  }
}

function notDrawn(error: unknown): string {
  const cause = /memory/i.test(messageOf(error))
    ? 'its renderer could not reserve 10 GB of addresses, as under `ulimit -v`'
    : messageOf(error);
  return `${DERIVED_FILES.picture} is left out, since ${cause}; ${DERIVED_FILES.page} has the same chart`;
}

export interface OpenedRun {
  name: string;
  run: Run;
  curves(): Curves;
}

type Contents = Omit<OpenedRun, 'name'>;

const analysed = ({ run, curves }: Analysis): Contents => ({ run, curves: () => curves });

/** @param folder where its recording should be. */
function summarized(path: string, run: Run, folder: string | undefined, { onProgress }: Watcher): Contents {
  const curves = (): Curves => {
    const recording = folder && join(folder, RECORDING_FILE);
    if (!recording || !existsSync(recording))
      throw new FileError(`${path} has no ${RECORDING_FILE} beside it to draw from`);
    const analysis = analyse(recording, { onProgress });
    checkCovers(recording, analysis.run, run);
    return analysis.curves;
  };
  return { run, curves };
}

async function openFolder(folder: string, watcher: Watcher): Promise<Contents> {
  const has = (name: string): boolean => existsSync(join(folder, name));
  const summary = has(DERIVED_FILES.run) ? new Input(join(folder, DERIVED_FILES.run)) : undefined;
  const kept = summary?.size ? readRun(summary) : undefined;
  const whole = kept?.complete && Object.values(DERIVED_FILES).every(has);
  if (kept && (whole || !has(RECORDING_FILE))) return summarized(folder, kept, folder, watcher);
  if (!has(RECORDING_FILE))
    throw summary ? cutShort(summary.path) : notARun(folder, `it holds no ${RECORDING_FILE}${hintFor(folder)}`);
  try {
    const analysis = await deriveFiles(folder, watcher, kept);
    const what = kept?.complete ? analysis.written.join(', ') : 'the files';
    if (what) watcher.say(`rebuilt ${what} in ${folder} from its recording`);
    return analysed(analysis);
  } catch (error) {
    if (!kept || !(error instanceof FileError)) throw error;
    watcher.say(`${error.message}; the folder is left as it is, and the figures are from ${DERIVED_FILES.run}`);
    return summarized(folder, kept, folder, watcher);
  }
}

function hintFor(folder: string): string {
  const holdsRuns = readdirSync(folder).some((name) => existsSync(join(folder, name, RECORDING_FILE)));
  return holdsRuns ? `; for the runs inside it, give ${join(folder, '*')}` : '';
}

const cutShort = (path: string): FileError => new FileError(`${path} is damaged: it is not whole JSON`);

/** Opens a run's folder, its run.json, or a recording. Throws a FileError that names whatever else it is given. */
export async function openRun(path: string, watcher: Watcher): Promise<OpenedRun> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats && path !== '-') throw new FileError(`${path} does not exist`);
  if (stats?.isDirectory()) return { name: basename(resolve(path)), ...(await openFolder(path, watcher)) };
  const folder = [RECORDING_FILE, DERIVED_FILES.run].includes(basename(path)) ? dirname(path) : undefined;
  const name = basename(folder ? resolve(folder) : path);
  const input = new Input(path);
  if (isRecording(input)) return { name, ...analysed(analyse(input, { onProgress: watcher.onProgress })) };
  const run = readRun(input);
  if (!run) throw cutShort(path);
  return { name, ...summarized(path, run, folder, watcher) };
}
