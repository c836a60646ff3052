import Table from 'cli-table3';
import type { Block } from './outline.ts';

/** Keeps a user's text from moving the cursor or colouring the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** The first `textColumns` are aligned left. */
export function textTable(rows: string[][], textColumns = 1): string {
  const edges = ['top', 'bottom'].flatMap((edge) => [edge, `${edge}-mid`, `${edge}-left`, `${edge}-right`]);
  const chars = Object.fromEntries(
    [...edges, 'left', 'left-mid', 'mid', 'mid-mid', 'right', 'right-mid'].map((name) => [name, '']),
  );
  const table = new Table({
    chars: { ...chars, middle: '  ' },
    style: { 'padding-left': 0, 'padding-right': 0, head: [], border: [] },
    colAligns: rows[0]?.map((_, column) => (column < textColumns ? 'left' : 'right')),
  });
  for (const row of rows) table.push(row.map(printable));
  return table.toString().replace(/ +$/gm, '');
}

export function asText(blocks: readonly Block[]): string {
  const parts = blocks.map((block) =>
    Array.isArray(block)
      ? block.map(printable).join('\n')
      : textTable([block.titles, ...(block.units ? [block.units] : []), ...block.rows], block.textColumns),
  );
  return `${parts.join('\n\n')}\n`;
}
