import { printTable, verdict } from '../table.ts';
import { holdingRows, passingRows } from './cost.ts';

/** It takes a little over ten minutes. */
export async function reportRelayCost(): Promise<void> {
  const rows = [...(await passingRows('protobuf')), ...(await passingRows('json')), ...(await holdingRows(10))];
  printCosts(rows, 'The relay as a process, on the stand-in driver.');
}
