// Tells a recording from a run.json by what it holds, since a pipe has no name, and reads the latter.
import { checkFormat, FileError, notARun, parseJson } from './file-error.ts';
import { RECORDING_FORMAT } from './format.ts';
import type { Input } from './input.ts';
import { RUN_FORMAT, RUN_VERSION, type Run } from './run.ts';
import { runShape } from './shapes.ts';

export const MAX_SUMMARY_BYTES = 64e6;
/** A first line holds the command, which Linux lets be 2 MiB long. */
const HEADER_BYTES = 2 ** 22;

/** By their first bytes, in hexadecimal. */
const OTHER_FORMS: [RegExp, string][] = [
  [/^(1f8b|28b52ffd|fd377a58|425a68|504b0304)/, 'it is compressed; unpack it, or give it as <(zcat FILE)'],
  [/^(fffe|feff)/, 'it is saved as UTF-16; save it as UTF-8'],
  [/^$/, 'it is empty'],
];

export function isRecording(input: Input): boolean {
  const text = new TextDecoder().decode(input.head(HEADER_BYTES)).trimStart();
  return Object(parseJson(text.split('\n', 1)[0] ?? '')).format === RECORDING_FORMAT;
}

/** `undefined` if it was cut short. Throws a FileError if it is anything but a run.json. */
export function readRun(input: Input): Run | undefined {
  const { path } = input;
  const start = input.head(0);
  const other = OTHER_FORMS.find(([bytes]) => bytes.test(start.toString('hex', 0, 4)));
  if (other) throw notARun(path, other[1]);
  const bytes = input.size > MAX_SUMMARY_BYTES ? start : input.head(MAX_SUMMARY_BYTES);
  // Parsing a large file only to find that it is something else would take seconds.
  if (!bytes.includes(`"${RUN_FORMAT}"`)) throw notARun(path);
  if (input.size > MAX_SUMMARY_BYTES)
    throw new FileError(`${path} is over ${MAX_SUMMARY_BYTES / 1e6} MB, the most that a run.json may have`);
  const value = parseJson(new TextDecoder().decode(bytes));
  if (value === undefined) return undefined;
  checkFormat(path, value, RUN_FORMAT, RUN_VERSION);
  const wrong = runShape(value);
  if (wrong !== undefined) throw new FileError(`${path} is damaged: "${wrong}" is missing or wrong`);
  return value as Run;
}
