import { closeSync, openSync } from 'node:fs';
import type { DeviceInfo, Reading } from '../model/reading.ts';
import { wattsOf } from '../model/sensor-choice.ts';
import { appendLine } from './append-line.ts';
import { type Header, lineOf, type Note } from './format.ts';
import { ReadingPacker } from './readings.ts';

const LONGEST_SKIP_MILLIS = 250;

interface Gpu {
  packer: ReadingPacker;
  written?: Reading;
  /** Waits for the next reading, which shows whether it is needed. */
  held?: Reading;
}

/** The values that the ledger works from. */
const FOLLOWED: readonly ((reading: Reading) => unknown)[] = [
  (reading) => (reading.timing.counter ? reading.energyJoules : wattsOf(reading)),
  (reading) => reading.utilization,
  (reading) => reading.timing.gpm?.asOf,
  (reading) => reading.reset,
];

/** A reading is needed if it alone shows some value. With polls at twice the sensors' rate, about half are. */
function needed(before: Reading, reading: Reading, after: Reading): boolean {
  const used = ({ memoryUsedBytes }: Reading): number => memoryUsedBytes ?? 0;
  return (
    reading.samples !== undefined ||
    reading.resting === true ||
    after.time - before.time > LONGEST_SKIP_MILLIS ||
    used(reading) > Math.max(used(before), used(after)) ||
    FOLLOWED.some((value) => value(reading) !== value(before) && value(reading) !== value(after))
  );
}

/** Writes a recording as it happens. Other processes append to the same file, so every write is of whole lines. */
export class Recorder {
  readonly #descriptor: number;
  readonly #keepAll: boolean;
  readonly #onError: (error: unknown) => void;
  readonly #gpus = new Map<string, Gpu>();
  #failed = false;

  /** Throws if the file exists or cannot be written. After that, `onError` hears of the first failure. */
  constructor(path: string, header: Header, keepAll: boolean, onError: (error: unknown) => void) {
    this.#descriptor = openSync(path, 'ax');
    this.#keepAll = keepAll;
    this.#onError = onError;
    appendLine(this.#descriptor, lineOf(header));
  }

  note(note: Note): void {
    this.#write(lineOf(note));
  }

  add(reading: Reading, device: DeviceInfo): void {
    let gpu = this.#gpus.get(device.uuid);
    if (!gpu) {
      gpu = { packer: new ReadingPacker(this.#gpus.size) };
      this.#gpus.set(device.uuid, gpu);
      this.note({ type: 'device', time: reading.time, device });
    }
    const { written, held } = gpu;
    if (held && (this.#keepAll || !written || needed(written, held, reading))) this.#writeHeld(gpu);
    gpu.held = reading;
  }

  close(): void {
    for (const gpu of this.#gpus.values()) this.#writeHeld(gpu);
    closeSync(this.#descriptor);
  }

  #writeHeld(gpu: Gpu): void {
    if (gpu.held) this.#write(gpu.packer.line(gpu.held));
    gpu.written = gpu.held;
  }

  #write(line: string): void {
    // Readings build on those before them, so none may follow one that was lost.
    if (this.#failed) return;
    try {
      appendLine(this.#descriptor, line);
    } catch (error) {
      this.#failed = true;
      this.#onError(error);
    }
  }
}
