// The last release, built from git history, for tests of a rolling upgrade.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ROOT, UNSUPPORTED } from './build-stand-in.ts';

/** 0.1.0. */
const COMMIT = '70e8764';
const FOLDER = join(ROOT, '.cache', `release-${COMMIT}`);
const SOURCES = ['src', 'scripts', 'package.json', 'tsconfig.json', 'tsdown.config.ts'];

export const NOT_IN_HISTORY = `commit ${COMMIT} (0.1.0) is not in this checkout: run git fetch --unshallow`;

function buildIn(name: string, folder: string) {
  const dist = join(folder, 'dist');
  return { name, dist, url: pathToFileURL(join(dist, 'index.mjs')).href, cli: join(dist, 'cli/otel-gpu.mjs') };
}

export type Build = ReturnType<typeof buildIn>;
const RELEASED = buildIn('0.1.0', FOLDER);
const CURRENT = buildIn('this build', ROOT);

export const EITHER_ORDER = [
  { first: RELEASED, second: CURRENT },
  { first: CURRENT, second: RELEASED },
];

export const isBuilt = () => existsSync(FOLDER);

/** Builds it once. A shallow clone or a tarball lacks the commit, and the tests that need it then skip. */
export default function setup() {
  if (UNSUPPORTED || isBuilt()) return;
  if (spawnSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`], { cwd: ROOT }).status !== 0) return;
  const unfinished = `${FOLDER}.${process.pid}`;
  mkdirSync(unfinished, { recursive: true });
  try {
    const input = execFileSync('git', ['archive', COMMIT, ...SOURCES], { cwd: ROOT, maxBuffer: 2 ** 26 });
    execFileSync('tar', ['-x'], { cwd: unfinished, input });
    symlinkSync('../../node_modules', join(unfinished, 'node_modules'));
    execFileSync(join(ROOT, 'node_modules/.bin/tsdown'), ['--no-dts', '--logLevel', 'error'], { cwd: unfinished });
    if (!isBuilt()) renameSync(unfinished, FOLDER);
  } finally {
    rmSync(unfinished, { recursive: true, force: true });
  }
}
