import { parse } from 'csv-parse/sync';
import { expect } from 'vitest';

export const NAMES = ['<script>', '=1+1', 'a,"b"', '生成'];
export const AS_CELLS = ['<script>', "'=1+1", 'a,"b"', '生成'];

export function expectAsText(markup: string) {
  const shown = markup.replace(/<script\b[^>]*>.*?<\/script>/gs, '');
  expect(shown).not.toContain('<script');
  const text = shown
    .replace(/&(lt|#60);/g, '<')
    .replace(/&(gt|#62);/g, '>')
    .replace(/&(quot|#34);/g, '"');
  for (const name of NAMES) expect(text).toContain(name);
}

export function column(csv: string, name: string) {
  return parse<Record<string, string>>(csv, { columns: true }).map((row) => row[name]);
}
