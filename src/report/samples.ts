import { closeSync, openSync, writeFileSync } from 'node:fs';
import type { Device, Reading } from '../model/reading.ts';
import { memoryActivityOf, smActivityOf, wattsOf } from '../model/sensor-choice.ts';
import { toCsv } from './csv.ts';

const HEADER = [
  'time_s',
  'stage',
  'gpu',
  'power_w',
  'temperature_c',
  'sm_utilization_pct',
  'memory_utilization_pct',
  'memory_used_mib',
  'sm_clock_mhz',
  'memory_clock_mhz',
  'simulated',
];
const BUFFER_BYTES = 2 ** 18;
/** The most that a row's numbers and commas can take. */
const NUMBERS_BYTES = 400;
const [COMMA, POINT, ZERO] = [0x2c, 0x2e, 0x30];

/**
 * Writes samples.csv. There are millions of rows, so only the stage's name goes through the CSV library, and numbers go
 * straight into bytes, which takes a fifth of the time that strings do.
 */
export class SampleWriter {
  readonly #descriptor: number;
  readonly #devices: readonly Device[];
  readonly #origin: number;
  readonly #end: Buffer;
  readonly #cells = new Map<string, Buffer>();
  #buffer = Buffer.alloc(BUFFER_BYTES);
  #length: number;

  constructor(path: string, devices: readonly Device[], origin: number, simulated: boolean) {
    this.#descriptor = openSync(path, 'w');
    this.#devices = devices;
    this.#origin = origin;
    this.#end = Buffer.from(simulated ? ',true\n' : '\n');
    this.#length = this.#buffer.write(toCsv([simulated ? HEADER : HEADER.slice(0, -1)]));
  }

  add(reading: Reading, gpu: number, stage: string): void {
    const cell = this.#cells.get(stage) ?? this.#cellOf(stage);
    if (this.#length + cell.length + NUMBERS_BYTES > this.#buffer.length) this.#flush();
    this.#decimal(Math.round(reading.time - this.#origin), 3);
    this.#bytes(cell);
    this.#value(this.#devices[gpu]?.index, 1);
    this.#value(wattsOf(reading), 1);
    this.#value(reading.temperatureCelsius, 1);
    this.#value(smActivityOf(reading), 100);
    this.#value(memoryActivityOf(reading), 100);
    this.#value(reading.memoryUsedBytes, 2 ** -20);
    this.#value(reading.smClockHertz, 1e-6);
    this.#value(reading.memoryClockHertz, 1e-6);
    this.#bytes(this.#end);
  }

  close(): void {
    this.#flush();
    closeSync(this.#descriptor);
  }

  /** With the comma before it. */
  #cellOf(stage: string): Buffer {
    const cell = Buffer.from(toCsv([['', stage]]).slice(0, -1));
    this.#cells.set(stage, cell);
    if (cell.length + NUMBERS_BYTES > this.#buffer.length) {
      this.#flush();
      this.#buffer = Buffer.alloc(cell.length + BUFFER_BYTES);
    }
    return cell;
  }

  #bytes(bytes: Buffer): void {
    for (let at = 0; at < bytes.length; at++) this.#buffer[this.#length++] = bytes[at] ?? 0;
  }

  #value(value: number | undefined, scale: number): void {
    this.#buffer[this.#length++] = COMMA;
    if (value !== undefined) this.#decimal(Math.round(value * scale * 100), 2);
  }

  /** Writes `units` with a point before its last `places` digits, and no zeros at the end. */
  #decimal(units: number, places: number): void {
    const buffer = this.#buffer;
    if (!(units >= 0 && units < 2 ** 31)) {
      this.#length += buffer.write(String(units / 10 ** places), this.#length);
      return;
    }
    let rest = units | 0;
    let decimals = places;
    for (; decimals > 0 && rest % 10 === 0; decimals--) rest = (rest / 10) | 0;
    let digits = 1;
    for (let left = rest; left > 9; left = (left / 10) | 0) digits++;
    const start = this.#length;
    this.#length += decimals > 0 ? Math.max(digits, decimals + 1) + 1 : digits;
    const point = decimals > 0 ? this.#length - decimals - 1 : -1;
    for (let at = this.#length - 1; at >= start; at--) {
      buffer[at] = at === point ? POINT : ZERO + (rest % 10);
      if (at !== point) rest = (rest / 10) | 0;
    }
  }

  #flush(): void {
    writeFileSync(this.#descriptor, this.#buffer.subarray(0, this.#length));
    this.#length = 0;
  }
}
