import { closeSync, openSync, writeFileSync } from 'node:fs';
import { stringify } from 'csv-stringify/sync';
import type { Device, Reading } from '../model/reading.ts';
import { memoryActivityOf, smActivityOf, wattsOf } from '../model/sensor-choice.ts';

/** Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers are left alone. */
export function toCsv(rows: (string | number | boolean | undefined)[][]): string {
  const plain = (value: number): { value: string; escape_formulas: boolean } => ({
    value: String(value),
    escape_formulas: false,
  });
  return stringify(rows, { escape_formulas: true, cast: { number: plain, boolean: String } });
}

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
const FLUSH_LENGTH = 2 ** 14;

const FRACTIONS = Array.from({ length: 1000 }, (_, thousandths) => String(thousandths / 1000).slice(1));

/** Printing a whole number takes a fraction of the time that printing a fraction does. */
function decimal(thousandths: number): string {
  if (thousandths < 0) return `-${decimal(-thousandths)}`;
  const whole = Math.floor(thousandths / 1000);
  return `${whole}${FRACTIONS[thousandths - whole * 1000]}`;
}

const cell = (value: number | undefined, scale: number): string =>
  value === undefined ? '' : decimal(Math.round(value * scale * 100) * 10);

/** Writes samples.csv. There are millions of rows, so only the stage's name goes through the CSV library. */
export class SampleWriter {
  readonly #descriptor: number;
  readonly #devices: readonly Device[];
  readonly #origin: number;
  readonly #end: string;
  #stage = { name: '', cell: '' };
  #text: string;

  constructor(path: string, devices: readonly Device[], origin: number, simulated: boolean) {
    this.#descriptor = openSync(path, 'w');
    this.#devices = devices;
    this.#origin = origin;
    this.#end = simulated ? ',true\n' : '\n';
    this.#text = toCsv([simulated ? HEADER : HEADER.slice(0, -1)]);
  }

  add(reading: Reading, gpu: number, stage: string): void {
    if (stage !== this.#stage.name) this.#stage = { name: stage, cell: toCsv([[stage, '']]).slice(0, -2) };
    this.#text +=
      `${decimal(Math.round(reading.time - this.#origin))},${this.#stage.cell},${this.#devices[gpu]?.index},` +
      `${cell(wattsOf(reading), 1)},${cell(reading.temperatureCelsius, 1)},` +
      `${cell(smActivityOf(reading), 100)},` +
      `${cell(memoryActivityOf(reading), 100)},${cell(reading.memoryUsedBytes, 2 ** -20)},` +
      `${cell(reading.smClockHertz, 1e-6)},${cell(reading.memoryClockHertz, 1e-6)}${this.#end}`;
    if (this.#text.length > FLUSH_LENGTH) this.#flush();
  }

  close(): void {
    this.#flush();
    closeSync(this.#descriptor);
  }

  #flush(): void {
    writeFileSync(this.#descriptor, this.#text);
    this.#text = '';
  }
}
