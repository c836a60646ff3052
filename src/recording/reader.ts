import type { DeviceInfo, Reading } from '../model/reading.ts';
import { checkFormat, FileError, notARun, parseJson } from './file-error.ts';
import { type Header, type Note, RECORDING_FORMAT, RECORDING_VERSION } from './format.ts';
import { Input } from './input.ts';
import { LineSplitter } from './lines.ts';
import { isPackedReading, ReadingUnpacker } from './readings.ts';
import { headerShape, noteShape } from './shapes.ts';

const LONGEST_LINE = 2 ** 24;
/** A span has two, and takes about 800 bytes of memory at the peak. */
const MOST_NOTES = 4_000_000;
const STAGE_NOTES: readonly Note['type'][] = ['span', 'span_end', 'mark'];
/** About how much of the work on a recording is the reading of its notes. */
const NOTES_SHARE = 0.1;

/** Told what share of a file has been gone through. */
export type Progress = (share: number) => void;

/** Passes over blank lines, and over a last one that was cut short, whether or not a line break was saved after it. */
function eachLine(input: Input, onLine: (line: string, number: number) => void, onProgress?: Progress): void {
  const splitter = new LineSplitter();
  let [number, bytes, held, heldNumber] = [0, 0, '', 0];
  const take = (line: string): void => {
    number++;
    const trimmed = line.trim();
    if (!trimmed) return;
    if (held) onLine(held, heldNumber);
    held = trimmed;
    heldNumber = number;
  };
  for (const chunk of input.chunks()) {
    for (const line of splitter.split(chunk)) take(line);
    if (splitter.rest.length > LONGEST_LINE) throw damaged(input.path, number + 1);
    bytes += chunk.length;
    onProgress?.(bytes / input.size);
  }
  take(splitter.rest);
  if (parseJson(held) !== undefined) onLine(held, heldNumber);
}

function damaged(path: string, line: number, field = ''): FileError {
  return new FileError(`${path} is damaged at line ${line}${field && `: "${field}" is missing or wrong`}`);
}

export interface Recording {
  input: Input;
  header: Header;
  /** In the order that readings number them. */
  devices: DeviceInfo[];
  /** In order of time, apart from those of spans and marks. */
  notes: Note[];
  /** Gives those in order of time, once, and lets go of each. */
  takeStageNotes(): Iterable<Note>;
  lastReadingAt: number;
  /** Hears how `eachReading` gets on. */
  onProgress?: Progress;
}

/** Reads all but the readings, which may not fit in memory. Throws a FileError. */
export function openRecording(source: Input | string, onProgress?: Progress): Recording {
  const input = typeof source === 'string' ? new Input(source) : source;
  const { path } = input;
  let header: Header | undefined;
  let lastReading = '';
  let notes: Note[] = [];
  const onLine = (line: string, number: number): void => {
    if (header && line.startsWith('[')) {
      lastReading = line;
      return;
    }
    const value = parseJson(line);
    if (!header) checkFormat(path, value, RECORDING_FORMAT, RECORDING_VERSION);
    const wrong = (header ? noteShape : headerShape)(value);
    if (wrong !== undefined) throw damaged(path, number, wrong);
    if (header) notes.push(value as Note);
    else header = value as Header;
    if (notes.length > MOST_NOTES) throw new FileError(`${path} has over ${MOST_NOTES / 2e6} million spans and marks`);
  };
  eachLine(input, onLine, onProgress && ((share) => onProgress(share * NOTES_SHARE)));
  if (!header) throw notARun(path);
  const last = parseJson(lastReading);
  notes.sort((a, b) => a.time - b.time);
  const ofStages = notes.filter(({ type }) => STAGE_NOTES.includes(type)).reverse();
  notes = notes.filter(({ type }) => !STAGE_NOTES.includes(type));
  return {
    input,
    header,
    devices: notes.flatMap((note) => (note.type === 'device' ? [note.device] : [])),
    notes,
    *takeStageNotes() {
      for (let note = ofStages.pop(); note; note = ofStages.pop()) yield note;
    },
    lastReadingAt: isPackedReading(last) ? last[1] : -Infinity,
    onProgress: onProgress && ((share) => onProgress(NOTES_SHARE + share * (1 - NOTES_SHARE))),
  };
}

export function eachReading(recording: Recording, onReading: (reading: Reading, gpu: number) => void): void {
  const { input, devices, onProgress } = recording;
  const unpackers = devices.map(({ uuid }) => new ReadingUnpacker(uuid));
  const onLine = (line: string, number: number): void => {
    if (!line.startsWith('[')) return;
    const packed = parseJson(line);
    const unpacker = isPackedReading(packed) && unpackers[packed[0]];
    if (!unpacker) throw damaged(input.path, number);
    onReading(unpacker.next(packed), packed[0]);
  };
  eachLine(input, onLine, onProgress);
}
