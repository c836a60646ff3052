import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { REMEDIES } from '../../src/model/problems.ts';

test('the troubleshooting page has one row for each code, and none for a code that is gone', () => {
  const page = readFileSync(new URL('../../docs/troubleshooting.md', import.meta.url), 'utf8');
  const rows = page.slice(page.indexOf('\n## Codes')).matchAll(/^\| `(\w+)` +\| .+ \|$/gm);
  expect(Array.from(rows, ([, code]) => code).sort()).toEqual(Object.keys(REMEDIES).sort());
});
