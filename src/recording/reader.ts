import { closeSync, openSync, readSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import type { DeviceInfo, Reading } from '../model/reading.ts';
import { checkFormat, FileError, parseJson } from './file-error.ts';
import { type Header, type Note, RECORDING_FORMAT, RECORDING_VERSION } from './format.ts';
import { isPackedReading, type PackedReading, ReadingUnpacker } from './readings.ts';
import { headerShape, noteShape } from './shapes.ts';

/** Small enough for V8's ordinary heap pages, where a string is cheapest to make and to drop. */
const CHUNK_BYTES = 2 ** 16;
const LONGEST_LINE = 2 ** 24;

/** Follows a file that may still be growing. */
export class LineReader {
  readonly #path: string;
  readonly #descriptor: number;
  readonly #decoder = new StringDecoder('utf8');
  readonly #chunk = Buffer.alloc(CHUNK_BYTES);
  /** What follows the last line break. */
  rest = '';

  constructor(path: string) {
    this.#path = path;
    this.#descriptor = openSync(path, 'r');
  }

  /** Gives each whole line that is new. */
  read(onLine: (line: string) => void): void {
    for (let bytes = this.#fill(); bytes > 0; bytes = this.#fill()) {
      const lines = this.#decoder.write(this.#chunk.subarray(0, bytes)).split('\n');
      lines[0] = this.rest + lines[0];
      this.rest = lines.pop() ?? '';
      if (this.rest.length > LONGEST_LINE) throw new FileError(`${this.#path} is not a run of otel-gpu`);
      for (const line of lines) onLine(line);
    }
  }

  close(): void {
    closeSync(this.#descriptor);
  }

  #fill(): number {
    return readSync(this.#descriptor, this.#chunk);
  }
}

/** The last line may have been cut short by a kill, and counts only if it is whole. */
function eachLine(path: string, onLine: (line: string, number: number) => void): void {
  const reader = new LineReader(path);
  let number = 0;
  try {
    reader.read((line) => {
      number++;
      const trimmed = line.trim();
      if (trimmed) onLine(trimmed, number);
    });
    const last = reader.rest.trim();
    if (parseJson(last) !== undefined) onLine(last, number + 1);
  } finally {
    reader.close();
  }
}

function damaged(path: string, line: number, field = ''): FileError {
  return new FileError(`${path} is damaged at line ${line}${field && `: "${field}" is missing or wrong`}`);
}

export interface Recording {
  path: string;
  header: Header;
  /** In the order that readings number them. */
  devices: DeviceInfo[];
  /** In order of time. */
  notes: Note[];
  lastReadingAt: number;
}

/** Reads all but the readings, which may not fit in memory. Throws a FileError. */
export function openRecording(path: string): Recording {
  let header: Header | undefined;
  let lastReading = '';
  const notes: Note[] = [];
  eachLine(path, (line, number) => {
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
  });
  if (!header) throw new FileError(`${path} is not a run of otel-gpu`);
  const devices = notes.flatMap((note) => (note.type === 'device' ? [note.device] : []));
  const lastReadingAt = (parseJson(lastReading) as PackedReading | undefined)?.[1] ?? -Infinity;
  return { path, header, devices, notes: notes.sort((a, b) => a.time - b.time), lastReadingAt };
}

export function eachReading({ path, devices }: Recording, onReading: (reading: Reading, gpu: number) => void): void {
  const unpackers = devices.map(({ uuid }) => new ReadingUnpacker(uuid));
  eachLine(path, (line, number) => {
    if (!line.startsWith('[')) return;
    const packed = parseJson(line);
    const unpacker = isPackedReading(packed) && unpackers[packed[0]];
    if (!unpacker) throw damaged(path, number);
    onReading(unpacker.next(packed), packed[0]);
  });
}
