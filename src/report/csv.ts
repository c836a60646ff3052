import { stringify } from 'csv-stringify/sync';

/** Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers are left alone. */
export function toCsv(rows: (string | number | boolean | undefined)[][]): string {
  const plain = (value: number): { value: string; escape_formulas: boolean } => ({
    value: String(value),
    escape_formulas: false,
  });
  return stringify(rows, { escape_formulas: true, cast: { number: plain, boolean: String } });
}
