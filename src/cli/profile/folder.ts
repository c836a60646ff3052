import { accessSync, constants, existsSync, mkdirSync, statfsSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { RECORDING_FILE } from '../../recording/format.ts';
import { DERIVED_FILES } from '../../recording/run-files.ts';
import { causeOf, Failure } from '../failure.ts';

const RUNS_FOLDER = 'otel-gpu-runs';
/** The five files of even the shortest run take about this much. */
const LEAST_FREE_BYTES = 2 * 2 ** 20;

function nearestExisting(path: string): string {
  return existsSync(path) || dirname(path) === path ? path : nearestExisting(dirname(path));
}

function datedFolder(): string {
  const local = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000);
  const stamp = local.toISOString().slice(0, 19).replace('T', '_').replaceAll(':', '-');
  mkdirSync(RUNS_FOLDER, { recursive: true });
  for (let attempt = 1; ; attempt++) {
    const folder = join(RUNS_FOLDER, attempt === 1 ? stamp : `${stamp}_${attempt}`);
    if (mkdirSync(folder, { recursive: true }) !== undefined) return folder;
  }
}

/** Makes the run's folder and returns its full path, or says why a run cannot be written there. */
export function prepareFolder(given: string | undefined): string {
  let folder = given ?? RUNS_FOLDER;
  let freeBytes: number;
  try {
    // A recursive mkdir reports a read-only file system as a missing folder.
    const nearest = nearestExisting(resolve(folder));
    if (statSync(nearest).isDirectory()) accessSync(nearest, constants.W_OK);
    if (given === undefined) folder = datedFolder();
    else mkdirSync(given, { recursive: true });
    const { bavail, bsize, blocks } = statfsSync(folder);
    // Some file systems report no size at all.
    freeBytes = blocks === 0 ? Infinity : bavail * bsize;
  } catch (error) {
    throw new Failure(`cannot write to ${folder}: ${causeOf(error)}`);
  }
  if (freeBytes < LEAST_FREE_BYTES) throw new Failure(`cannot write to ${folder}: the disk is full`);
  const earlier = [RECORDING_FILE, ...Object.values(DERIVED_FILES)].find((file) => existsSync(join(folder, file)));
  if (earlier)
    throw new Failure(`${folder} already holds ${earlier}, and a run is never overwritten; choose another --out`);
  return resolve(folder);
}
